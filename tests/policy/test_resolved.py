"""For any policy that loads, its resolved form loads and behaves the same, wherever it is written out."""

import json

import pytest
from typer.testing import CliRunner

from reknit.policy.load import load_policy, policy_from_text, profile_names
from reknit.policy.yamlread import parse_yaml
from reknit.transcript.opening import open_bytes
from reknit.transcript.player import Player, policy_of
from reknit.transcript.report import report
from reknit_ui.cli.main import app
from reknit_ui.view.trace import Trace
from reknit_ui.view.what_if import starting_text
from support import play

PARENT = """
budgets: {warm_up: 2}
identity: {hosts: [{id: ours, when: {header.x-ours: {exists: true}}, host: ours}]}
barriers: [{id: wall, when: {activity: query}, forbids: resend}]
classify: [{id: cold, when: {http.status: 404}, class: cold}]
guards: [{id: nested, when: {any: [{not: {not: {barriers: [wall]}}}, {all: [{host: ours}]}]}, forbids: resend}]
recover:
  - {id: wait, when: {class: cold}, do: resend, budget: warm_up}
  - {id: stop, when: {class: [cold, {glob: "x*"}]}, do: fail}
"""
CHILDREN = {
    "class": "classify: [{id: cold, remove: true}]",
    "class of a profile": "classify: [{id: early-eof, remove: true}]",
    "replaced class": "classify: [{id: cold, when: {http.status: 404}, class: warm}]",
    "host": "identity: {hosts: [{id: ours, remove: true}]}",
    "barrier": "barriers: [{id: wall, remove: true}]",
    "budget": "recover: [{id: wait, remove: true}]",
    "odd keys": 'cursor: {headers: {"null": a, "007": b, "1e3": c, "-": d}}',
    "odd text": r'continuation: {prompt: "a\x7f\x85\x9b \u2028 \ufeff\uffff\u202e\e\n😀 #"}',
    "a profile's name": "name: default\nhold: {output: all}",
}


def shown(source, *settings):
    result = CliRunner().invoke(app, ["policy", "show", str(source), *(f"--set={each}" for each in settings)])
    assert result.exit_code == 0, result.output
    return result.stdout


def recording_under(policy):
    played = play(["eof"], [{"text": "Hi"}, "finish"], profile=policy)
    return played, played.simulation.transcript()


def draft_of(data):
    recording = open_bytes("recording", data)
    return policy_from_text(starting_text(Trace(recording, policy_of(recording))), "what-if.yaml")


def conduct(policy):
    return {key: value for key, value in policy.resolved.items() if key not in ("name", "version", "description")}


@pytest.fixture(params=CHILDREN.values(), ids=CHILDREN)
def child(request, write):
    write(PARENT, "parent.yaml")
    return write(request.param, extends="parent.yaml")


@pytest.mark.slow
def test_what_show_prints_is_the_same_policy_and_can_be_extended(child, write):
    original, copy = load_policy(child), child.with_name("shown.yaml")
    copy.write_text(shown(child), "utf-8")
    assert (load_policy(copy).resolved, load_policy(copy).digest) == (original.resolved, original.digest)
    assert conduct(load_policy(write("", "heir.yaml", extends="shown.yaml"))) == conduct(original)


def test_a_recording_replays_and_offers_the_same_policy_for_editing(child):
    policy = load_policy(child)
    played, data = recording_under(policy)
    recording = open_bytes("recording", data)
    turns = report(Player(recording, policy_of(recording)).steps())
    assert [turn.as_json() for turn in turns] == [turn.as_json() for turn in played.turns]
    assert conduct(draft_of(data)) == conduct(policy)


def test_a_recording_that_does_not_list_its_retired_names_gets_them_back(child):
    policy = load_policy(child)
    first, rest = recording_under(policy)[1].split(b"\n", 1)
    header = json.loads(first)
    header["policy"]["resolved"].pop("retired", None)
    assert conduct(draft_of(json.dumps(header).encode() + b"\n" + rest)) == conduct(policy)


@pytest.mark.slow
@pytest.mark.parametrize("name", profile_names())
@pytest.mark.parametrize("settings", [[], ["timeouts.read_idle=7s"], ["hold.output=reasoning"]], ids=str)
def test_the_draft_of_a_profile_keeps_its_overrides_and_settings(name, settings):
    policy = load_policy(name, settings=settings)
    assert conduct(draft_of(recording_under(policy)[1])) == conduct(policy)


def test_set_still_beats_an_environment_rule_in_what_show_prints(tmp_path):
    (copy := tmp_path / "shown.yaml").write_text(shown("cursor-cli", "budgets.server=2"), "utf-8")
    budgets = load_policy(copy, environment={"CURSOR_ENDLESS_RETRIES": "1"}).document.budgets
    assert (budgets.limit("server"), budgets.limit("transport")) == (2, None)


def test_a_retired_name_excuses_only_itself(write, problems):
    body = "retired: {class: [old, unused]}\nrecover: [{id: a, when: {class: %s}, do: fail}]"
    assert load_policy(write(body % "old")).resolved["retired"] == {"class": ["old"]}
    assert [(each.code, each.fix) for each in problems(write(body % "olde"))] == [
        ("unknown-class", "did you mean `old`?")
    ]


@pytest.mark.parametrize("given", ["7", "[a]", "{classes: [a]}", "{class: a}", "{class: [[a]]}"])
def test_a_malformed_list_of_retired_names_is_refused(write, problems, given):
    assert [each.span.line for each in problems(write(f"retired: {given}"))] == [3]


@pytest.mark.parametrize("name", profile_names())
def test_both_parsers_find_the_same_values_at_the_same_places_in_a_shipped_profile(name):
    for label, text in load_policy(name).files.items():
        assert parse_yaml(text, label, is_ours=True) == parse_yaml(text, label)
