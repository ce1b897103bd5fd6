"""The figures with which `reknit stats` opens."""

import json
import shlex

import pytest
from typer.testing import CliRunner

from proxy.files import recordings
from proxy.kit import ask
from reknit_ui.cli.main import app
from sse.kit import chunk, frame
from support import play, proxied, scenario

ANSWER, DOWN, CUT = [{"text": "Done."}, "finish"], [{"error": {"status": 503}}], [{"text": "x" * 400}, "eof"]
STEADY = ("backoff.initial=10s", "backoff.max=10s", "backoff.jitter=0", "budgets.server=2")


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.setenv("REKNIT_DATA_DIR", str(tmp_path))
    (folder := tmp_path / "transcripts").mkdir()

    def save(*attempts, **fields):
        file = folder / f"{len(list(folder.iterdir()))}.jsonl"
        file.write_bytes(play(*attempts, settings=STEADY, **fields).simulation.transcript())
        return file

    return save


def printed(*arguments, exits=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == exits, result.output
    return result.output


def stats(*arguments):
    return json.loads(printed("stats", "--json", *arguments))


def figures(found, *names):
    return tuple(found[name] for name in names)


@pytest.mark.parametrize(
    ("attempts", "turn", "expected", "why"),
    [
        ([ANSWER], {}, (0, 0, 0), None),
        ([DOWN, DOWN, ANSWER], {}, (1, 0, 20_000), None),
        ([CUT, ANSWER], {}, (1, 0, 10_000), None),
        ([["silence"], ANSWER], {}, (1, 0, 610_000), None),
        ([DOWN], {}, (0, 1, 20_000), "the `server` budget of 2 is spent"),
        ([DOWN, ["call", "finish"], [{"error": {"status": 401}}]], {}, (0, 1, 10_000), "no rule retries it"),
        ([DOWN], {"leave_after": "13s"}, (0, 1, 13_000), "the host left before it was recovered"),
        ([CUT], {"retries": 0}, (0, 1, 0), "the host did not retry"),
        ([DOWN, [{"text": "Well"}, "silence"]], {"leave_after": "30s"}, (0, 0, 10_000), None),
        ([["finish"]], {}, (0, 0, 20_000), None),
        ([DOWN], {"give_up_after": "13s"}, (0, 1, 13_000), "you gave up"),
    ],
    ids=["healthy", "outage", "cut", "stall", "spent", "later", "left", "no retry", "stopped", "passed on", "given up"],
)
def test_what_counts_as_saved_lost_and_waited(save, attempts, turn, expected, why):
    save(*attempts, host="codex", turns=[turn])
    found = stats()
    assert figures(found, "saved", "lost", "waited_ms") == expected
    assert [each["why"] for each in found["losses"]] == ([why] if why else [])


def test_a_back_off_that_the_host_cut_short_is_as_long_in_a_replay_as_in_the_statistics(save):
    file = save(DOWN, host="codex", turns=[{"leave_after": "13s"}])
    (turn,) = json.loads(printed("replay", file, "--json"))["turns"]
    assert turn["waited_ms"] == stats()["waited_ms"] == 13_000


def test_tokens_that_nobody_reported_are_estimated_and_labelled(save):
    usage = {"usage": {"prompt_tokens": 900, "completion_tokens": 7}}
    names = "reported_tokens", "estimated_tokens", "unmeasured_attempts"
    assert figures(stats(save(DOWN, ANSWER)), *names) == (0, 0, 0)
    assert figures(stats(save([{"raw": frame(chunk({}, "stop") | usage)}], ANSWER)), *names) == (907, 0, 0)
    assert figures(stats(save(["reset"], ANSWER)), *names) == (0, 0, 1)
    whole, kept = (stats(save(CUT, ANSWER, host="codex", profile=each)) for each in ("default", "seamless"))
    assert whole["estimated_tokens"] - 100 >= kept["estimated_tokens"] > 0
    shown = printed("stats")
    assert f"~{907 + whole['estimated_tokens'] + kept['estimated_tokens']:,}+ tokens" in shown.splitlines()[0]
    assert ("are estimated" in shown, "the cost is not known" in shown) == (True, True)


def test_tokens_in_all_are_those_of_every_attempt_where_it_was_made(save):
    def costing(read, written, *text):
        usage = {"usage": {"prompt_tokens": read, "completion_tokens": written}}
        return [{"raw": "".join(frame(chunk({"content": each})) for each in text) + frame(chunk({}, "stop") | usage)}]

    save(costing(900, 7), costing(900, 30, "Done."), model="big")
    save(DOWN, DOWN, costing(50, 5, "Done."), model="small", fallbacks=1)
    names = "model", "upstream", "reported_tokens", "all_reported_tokens", "all_estimated_tokens"
    assert [figures(row, *names) for row in stats()["by_model"]] == [
        ("big", "sse", 907, 1837, 0),
        ("small", "failover 1", 0, 55, 0),
        ("small", "sse", 0, 0, 0),
    ]
    assert printed("stats").splitlines()[0].endswith("907 tokens spent on retries, 1,892 tokens in all")


def test_rare_models_share_a_row(save):
    first = save(ANSWER, model="model-0", host="codex")
    for number in range(1, 103):
        first.with_stem(f"copy-{number}").write_text(first.read_text().replace("model-0", f"{number}" + "x" * 5000))
    found, shown = stats(), printed("stats")
    assert [figures(row, "model", "turns") for row in found["by_model"][100:]] == [("(other)", 3)]
    assert sum(row["all_reported_tokens"] for row in found["by_model"]) == found["all_reported_tokens"] == 103 * 19
    assert max(len(row["model"]) for row in found["by_model"]) == 200
    assert "and 73 more" in shown


def test_rows_name_the_upstream_that_had_the_fault_and_filters_choose_recordings(save):
    save(DOWN, DOWN, ANSWER, model="big", upstream_name="openai", fallbacks=1)
    save(ANSWER, model="small")
    rows = [figures(row, "model", "upstream", "turns", "saved") for row in stats()["by_model"]]
    assert rows == [("big", "failover 1", 0, 0), ("big", "openai", 1, 1), ("small", "sse", 1, 0)]
    assert figures(stats("model:small"), "files", "saved") == (1, 0)
    assert "No turn in 2 recordings matches" in printed("stats", "since:7d", "host:codex")
    assert "no filter `sinse:`" in printed("stats", "sinse:7d", exits=2)
    assert "no file or folder gone" in printed("stats", "gone", exits=2)


def test_like_faults_that_nothing_recovered_are_grouped_and_can_be_opened(save):
    save(DOWN, ANSWER)
    save([{"error": {"status": 401}}])
    for request in ("req_1a", "req_2b"):
        save([{"error": {"status": 403, "message": f"Restarting \x1b[2J ({request})"}}])
    first, second = stats()["unrecovered"]
    assert (first["count"], second["count"]) == (2, 1)
    assert "Restarting" in printed(*shlex.split(first["open"])[1:])
    assert (first["open"] in printed("stats"), "\x1b" in printed("stats")) == (True, False)


def test_an_empty_data_folder_says_what_to_do(tmp_path):
    assert "`reknit demo`" in printed("stats", "--data-dir", tmp_path / "new")
    assert figures(stats(), "files", "saved", "unrecovered") == (0, 0, [])


@pytest.mark.anyio
async def test_a_turn_that_outlives_its_proxy_counts_once(tmp_path):
    for script in (CUT, ANSWER):
        async with proxied(scenario(script), tmp_path) as rig:
            await ask(rig.url)
    assert figures(stats("--data-dir", tmp_path), "files", "turns", "saved", "lost") == (2, 1, 1, 0)


@pytest.mark.anyio
async def test_observing_saves_nothing(tmp_path):
    async with proxied(scenario(DOWN, ANSWER), tmp_path, observe=True) as rig:
        for _ in range(2):
            await ask(rig.url, headers={"x-session-id": "t"})
    found = stats(*recordings(tmp_path))
    assert figures(found, "statuses", "saved", "waited_ms") == ({"completed": 1}, 0, 0)
