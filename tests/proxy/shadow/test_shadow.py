"""A second policy beside the live one."""

from pathlib import Path

import pytest

from proxy.files import outcomes, recordings, replay, write_policy
from proxy.kit import KEY, ask, metric, until
from reknit.proxy.shadow import evaluation
from reknit.standin.live import play_host
from reknit.standin.script import load_scenarios
from sse.kit import ANSWER, CUT, error
from support import NO_WAITING, proxied, scenario

pytestmark = pytest.mark.anyio

DEMOS = load_scenarios(Path(__file__).parents[3] / "policies/scenarios/demo.yaml")[0].scenarios


async def test_a_difference_is_logged_recorded_and_never_obeyed(logged, tmp_path):
    strict = write_policy(tmp_path / "strict.yaml", "budgets: {server: 1}")
    async with proxied(scenario([error(503, message=KEY)], [error(503)], ANSWER), tmp_path, shadow=strict) as rig:
        assert "world." in (await ask(rig.url)).text
        await until(lambda: metric(rig, "reknit_shadow_differences_total"))
        assert (await ask(rig.url, headers={"x-reknit-profile": "strict"})).status_code == 400
    [file], [line] = recordings(tmp_path), logged("shadow strict")
    [note] = replay(file, "--json")["notes"]
    sides = [(note[side]["action"], note[side]["status"], note[side]["attempts"]) for side in ("live", "shadow")]
    assert sides == [("resend", "completed", 3), ("fail", "failed", 2)]
    assert note["text"] in line
    assert f"Turn 1, shadow strict: {note['text']}" in replay(file)
    assert outcomes(file) == [("completed", 3)]
    assert KEY not in file.read_text() + line


async def test_what_the_traffic_cannot_answer_is_unknown(logged, tmp_path):
    async with proxied(scenario(CUT), tmp_path, shadow="seamless") as rig:
        await ask(rig.url)
        await until(lambda: logged("shadow seamless"))
        assert len(rig.upstream.visits) == 1
    [note] = replay(recordings(tmp_path)[0], "--json")["notes"]
    assert (note["shadow"]["action"], note["shadow"]["status"]) == ("continue", "unknown")


async def test_a_turn_with_no_fault_is_kept_only_if_the_shadow_differs(logged, tmp_path):
    picky = "classify: [{id: picky, when: {model: picky}, class: server_error}]"
    path = write_policy(tmp_path / "picky.yaml", picky)
    async with proxied(scenario(ANSWER), tmp_path, shadow=path, record="faults") as rig:
        await ask(rig.url)
        await ask(rig.url, model="picky", say="Another")
        await until(lambda: logged("shadow picky"))
    [file] = recordings(tmp_path)
    assert outcomes(file) == [("completed", 1)]


@pytest.mark.parametrize(
    "demo", [each for each in DEMOS if each.name.startswith(("cut-", "cursor-"))], ids=lambda each: each.name
)
async def test_the_live_policy_as_its_own_shadow_never_differs(demo, logged, tmp_path, monkeypatch):
    compared, compare = [], evaluation.difference
    monkeypatch.setattr(evaluation, "difference", lambda *turns: compared.append(compare(*turns)))
    profile, settings = demo.profile or "default", (*demo.set, *NO_WAITING)
    async with proxied(demo, tmp_path, profile=profile, shadow=profile, settings=settings) as rig:
        await play_host(demo, rig.url)
        rig.proxy.registry.drop_held_runs()
        await until(lambda: not any("evaluate" in task.get_coro().__name__ for task in rig.proxy.services.tasks))
    assert set(map(str, compared)) == {"None"}


async def test_a_shadow_that_breaks_does_not_reach_the_host(logged, tmp_path, monkeypatch):
    monkeypatch.setattr(evaluation, "Player", None)
    async with proxied(scenario(ANSWER), tmp_path, shadow="buffered") as rig:
        assert ["world." in (await ask(rig.url)).text for _ in range(2)] == [True, True]
        await until(lambda: logged("could not be evaluated"))


@pytest.mark.parametrize(
    ("edit", "differs"), [("{remove: seed}, {set: {top_p: 1}}", False), ("{set: {top_p: 0}}", True)]
)
async def test_other_edits_are_a_difference_with_an_unknown_outcome(edit, differs, tmp_path, monkeypatch):
    compared, compare = [], evaluation.difference
    monkeypatch.setattr(evaluation, "difference", lambda *turns: compared.append(compare(*turns)))
    rule = "recover: [{id: mine, when: {class: refused}, do: amend, edits: [%s], budget: mend}]"
    live = write_policy(tmp_path / "live.yaml", rule % "{set: {top_p: 1}}")
    other = write_policy(tmp_path / "other.yaml", rule % edit)
    async with proxied(scenario([error(400)], ANSWER), tmp_path, profile=live, shadow=other) as rig:
        await ask(rig.url)
        await until(lambda: compared)
    [found] = compared
    assert (found and (found.b.status, "`top_p`" in found.text)) == (("unknown", True) if differs else None)
