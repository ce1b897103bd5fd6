"""fixtures/90a0b8f holds what that release wrote, and what a user wrote for it. It must never be regenerated.

The recordings and state.sql come from its `reknit serve`, resolved.yaml from its `reknit policy show team.yaml`, and
replays.json from its own replay of the recordings.
"""

import contextlib
import json
import sqlite3
from pathlib import Path

import pytest

from proxy.kit import ask
from reknit.core.state import state_from_json
from reknit.lab.testing import Coverage, run_file
from reknit.policy.load import load_policy, policy_from_text
from reknit.policy.yamlread import parse_yaml
from reknit.proxy.config.options import Route, Target, Upstream
from reknit.proxy.config.routes_file import load_routes
from reknit.standin.script import load_scenarios
from reknit.store.sqlite import SqliteStore
from reknit.transcript.opening import open_recording
from reknit.transcript.player import Player, policy_of
from reknit.transcript.report import report
from support import proxied, scenario
from test_frozen_formats import paths

FROZEN = Path(__file__).parent / "fixtures" / "90a0b8f"
REPLAYS = json.loads((FROZEN / "replays.json").read_text("utf-8"))
RESPONSE = "resp_74dcf4f6bbc04f926245ef7a"


def written(name):
    return parse_yaml((FROZEN / name).read_text("utf-8"), name)[0].plain()


def holds(whole, part):
    """Later releases may add keys, and nothing else."""
    if isinstance(part, dict):
        return isinstance(whole, dict) and all(key in whole and holds(whole[key], part[key]) for key in part)
    if isinstance(part, list):
        return isinstance(whole, list) and len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


@pytest.mark.parametrize("name", REPLAYS)
def test_a_recording_opens_whole_and_replays_to_the_decisions_that_it_holds(name):
    file = FROZEN / "recordings" / f"{name}.jsonl"
    header, *records = map(json.loads, file.read_bytes().splitlines())
    recording = open_recording(file)
    turns = report(Player(recording, policy := policy_of(recording)).steps())
    assert recording.warnings == []
    assert holds(policy.resolved, header["policy"]["resolved"])
    assert [(each.section, each.rule, each.result) for turn in turns for _, each in turn.decisions] == [
        (each["section"], each["rule"], each["result"]) for each in records if each["type"] == "decision"
    ]
    replayed = json.loads(json.dumps([turn.as_json() for turn in turns]))
    assert holds(replayed, REPLAYS[name]), replayed


def test_a_resolved_policy_opens_whole():
    assert holds(load_policy(FROZEN / "resolved.yaml").resolved, written("resolved.yaml"))


def test_every_rule_of_the_release_can_still_be_named():
    then, now = load_policy(FROZEN / "resolved.yaml").sections, load_policy(FROZEN / "team.yaml").sections
    for section, rules in then.items():
        assert {each.rule.id for each in rules} <= {
            name for each in now[section] for name in (each.rule.id, *getattr(each.rule, "formerly", ()))
        }


def test_the_scenarios_open_whole():
    file, tree = load_scenarios(FROZEN / "scenarios.yaml")
    as_json_text = {path for path in paths(tree.plain()) if "history" in path}
    assert paths(tree.plain()) - as_json_text <= paths(file.model_dump(by_alias=True, exclude_unset=True))


@pytest.mark.parametrize("profile", ["team.yaml", "resolved.yaml"])
def test_the_scenarios_pass_under_the_users_policy_as_written_and_as_resolved(profile, tmp_path):
    for name in ("scenarios.yaml", "alone.yaml", "gateway.yaml"):
        (tmp_path / name).write_bytes((FROZEN / name).read_bytes())
    (tmp_path / "team.yaml").write_bytes((FROZEN / profile).read_bytes())
    assert [result.mismatches for result in run_file(tmp_path / "scenarios.yaml", Coverage())] == [[]] * 10


def test_the_routes_open_whole():
    main = Upstream("main", "sse", "https://gateway.example/llm", "one")
    spare = Upstream("spare", "sse", "http://localhost:8080/v1", http2=True)
    assert load_routes(FROZEN / "routes.yaml", {"FIRST_KEY": "one"}) == (
        Route((Target(spare),), ("slow-*",), "patient"),
        Route((Target(main), Target(spare, "small")), profile=str(FROZEN / "team.yaml")),
        Route((Target(spare),), models=()),
    )


@pytest.fixture
def state_file(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "state.db")) as db:
        db.executescript((FROZEN / "state.sql").read_text("utf-8"))
        for table in ("threads", "blobs"):  # or the proxy would prune them as too old
            db.execute(f"UPDATE {table} SET used = strftime('%s', 'now')")
        db.commit()
    return tmp_path / "state.db"


def stored(state_file, name):
    """The state that the thread of this recording was left in."""
    thread = open_recording(FROZEN / "recordings" / f"{name}.jsonl").thread
    with contextlib.closing(sqlite3.connect(state_file)) as db:
        (key,) = db.execute("SELECT key FROM threads WHERE key LIKE ?", [f"{thread}%"]).fetchone()
    with contextlib.closing(SqliteStore(state_file)) as store:
        return state_from_json(json.loads(store.load(key)[1]))


def test_every_stored_thread_opens_with_what_it_remembered(state_file):
    states = {name: stored(state_file, name) for name in REPLAYS}
    assert [state.turn.number for state in states.values()] == [turns[-1]["turn"] for turns in REPLAYS.values()]
    mends = {name: [mend for kept in state.mends.values() for mend in kept] for name, state in states.items()}
    assert [mend.edit.verb for mend in mends["amend-field"]] == ["remove", "set"]
    assert [(mend.edit.drop, len(mend.parts)) for mend in mends["amend-reasoning"]] == [("reasoning", 1)]
    assert [(mend.edit.as_text, len(mend.parts)) for mend in mends["amend-image"]] == [("new_image", 1)]
    assert states["failover"].turn.target == 1
    assert states["orders"].turn.verdict.facts["end"] == "given_up"
    assert states["cursor-resume"].checkpoint.data == "920104646f6e65"


@pytest.mark.anyio
async def test_a_proxy_goes_on_from_a_stored_response(state_file):
    async with proxied(scenario([{"text": "Red."}, "finish"], upstream="cursor"), state_file.parent) as rig:
        answer = await ask(rig.url, "responses", say="Another", key="stand-in-key", previous_response_id=RESPONSE)
    assert answer.status_code == 200
    assert stored(state_file, "stored-response").turn.number == 2
    (recorded,) = (state_file.parent / "transcripts").iterdir()
    assert all(said in recorded.read_bytes() for said in (b"Name a colour", b"Teal."))


def test_a_rule_that_replaces_one_that_was_merged_takes_its_place():
    rule = "{id: shorten-ids, when: {class: refused}, do: fail}"
    profile = policy_from_text(f"{{schema: reknit/v1, extends: default, recover: [{rule}]}}", "team.yaml")
    order = [each.rule.id for each in profile.recover]
    assert order[order.index("shorten-ids") + 1] == "recode-names"
