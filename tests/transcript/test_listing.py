import pytest

from reknit.transcript import index
from reknit.transcript.filters import FilterError, find
from reknit.transcript.summary import Summary, TurnSummary, summarise
from reknit.transcript.threads import turns_of
from support import play

HOUR = 3_600_000
ANSWER = [{"text": "Hello"}, "finish"]
BUILT = TurnSummary(
    started=9 * HOUR,
    ended=9 * HOUR,
    status="completed",
    attempts=1,
    host="codex",
    models=["GPT-5"],
    said=["Fix the build"],
)
GAVE_UP = TurnSummary(
    started=HOUR, ended=HOUR, status="failed", faults=["eof"], rules=["give-up"], attempts=3, host="x"
)
TURNS = turns_of([Summary("a", turns=[BUILT]), Summary("b", turns=[GAVE_UP]), Summary("c", error="damaged")])


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("", "abc"),
        ("status:failed", "b"),
        ("status:failed,unreadable", "bc"),
        ("status:completed -class:eof", "a"),
        ("rule:give-*", "b"),
        ("Model:gpt-*", "a"),
        ("attempts:>1", "b"),
        ("attempts:1", "a"),
        ("since:2h", "a"),
        ("until:2h", "bc"),
        ("since:1970-01-05", ""),
        ("until:1970-01-05", "abc"),
        ("BUILD codex", "a"),
        ('"the build"', "a"),
        ('"build the"', ""),
    ],
)
def test_a_filter_keeps_the_rows_that_meet_every_term(query, found):
    assert "".join(turn.recording.path for turn in find(query, TURNS, 10 * HOUR).turns) == found


@pytest.mark.parametrize(
    ("query", "cause"),
    [("staus:x", "`status`"), ("host:", "a value"), ("since:2", "duration"), ("attempts:x", "number"), ('"a', "quote")],
)
def test_a_bad_filter_says_what_it_takes(query, cause):
    with pytest.raises(FilterError, match=cause):
        find(query, TURNS, 0)


def test_a_summary_agrees_with_a_replay(tmp_path):
    played = play([{"error": {"status": 400}}], ["eof"], ANSWER, host="codex", turns=[{"say": "One"}, {"say": "Two"}])
    (path := tmp_path / "a.jsonl").write_bytes(played.simulation.transcript())
    row = summarise(path).as_json()
    assert (row["statuses"], row["status"], row["attempts"]) == ([turn.status for turn in played.turns], "failed", 3)
    assert (row["classes"], row["rules"]) == (["refused", "eof"], ["give-up", "resend-unseen"])
    assert (row["host"], row["prompt"], row["profile"]) == ("codex", "One", "default")


def test_a_recording_with_no_known_status_is_not_listed_as_completed(tmp_path):
    data, path = play(ANSWER).simulation.transcript(), tmp_path / "a.jsonl"
    for damaged in (data.partition(b"\n")[0], data.replace(b'"turn":1,"status":"completed"', b'"status":"odd"')):
        path.write_bytes(damaged)
        assert summarise(path).status == "unknown"


def test_the_index_reads_a_file_again_only_when_it_has_changed(tmp_path, monkeypatch):
    read = []
    monkeypatch.setattr(index, "summarise", lambda path: read.append(path.name) or summarise(path))
    for name in ("a.jsonl", "b.jsonl"):
        (tmp_path / name).write_bytes(play(ANSWER).simulation.transcript())
    index.Index(tmp_path).turns()
    (tmp_path / "b.jsonl").write_text("damaged")
    assert sorted(turn.facts.status for turn in index.Index(tmp_path).turns()) == ["completed", "unreadable"]
    assert read == ["a.jsonl", "b.jsonl", "b.jsonl"]
