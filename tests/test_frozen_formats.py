"""The files in fixtures/v1 stand for what users have on disk. They must never be regenerated."""

import contextlib
import json
import sqlite3
from pathlib import Path

import pytest

from proxy.kit import ask
from reknit.core.interface.events import Item, Request
from reknit.core.judging.identity import Caller
from reknit.core.state import state_from_json
from reknit.lab.testing import Coverage, run_file
from reknit.policy.load import load_policy, recorded_policy
from reknit.proxy.config.options import Route, Target, Upstream
from reknit.proxy.config.routes_file import load_routes
from reknit.standin.script import load_scenarios
from reknit.store.sqlite import SqliteStore
from reknit.transcript.opening import open_recording
from reknit.transcript.player import Player, policy_of
from reknit.transcript.report import report
from sse.kit import chunk, classes, error, once, raw, sent, waits
from support import play, proxied, scenario

V1 = Path(__file__).parent / "fixtures" / "v1"
ANSWER = [{"text": "Hello"}, "finish"]
THREAD, RESPONSE = "846a4eb4542c52e71787bd28448b0b1d", "resp_7aeb0604bb7a802b726b6fdb"


def test_a_version_1_transcript_still_replays():
    recording = open_recording(V1 / "transcript.jsonl")
    (turn,) = report(Player(recording, policy_of(recording)).steps())
    assert (turn.status, turn.attempts, turn.text) == ("completed", 2, "The migration ran once.")
    assert [each.result for _, each in turn.decisions if each.section == "recover"] == ["resume"]


def test_a_version_1_policy_still_loads():
    loaded = load_policy(V1 / "policy.yaml")
    assert play(["eof"], ANSWER, profile=loaded).turn.status == "completed"


def test_a_version_1_thread_state_still_loads():
    state = state_from_json(json.loads((V1 / "state.json").read_text("utf-8")))
    assert (state.turn.outcome, state.turn.spent) == ("called_tools", {"transport": 1})
    assert [(tool.name, tool.stage) for tool in state.turn.tools] == [("run_command", "released")]
    assert state.conversation


def test_the_digests_that_a_stored_state_holds_keep_their_meaning():
    call, result = Item("call", "{}", "c", "shell"), Item("result", "Done", "c", media=("a.png",))
    request = Request(history=[Item("system", "Be brief"), Item("user", "Go"), call, result], seed="1", model="m")
    caller = Caller(load_policy("default"), request)
    digests = (caller.opening, caller.anchor, caller.exact, caller.setup, caller.prefix(3))
    assert [each[:8] for each in digests] == ["1340850d", "a93fe988", "c7a84828", "5b4135ca", "d4b5c84b"]


def paths(value, path=()):
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return {path}.union(*(paths(member, (*path, key)) for key, member in members))


def test_version_1_scenarios_still_open_whole_and_pass():
    file, tree = load_scenarios(V1 / "scenarios.yaml")
    assert paths(tree.plain()) <= paths(file.model_dump(by_alias=True, exclude_unset=True))
    assert [result.mismatches for result in run_file(V1 / "scenarios.yaml", Coverage())] == [[]] * 9


def test_version_1_routes_still_open_whole():
    cursor = Target(Upstream("cursor", "cursor", "https://api2.cursor.sh"))
    bridge = Target(Upstream("bridge", "cursor", "http://localhost:8081"))
    anthropic = Target(Upstream("anthropic", "sse", "https://api.anthropic.com/v1"), "claude-pinned")
    openai = Target(Upstream("openai", "sse", "https://api.openai.com/v1", "one"))
    gateway = Target(Upstream("gateway", "sse", "https://gateway.example/api/v2", "two", http2=True), "openai/gpt-5")
    local = Target(Upstream("local", "sse", "http://localhost:8080/v1"))
    assert load_routes(V1 / "routes.yaml", {"FIRST_KEY": "one", "SECOND_KEY": "two"}) == (
        Route((cursor, bridge), ("composer-*", "auto"), "cursor-cli"),
        Route((anthropic,), ("claude-*",), str(V1 / "policy.yaml")),
        Route((openai, gateway, local)),
    )


@pytest.fixture
def state_file(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "state.db")) as db:
        db.executescript((V1 / "state.sql").read_text("utf-8"))
        for table in ("threads", "blobs"):  # or the proxy would prune them as too old
            db.execute(f"UPDATE {table} SET used = strftime('%s', 'now')")
        db.commit()
    return tmp_path / "state.db"


def stored_thread(state_file):
    with contextlib.closing(SqliteStore(state_file)) as store:
        revision, data = store.load(THREAD)
    return revision, state_from_json(json.loads(data))


def test_a_version_1_state_file_still_opens(state_file):
    revision, state = stored_thread(state_file)
    assert (revision, state.turn.spent, state.checkpoint.data) == (2, {"transport": 1}, "9201036f6e65")


@pytest.mark.anyio
async def test_a_proxy_goes_on_from_a_version_1_state_file(state_file):
    conversation = stored_thread(state_file)[1].conversation
    async with proxied(scenario(ANSWER, upstream="cursor"), state_file.parent) as rig:
        known = {"key": "stand-in-key", "headers": {"x-session-id": "frozen"}, "previous_response_id": RESPONSE}
        assert (await ask(rig.url, "responses", say="Again", **known)).status_code == 200
    state = stored_thread(state_file)[1]
    assert (state.turn.number, state.conversation) == (2, conversation)


@pytest.mark.parametrize(
    ("reason", "status"), [("length", "incomplete"), ("network_error", "interrupted"), ("abort", "completed")]
)
def test_a_version_1_recording_reads_finish_reasons_as_it_did(reason, status):
    script = [raw(chunk({"content": "Hi"}), chunk({}, reason))]
    recorded = policy_of(open_recording(V1 / "transcript.jsonl"))
    assert play(script, profile=recorded, turns=once()).turn.status == status


@pytest.mark.parametrize("file", [V1 / "policy.yaml", V1.parent / "90a0b8f" / "alone.yaml"], ids=["resolved", "bare"])
def test_a_policy_file_that_extends_nothing_gets_todays_tables(file):
    loaded = load_policy(file)
    assert loaded.document.reading == load_policy("default").document.reading
    played = play([raw(chunk({"content": "Hi"}), chunk({}, "abort"))], profile=loaded, turns=once())
    assert not played.responses[-1].succeeded


def test_a_recorded_policy_gets_the_settings_that_it_lacks_and_no_entry_in_its_tables():
    today = load_policy("default")
    resolved = today.tree.without("timeouts", "linger").without("wording").plain()
    own = {"own": {"at": "header.x-wait"}, "retry-after": {"at": "header.retry-after"}}
    resolved["reading"] |= {"finish_reasons": {"chat": {"length": "limit"}}, "waits": own}
    recorded = recorded_policy(resolved, {}).document
    assert (recorded.timeouts, recorded.wording) == (today.document.timeouts, today.document.wording)
    assert (recorded.reading.finish_reasons, list(recorded.reading.waits)) == ({"chat": {"length": "limit"}}, list(own))


def test_a_version_1_policy_finds_errors_and_waits_and_words_its_repairs_as_it_did():
    fault = error(500, body='{"detail": {"metadata": {"error_type": "slow_down"}, "message": "try again in 7s"}}')
    turns = once(history=[{"role": "tool", "tool_call_id": "gone", "content": "42"}])
    played = play([fault], ANSWER, profile=load_policy(V1 / "policy.yaml"), turns=turns)
    assert (classes(played), waits(played)) == (["rate_limit"], [7000])
    assert sent(played)[0]["messages"][0]["content"] == "[Output of an earlier tool call]\n42"


def test_every_rule_of_the_version_1_profile_can_still_be_named():
    then, now = load_policy(V1 / "policy.yaml").sections, load_policy("cursor-cli").sections
    for section, rules in then.items():
        assert {each.rule.id for each in rules} <= {each.rule.id for each in now[section]}
