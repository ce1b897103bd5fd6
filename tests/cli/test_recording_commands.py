import json
from pathlib import Path

import pytest

from support import play

ANSWER = [{"text": "Hel"}, {"text": "lo"}, "finish"]
OUTAGE = [{"error": {"status": 503}}]
ESCAPES = "\x1b[2J\x9b1m\u202e[bold]"


def save(name, *attempts, started=0, **fields):
    data = play(*attempts, **fields).simulation.transcript().replace(b'"started":0', b'"started":%d' % started, 1)
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def test_replay_prints_one_json_object_in_the_documented_shape(reknit):
    path = save("a.jsonl", OUTAGE, ["call", "finish"], ANSWER)
    (turn,) = json.loads(reknit("replay", path, "--json").stdout)["turns"]
    assert (turn["status"], turn["attempts"], turn["text"]) == ("completed", 3, "Hello")
    (tool,) = turn["tools"]
    assert (tool["name"], json.loads(tool["arguments"]), tool["status"]) == (
        "run_command",
        {"command": "ls"},
        "completed",
    )
    assert "resend-after-server-fault" in [each["rule"] for each in turn["decisions"] if each["step"] > 0]


def test_the_timeline_names_the_rule_and_its_source(reknit):
    shown = reknit("replay", save("a.jsonl", OUTAGE, ANSWER)).stdout
    parts = (
        "as recorded",
        "Completed after 2 attempts",
        "resend-after-server-fault",
        "default/recovery.yaml:",
        "Hello",
    )
    assert [part for part in parts if part not in shown] == []
    assert "not resend-unseen" not in shown
    assert "not resend-unseen: wants class" in reknit("replay", "a.jsonl", "--why").stdout


def test_replay_takes_another_profile_or_setting_and_exits_0_whatever_the_status(reknit):
    path = save("a.jsonl", [{"text": "He"}, "eof"], ANSWER, host="codex")
    assert "Failed after 1 attempt" in (shown := reknit("replay", path, "--set", "budgets.transport=0").stdout)
    assert "not the recorded one" in shown
    assert "Outcome unknown" in reknit("replay", path, "--profile", "seamless").stdout


def test_replay_finds_a_name_in_the_data_folder(reknit):
    save("data/transcripts/a.jsonl", ANSWER)
    assert "Hello" in reknit("replay", "a.jsonl", "--data-dir", "data").stdout


def test_a_cut_recording_replays_with_a_warning(reknit):
    path = save("a.jsonl", ANSWER)
    path.write_bytes(path.read_bytes()[:-5])
    result = reknit("replay", path, "--json")
    assert json.loads(result.stdout)["turns"][0]["text"] == "Hello"
    assert "is cut off" in result.stderr


@pytest.mark.parametrize("command", [["draft"], ["test", "--from"], ["export", "--scrub", "-o", "-"]])
def test_whatever_is_made_from_a_cut_recording_comes_with_a_warning(reknit, command):
    path = save("a.jsonl", [{"error": {"status": 503}}], ANSWER)
    path.write_bytes(path.read_bytes()[:-5])
    assert reknit(*command, path).stderr.count("is cut off") == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gone.jsonl"], "cannot read gone.jsonl"),
        (["."], "cannot read ."),
        (["notes.txt"], "notes.txt is not a recording"),
        (["a.jsonl", "--profile", "seamles"], "`seamless`"),
        (["a.jsonl", "--set", "timeouts.read_idle=soon"], "with its unit"),
    ],
)
def test_replay_names_the_cause_of_a_refusal(reknit, arguments, cause):
    save("a.jsonl", ANSWER)
    Path("notes.txt").write_text("Dear diary")
    result = reknit("replay", *arguments, exits=1)
    assert cause in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize("command", [("replay", "in/a.jsonl", "--why"), ("list", "in")], ids=["replay", "list"])
def test_terminal_escapes_in_a_recording_are_shown_and_not_obeyed(reknit, command):
    failure = {"error": {"status": 503, "message": ESCAPES, "code": ESCAPES}}
    call = {"call": {"id": ESCAPES, "name": ESCAPES, "arguments": {"command": ESCAPES}}}
    attempts = [failure], [{"reasoning": ESCAPES}, call, "finish"], [{"text": ESCAPES}, "finish"]
    save("in/a.jsonl", *attempts, model=ESCAPES, turns=[{"say": ESCAPES}])
    shown = reknit(*command).output
    assert not set(shown) & set("\x1b\x9b\u202e")
    assert "\\x1b[2J" in shown


def test_terminal_escapes_in_the_reason_for_unknown_are_not_obeyed(reknit):
    path = save("a.jsonl", ANSWER)
    path.write_bytes(path.read_bytes().replace(b'"mode":"send"', b'"mode":"\\u001b[2J"'))
    shown = reknit("replay", path).output
    assert "\x1b" not in shown
    assert "\\x1b[2J" in shown


def test_list_shows_the_newest_first_and_takes_filters(reknit):
    save("data/transcripts/old.jsonl", [{"error": {"status": 400}}], started=1000, host="codex")
    save("data/transcripts/new.jsonl", OUTAGE, ANSWER, started=3000)
    save("data/transcripts/mid.jsonl", ANSWER, started=2000)

    def listed(*arguments):
        shown = json.loads(reknit("list", "--data-dir", "data", "--json", *arguments).stdout)
        return [Path(row["path"]).stem for row in shown["recordings"]]

    assert listed() == ["new", "mid", "old"]
    assert listed("--limit", "1") == listed("attempts:>1") == ["new"]
    assert listed("status:failed", "host:codex") == ["old"]
    assert listed("--", "-host:codex") == ["new", "mid"]
    assert "1 of 3 recordings" in reknit("list", "data/transcripts", "class:refused").stdout
    assert "No turn in 3 recordings matches" in reknit("list", "data/transcripts", "since:1h").stdout


def test_list_goes_on_past_a_file_that_it_cannot_read(reknit):
    save("in/good.jsonl", ANSWER)
    Path("in/bad.jsonl").write_text("Dear diary")
    result = reknit("list", "in")
    assert "2 of 2 recordings" in result.stdout
    assert "bad.jsonl is not a recording" in result.stderr


def test_list_explains_an_empty_folder_a_missing_one_and_a_bad_filter(reknit):
    assert "No recordings" in reknit("list").stdout
    assert "no file or folder" in reknit("list", "gone/", exits=1).stderr
    assert "`status`" in reknit("list", "staus:failed", exits=2).stderr
