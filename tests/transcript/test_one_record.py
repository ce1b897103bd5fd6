"""The list, the statistics, a replay and the debuggers tell one story of a turn, and of a difference."""

import json
from collections import Counter

import pytest
from typer.testing import CliRunner

from proxy.files import outcomes, recordings, replay, write_policy
from proxy.kit import ask
from reknit.basics.bundled import bundled
from reknit.policy.load import load_policy
from reknit.transcript.comparison import difference
from reknit_ui.cli.main import app
from reknit_ui.view.library import Library
from reknit_ui.view.verdict import verdict
from reknit_ui.view.what_if import compare, replayed
from support import play, proxied, scenario

ANSWER, DOWN, CUT = [{"text": "Done."}, "finish"], [{"error": {"status": 503}}], [{"text": "Half"}, "eof"]
RESEND = "recover: [{id: another-name, when: {http.status: 503}, do: resend, budget: server}]"
SHARED = ("turn", "status", "attempts", "host", "model", "answered_by")


def answer(*arguments):
    return json.loads(CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False).stdout)


def saved(path, *attempts, **fields):
    path.write_bytes(play(*attempts, **fields).simulation.transcript())
    return path


def opened(library):
    """Each row's status and attempts, beside those of the turn that it opens."""
    for row in library.listing("").rows:
        turn = library.trace(row.name).turns[row.position - 1]
        assert (row.cells["status"].split()[-1], row.cells["attempts"]) == (turn.status, str(turn.attempts))
        yield turn


@pytest.mark.slow
def test_the_list_the_statistics_and_a_replay_agree(tmp_path):
    for file in bundled("transcripts").glob("*.jsonl"):
        (tmp_path / file.name).write_bytes(file.read_bytes())
    saved(tmp_path / "failover.jsonl", DOWN, DOWN, ANSWER, fallbacks=1)
    saved(tmp_path / "moved-on.jsonl", ["call", "finish"], ANSWER, turns=[{"rounds": [{"stop": True}]}, {"say": "No"}])
    (tmp_path / "imported.sse").write_text('data: {"choices":[{"index":0,"delta":{"content":"Half"}}]}\n\n')
    statuses, classes = Counter(), Counter()
    for recording in answer("list", tmp_path, "--limit", 0)["recordings"]:
        for listed, turn in zip(recording["turns"], replay(recording["path"], "--json")["turns"], strict=True):
            assert [listed[key] for key in SHARED] == [turn[key] for key in SHARED], recording["path"]
            assert set(listed["classes"]) == set(turn["classes"])
            statuses[turn["status"]] += 1
            classes.update(turn["classes"])
    found = answer("stats", tmp_path)
    assert found["statuses"] == statuses == Counter(turn.status for turn in opened(Library(tmp_path)))
    assert sum((Counter({each["class"]: each["count"]}) for each in found["faults"]), Counter()) == classes


@pytest.mark.anyio
async def test_a_turn_that_spans_a_restart_opens_as_it_is_listed(tmp_path):
    library = Library(tmp_path / "transcripts")
    for script, status in ((CUT, "interrupted"), (ANSWER, "completed")):
        async with proxied(scenario(script), tmp_path) as rig:
            await ask(rig.url)
        [turn] = opened(library)
        assert answer("stats", "--data-dir", tmp_path)["statuses"] == {turn.status: 1} == {status: 1}
    files = recordings(tmp_path)
    for file in files:
        assert "Completed after 2 attempts: it is recorded in" in replay(file)
        assert Library(file).trace(file.name).turns[0].status == "completed"
    assert all(file.name in verdict(turn) for file in files)
    assert sorted(outcomes(file) for file in files) == [[("completed", 1)], [("interrupted", 1)]]  # of one file
    trace = library.trace(library.listing("").rows[0].name)
    assert compare(trace, replayed(trace, trace.policy))[0].parted_at is None


@pytest.mark.anyio
async def test_an_open_turn_learns_that_another_file_has_completed_it(tmp_path):
    library = Library(tmp_path / "transcripts")
    async with proxied(scenario(CUT), tmp_path) as rig:
        await ask(rig.url)
    [row] = library.listing("").rows
    assert library.trace(row.name).turns[0].status == "interrupted"
    async with proxied(scenario(ANSWER), tmp_path) as rig:
        await ask(rig.url)
    [turn] = library.trace(row.name).turns
    assert turn.status == "completed"
    assert "The fault in this file was" in verdict(turn)


@pytest.mark.anyio
async def test_a_turn_that_the_user_left_in_a_later_file_has_one_status(tmp_path):
    for script, say in ((["call", "finish"], "One"), (ANSWER, "Two")):
        async with proxied(scenario(script), tmp_path) as rig:
            await ask(rig.url, say=say, headers={"x-session-id": "t"})
    statuses = Counter(turn.status for turn in opened(Library(tmp_path / "transcripts")))
    assert answer("stats", "--data-dir", tmp_path)["statuses"] == statuses == {"completed": 1, "interrupted": 1}


def test_the_list_has_the_mends_of_a_turn(tmp_path):
    rule = "recover: [{id: mine, when: {class: refused}, do: amend, edits: [{remove: top_p}], budget: mend}]"
    mending = load_policy(write_policy(tmp_path / "mine.yaml", rule))
    refused, turns = [{"error": {"status": 400}}], [{"fields": {"top_p": 1}}]
    file = saved(tmp_path / "a.jsonl", refused, ANSWER, profile=mending, turns=turns)
    assert answer("list", file)["recordings"][0]["turns"][0]["mends"] == ["top_p"]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (RESEND, None),
        (RESEND + "\nclassify: [{id: busy, when: {http.status: 503}, class: overloaded}]", "overloaded by busy"),
        ("backoff: {initial: 5s}", "waiting"),
        ("budgets: {server: 0}", "completed → failed; attempts 2 → 1"),
    ],
)
def test_diff_what_if_and_a_shadow_mean_the_same_by_a_difference(tmp_path, change, said):
    file, other = saved(tmp_path / "a.jsonl", DOWN, ANSWER), write_policy(tmp_path / "other.yaml", change)
    trace = Library(file).trace(file.name)
    what_if = replayed(trace, load_policy(other))
    found = difference(trace.turns[0], what_if.turns[0])
    assert (found and said in found.text) == (said and True)
    assert (compare(trace, what_if)[0].parted_at is not None) == bool(said)
    assert answer("diff", "default", other, file)["changed"] == bool(said)
