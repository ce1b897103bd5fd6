import json

import pytest
from typer.testing import CliRunner

from reknit.policy.load import policy_from_text
from reknit_ui.cli.main import app
from reknit_ui.view.consequences import survey
from reknit_ui.view.library import Library
from support import play

ANSWER, DOWN = [{"text": "Done."}, "finish"], [{"error": {"status": 503}}]


@pytest.fixture
def folder(tmp_path):
    slow = [{"wait": "3s"}, "opening", {"wait": "40s"}, "ping", {"wait": "50s"}, *ANSWER]
    recordings = {
        "healthy": play(slow, model="thinker"),
        "outage": play(DOWN, DOWN, ANSWER),
        "cut": play([{"text": "Half"}, "eof"], ANSWER),
        "hopeless": play([{"wait": "9m"}, {"error": {"status": 401}}]),
        "tools": play(
            ["call", "results", {"wait": "2s"}, *ANSWER], upstream="cursor", turns=[{"rounds": [{"after": "5m"}]}]
        ),
    }
    (folder := tmp_path / "recordings").mkdir()
    for name, played in recordings.items():
        (folder / f"{name}.jsonl").write_bytes(played.simulation.transcript())
    (folder / "broken.jsonl").write_text("nonsense")
    return folder


def run(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"])
    return result, json.loads(result.stdout or "null")


def diff(folder, change):
    (policy := folder.parent / "team.yaml").write_text(f"schema: reknit/v1\nextends: default\n{change}")
    return run("diff", "default", policy, folder)


def test_the_same_policy_changes_nothing_and_a_bad_file_is_skipped(folder):
    result, found = diff(folder, "")
    assert result.exit_code == 0
    assert [found[key] for key in ("files", "skipped", "turns", "changed", "unknown")] == [5, 1, 5, 0, 0]
    assert "broken.jsonl" in result.stderr


@pytest.mark.parametrize(
    ("change", "rule", "after"),
    [
        ("budgets: {server: 1}", "resend-after-server-fault", ("failed", 2)),
        ("classify: [{id: no-503, when: {http.status: 503}, class: refused}]", "no-503", ("failed", 1)),
        ("recover: [{id: host-retries-transport, remove: true}]", "host-retries-transport", ("failed", 1)),
        ("recover: [{id: slowly, when: {class: eof}, do: fail}]", "slowly", ("failed", 1)),
    ],
)
def test_a_changed_turn_is_put_down_to_its_rule(folder, change, rule, after):
    result, found = diff(folder, change)
    (group,) = found["by_rule"]
    (example,) = group["examples"]
    assert (result.exit_code, group["rule"]) == (1, rule)
    assert (example["a"]["status"], example["b"]["status"], example["b"]["attempts"]) == ("completed", *after)


def test_a_change_in_waiting_alone_is_reported(folder):
    _, found = diff(folder, "backoff: {initial: 5s, jitter: 0}")
    waits = {group["rule"]: group["examples"][0]["b"]["waited_ms"] for group in found["by_rule"]}
    assert waits == {"resend-after-server-fault": 15_000, "host-retries-transport": 5000}


def test_what_the_recording_cannot_answer_is_counted_apart(folder):
    result, found = run("diff", "default", "seamless", folder)
    assert (result.exit_code, found["changed"], found["unknown"]) == (1, 0, 1)
    assert found["unknown_by_rule"][0]["rule"] == "continue-after-cut"
    assert "1 unknown" in CliRunner().invoke(app, ["diff", "default", "seamless", str(folder)]).stdout


def test_a_turn_that_neither_policy_can_finish_is_unknown_to_diff_and_to_the_survey(tmp_path):
    (tmp_path / "cut.sse").write_text('data: {"choices": [{"index": 0, "delta": {"role": "assistant"}}]}\n\n')
    result, found = run("diff", "default", "default", tmp_path)
    assert (result.exit_code, found["changed"], found["unknown"]) == (0, 0, 1)
    trace = Library(tmp_path).trace("cut.sse")
    *_, findings = survey(trace, trace.baseline.policy, tmp_path)
    (turn,) = found["unknown_under_both"]
    assert turn["reason"] == "the policy makes an attempt that the recording does not hold"
    named = f"cut.sse, turn 1: {turn['reason']}"
    assert (findings[0], findings[-1].strip()) == ("1 turn in 1 file: 0 the same, 0 changed, 1 unknown", named)
    assert named in CliRunner().invoke(app, ["diff", "default", "default", str(tmp_path)]).stdout


def test_a_path_with_nothing_to_read_is_wrong_usage(folder):
    assert run("diff", "default", "buffered", folder / "missing")[0].exit_code == 2
    assert run("stats", folder / "broken.jsonl")[0].exit_code == 2


def test_stats_count_faults_and_which_retries_worked(folder):
    _, found = run("stats", folder)
    assert found["statuses"] == {"completed": 4, "failed": 1}
    assert found["faults"][0] == {"class": "server_error", "model": "stand-in", "upstream": "sse", "count": 2}
    assert found["rules"][0] == {"rule": "resend-after-server-fault", "retries": 2, "recovered": 1}
    assert found["retries"] == [{"retry": 1, "retries": 2, "recovered": 1}, {"retry": 2, "retries": 1, "recovered": 1}]


def test_silences_leave_out_failed_turns_and_the_time_that_tools_took(folder):
    _, found = run("stats", folder, "--set", "timeouts.progress=5m")
    seen = {(each["model"], each["upstream"], each["deadline"]): each for each in found["silences"]}
    assert [seen["thinker", "sse", name]["longest_ms"] for name in ("headers", "read_idle", "progress")] == [
        3000,
        50_000,
        93_000,
    ]
    assert seen["thinker", "sse", "progress"]["deadline_ms"] == 300_000
    assert seen["stand-in", "sse", "headers"]["longest_ms"] == 0
    assert [seen["stand-in", "cursor", "read_idle"][key] for key in ("longest_ms", "deadline_ms")] == [2000, 120_000]


def mending(edit):
    return f"recover: [{{id: mine, when: {{class: refused}}, do: amend, edits: [{edit}], budget: mend}}]"


def team(body):
    return f"schema: reknit/v1\nextends: default\n{body}"


def recorded(tmp_path, *attempts, body="", **fields):
    played = play(*attempts, profile=policy_from_text(team(body), "live.yaml"), **fields)
    (file := tmp_path / "recording.jsonl").write_bytes(played.simulation.transcript())
    return file


def replayed(file, body):
    (policy := file.with_name("other.yaml")).write_text(team(body))
    return [turn["status"] for turn in run("replay", file, "--profile", policy)[1]["turns"]]


REFUSED, WARM = [{"error": {"status": 400}}], {"fields": {"temperature": 1}}
UP_FRONT = "repairs: [{id: mine, edits: [{remove: temperature}]}]"
STRAY = {"history": [{"role": "tool", "tool_call_id": "gone", "content": "ok"}], **WARM}
NO_REPAIR = "repairs: [{id: keep-stray-result-as-text, remove: true}]"


@pytest.mark.parametrize(
    ("other", "status"),
    [
        (mending("{remove: temperature}, {remove: top_p}"), "completed"),
        (mending("{set: {temperature: 0}}"), "unknown"),
        (UP_FRONT, "unknown"),
    ],
)
def test_an_answer_is_evidence_only_for_the_request_that_got_it(tmp_path, other, status):
    file = recorded(tmp_path, REFUSED, ANSWER, body=mending("{remove: temperature}"), turns=[WARM, WARM])
    assert replayed(file, other)[0] == status
    assert replayed(file, "budgets: {mend: 0}") == ["failed", "unknown"]  # the second was sent with the mend


def test_the_same_edits_match_whoever_makes_the_retry(tmp_path):
    by_host = "recover: [{id: theirs, do: host_retry, budget: server}]"
    assert replayed(recorded(tmp_path, DOWN, ANSWER, body=by_host, turns=[STRAY]), "") == ["completed"]
    assert replayed(recorded(tmp_path, DOWN, ANSWER, turns=[STRAY]), NO_REPAIR) == ["unknown"]


def test_a_recording_from_before_edit_records_says_nothing_of_its_repairs(tmp_path):
    file = recorded(tmp_path, ANSWER, turns=[STRAY])
    records = [each for each in map(json.loads, file.read_text().splitlines()) if each["type"] != "edit"]
    for attempt in (each for each in records if each["type"] == "attempt"):
        del attempt["model"], attempt["upstream"]
    file.write_text("".join(json.dumps(each) + "\n" for each in records))
    statuses = [replayed(file, body) for body in ("", NO_REPAIR, UP_FRONT)]
    assert statuses == [["completed"], ["completed"], ["unknown"]]
    (group,) = diff(file, NO_REPAIR)[1]["by_rule"]
    assert (group["rule"], group["examples"][0]["b"]["edits"]) == ("keep-stray-result-as-text", [])


def test_other_edits_are_shown_and_put_down_to_their_rule(tmp_path):
    file = recorded(tmp_path, REFUSED, ANSWER, body=mending("{remove: temperature}"), turns=[WARM])
    (a := tmp_path / "a.yaml").write_text(team(mending("{remove: temperature}")))
    (b := tmp_path / "b.yaml").write_text(team(mending("{set: {temperature: 0}}")))
    (group,) = run("diff", a, b, file)[1]["unknown_by_rule"]
    assert group["rule"] == "mine"
    assert group["examples"][0]["b"]["edits"] == [{"path": "temperature", "before": "1", "after": "0"}]
    assert "edits differ at temperature" in CliRunner().invoke(app, ["diff", str(a), str(b), str(file)]).stdout


def test_stats_put_a_fault_down_to_the_model_and_upstream_that_had_it(tmp_path):
    loop = [{"cut_call": {"arguments": "build/tmp/"}, "times": 4000}, "silence"]
    file = recorded(tmp_path, DOWN, DOWN, REFUSED, loop, ANSWER, body=mending("{set: {model: small}}"), fallbacks=1)
    _, found = run("stats", file)
    assert [(each["class"], each["model"], each["count"]) for each in found["faults"]] == [
        ("server_error", "stand-in", 2),
        ("refused", "stand-in at failover 1", 1),
        ("loop", "small at failover 1", 1),
    ]
    recovered = {each["rule"]: each["recovered"] for each in found["rules"]}
    assert recovered == {"retry-a-blip": 0, "fail-over": 0, "mine": 0, "retry-a-loop": 1}


def test_a_fault_that_is_passed_on_was_not_recovered(tmp_path):
    _, found = run("stats", recorded(tmp_path, ["finish"]))
    assert found["rules"] == [{"rule": "retry-unusable-answer", "retries": 2, "recovered": 0}]
