"""Edits to a policy file while the proxy runs."""

import os

import pytest

from proxy.files import write_policy
from proxy.kit import ask, client, until
from reknit import load_policy
from reknit.proxy.config.reloading import Watched
from reknit.proxy.threads import registry
from sse.kit import ANSWER, CUT, error
from support import NO_WAITING, proxied, scenario

pytestmark = pytest.mark.anyio

STRICT = "budgets: {transport: 0, server: 0}"
CALL = {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": {"name": "run_command"}}]}
STEP = [{"role": "user", "content": "Hello"}, CALL, {"role": "tool", "tool_call_id": "c", "content": "ok"}]


def watching(path):
    return Watched(lambda: load_policy(path), lambda policy: policy.digest)


def look(watched, times=2):
    for _ in range(times):
        watched.refresh()


async def test_a_parent_saved_by_rename_comes_into_force(logged, tmp_path):
    write_policy(tmp_path / "base.yaml")
    team = write_policy(tmp_path / "team.yaml", extends="base.yaml")
    async with proxied(scenario([error(503)], ANSWER), tmp_path, profile=team) as rig, client(rig.url) as http:
        write_policy(tmp_path / "base.tmp", STRICT)
        (tmp_path / "base.tmp").replace(tmp_path / "base.yaml")
        await until(lambda: rig.proxy.services.profiles.from_source(None).document.budgets.limit("server") == 0)
        assert (await http.get("/healthz")).json()["digest"] == load_policy(team, settings=NO_WAITING).digest
        assert (await ask(rig.url)).status_code == 503
    assert len(logged("reloaded the policy team")) == 1


@pytest.mark.parametrize("evicted", [False, True])
@pytest.mark.parametrize(
    ("first", "next_request"),
    [(CUT, {}), ([{"call": {"id": "c"}}, "finish"], {"messages": STEP})],
    ids=["retry", "step"],
)
@pytest.mark.slow
async def test_a_turn_under_way_keeps_its_version(first, next_request, evicted, tmp_path, monkeypatch):
    if evicted:
        monkeypatch.setattr(registry, "_MAX_IDLE", 0)
    team = write_policy(tmp_path / "team.yaml")
    thread = {"x-session-id": "one", "session-id": "one", "session_id": "one"}
    async with proxied(scenario(first, [error(503)], ANSWER, [error(503)], ANSWER), tmp_path, profile=team) as rig:
        await ask(rig.url, headers=thread)
        write_policy(tmp_path / "team.yaml", STRICT)
        await until(lambda: rig.proxy.services.profiles.from_source(None).document.budgets.limit("server") == 0)
        assert "world." in (await ask(rig.url, headers=thread, **next_request)).text
        assert (await ask(rig.url, headers=thread, say="Next")).status_code == 503


@pytest.mark.parametrize("edit", ["timeouts: {headers: soon}", "[", None])
def test_an_invalid_edit_is_reported_once_and_the_last_good_policy_stays(edit, logged, tmp_path):
    write_policy(path := tmp_path / "team.yaml")
    watched = watching(path)
    good = watched.current
    write_policy(path, edit) if edit else path.unlink()
    look(watched, 5)
    assert (watched.current, len(logged("team.yaml"))) == (good, 1)
    write_policy(path, STRICT)
    look(watched)
    assert watched.current.digest == load_policy(path).digest != good.digest


def test_a_file_that_is_briefly_missing_is_no_error(logged, tmp_path):
    write_policy(path := tmp_path / "team.yaml")
    watched = watching(path)
    path.unlink()
    look(watched, 1)
    write_policy(path, "version: 2.0.0")
    look(watched)
    assert (watched.current.version, logged("invalid")) == ("2.0.0", [])


def test_a_newly_extended_file_is_awaited_and_then_watched(tmp_path):
    write_policy(path := tmp_path / "team.yaml")
    watched = watching(path)
    write_policy(path, extends="base.yaml")
    look(watched)
    for budget in (1, 2):
        write_policy(tmp_path / "base.yaml", f"budgets: {{server: {budget}}}")
        look(watched)
        assert watched.current.document.budgets.limit("server") == budget


def test_a_policy_from_a_pipe_is_not_taken_for_an_emptied_file(caplog):
    reading, writing = os.pipe()
    with os.fdopen(reading), os.fdopen(writing, "w") as pipe:
        pipe.write("schema: reknit/v1\nname: piped\nextends: default\n")
        pipe.close()
        watched = watching(f"/dev/fd/{reading}")
        look(watched)
    assert (watched.current.name, caplog.text) == ("piped", "")
