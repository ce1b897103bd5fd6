"""What the debuggers say: the rule that matters first, in words that are explained, and only what has happened."""

import re
from dataclasses import MISSING, asdict, fields
from pathlib import Path
from typing import get_args

import pytest
from playwright.sync_api import expect

from debugger.kit import FINE, opened, reknit, saved, selected, traced
from debugger.test_tui import Screens, press, screen
from reknit.basics.bundled import bundled
from reknit.basics.json_paths import strings_in
from reknit.core.interface.events import DriverEvent
from reknit.policy.load import load_policy, policy_from_text, profile_names
from reknit.policy.names import defined_names
from reknit.standin.script import load_scenarios
from reknit.standin.virtual import Simulation
from reknit.transcript.opening import open_bytes
from reknit.transcript.player import Step
from reknit.transcript.report import Reporter
from reknit.transcript.scrub import scrub
from reknit.wire.effects import OpenUpstream
from reknit_ui.tui.app import Debugger
from reknit_ui.view.detail import detail_of
from reknit_ui.view.frames import show_input
from reknit_ui.view.library import Library, trace_of
from reknit_ui.view.lines import lines_of
from reknit_ui.view.verdict import verdict, verdict_terms
from reknit_ui.view.what_if import compare, replayed
from support import play, policy

CONVERSATION = Path(__file__).with_name("conversation.jsonl")
BUSY = [{"error": {"status": 503}}]
PYTHON = re.compile(r"\b[A-Z]\w+\((\w+=|\))| at 0x|<class |\b(None|True|False)\b|\bb'|[\[({]'[^']*'[,:\])}]")
DEEDS = re.compile(r"rule \S+ (sent|amended|resumed|rebuilt|continued|asked the model|moved|went back)")


def played(*attempts, **options):
    return trace_of(open_bytes("test", play(*attempts, **options).simulation.transcript()))


def own(text):
    return policy_from_text(f"schema: reknit/v1\nextends: default\n{text}", "own.yaml")


def near(trace):
    return [each for each in detail_of(trace, trace.opening_step).rulings[0].passed_over if each.is_near]


def test_the_rule_that_one_clause_stopped_comes_first_and_the_rest_are_folded():
    trace = played([{"text": "Half"}, "eof"], FINE)
    assert [(each.rule, each.found) for each in near(trace)] == [("resend-unseen", "output.delivered is true")]
    assert len(detail_of(trace, trace.opening_step).rulings[0].passed_over) > 20


def test_nearness_comes_from_the_clauses_that_held():
    rules = """recover:
      - {id: one-off, when: {model: other, class: server_error, http.status: 503, end: error}, do: fail}
      - {id: two-off, when: {model: other, class: server_error, end: error, http.status: 500}, do: fail}
      - {id: another-fault, when: {class: quota, http.status: 503, end: error, output.delivered: false}, do: fail}
      - {id: either-fault, when: {any: [{class: quota}, {class: auth, end: error}], http.status: 503}, do: fail}
      - {id: only-excludes, when: {model: other, upstream: sse, not: {class: quota}}, do: fail}
      - {id: nothing-held, when: {model: other}, do: fail}
      - {id: vetoed, when: {class: server_error}, do: [resume, failover]}
      - {id: acts, when: {class: server_error}, do: resend, budget: server}
    """
    vetoed, nearly = near(played(BUSY, FINE, profile=own(rules)))
    assert (vetoed.rule, nearly.rule, nearly.wanted) == ("vetoed", "one-off", "model: other")
    assert re.findall(r"`(\w+)` is vetoed", vetoed.found) == ["resume", "failover"]


def test_rules_that_found_nothing_to_mend_do_not_bury_your_own():
    rule = """recover:
      - {id: ours, when: {class: refused, http.status: 418, end: error}, do: amend, edits: [{drop: reasoning}]}
    """
    trace = played([{"error": {"status": 418}}], profile=own(rule))
    assert (near(trace)[0].rule, len(near(trace))) == ("ours", 3)
    assert "ended the turn because no rule found anything to mend." in verdict(trace.turns[0])


@pytest.mark.anyio
@pytest.mark.slow
async def test_a_real_agents_fault_in_a_terminal(snapshot):
    app = Debugger(Library(CONVERSATION))
    async with app.run_test(size=(140, 50)) as pilot:
        await press(pilot)
        assert screen(app) == snapshot(extension_class=Screens)


@pytest.mark.parametrize("name", profile_names())
def test_a_shipped_profile_explains_each_of_its_classes(name):
    shipped = load_policy(name)
    assert set(defined_names(shipped.tree)["class"]) <= set(shipped.document.classes)


@pytest.mark.parametrize(
    ("classes", "meaning"), [("classes: {warming: Our secret model loads.}", "Our secret model loads."), ("", "Cold.")]
)
def test_a_class_of_your_own_is_explained_by_your_policy(classes, meaning):
    rule = "classify: [{id: cold, why: Cold., when: {http.status: 503}, class: warming}]\n"
    trace = played(BUSY, profile=own(rule + classes))
    assert [(each.word, each.meaning) for each in verdict_terms(trace.turns[0], trace.policy)] == [("warming", meaning)]
    assert detail_of(trace, trace.opening_step).rulings[0].terms[0].meaning == meaning
    assert b"secret" not in scrub(trace.recording).data
    assert trace.policy.digest == own(rule).digest


def test_words_are_explained_where_they_appear(examples):
    path = examples / "cursor-incomplete-tool.jsonl"
    trace = traced(path)
    assert [term.word for term in verdict_terms(trace.turns[0], trace.policy)] == ["incomplete_tool", "remint"]
    detail = detail_of(trace, trace.opening_step)
    words = [term.word for ruling in detail.rulings for term in ruling.terms]
    assert words.count("incomplete_tool") == words.count("remint") == 1
    assert {"budget", "barrier", "checkpoint"} <= {term.word for term in detail.state_terms}
    assert "remint: The thread gets a new conversation id" in reknit("replay", path).output


def test_a_retry_is_told_as_done_only_once_it_has_been_made():
    data = play(BUSY, FINE).simulation.transcript()
    waiting = trace_of(open_bytes("test", data[: data.index(b"\n", data.index(b'"section":"recover"')) + 1]))
    assert verdict(waiting.turns[0]).endswith("rule resend-after-server-fault is waiting to send the request again.")
    given_up = played(BUSY, settings=("budgets.server=0",))
    never_made = compare(given_up, replayed(given_up, policy("default")))[0].sides[1]
    assert never_made.verdict.endswith("chose to send the request again.")
    left = played(BUSY, FINE, settings=("backoff.initial=30s",), turns=[{"leave_after": "1s"}])
    assert "chose to send the request again" in verdict(left.turns[0])


def test_a_call_that_never_ran_is_not_said_to_start(tmp_path):
    trace = traced(saved(tmp_path / "a.jsonl", ["call", "reset"], FINE))
    said = [line.text for row in trace.rows for line in row.lines if line.kind == "tool"]
    assert said[0].endswith("began to arrive")
    assert said[-1].endswith("dropped, and never reached the host")


def check_every_prefix(trace):
    reporter, is_retry_made = Reporter(), False
    for step in trace.steps:
        faults = sum(len(turn.faults) for turn in reporter.turns)
        reporter.add(step)
        is_retry_made &= faults == sum(len(turn.faults) for turn in reporter.turns)
        is_retry_made |= any(isinstance(effect, OpenUpstream) for effect in step.effects)
        turn = reporter.turns[-1]
        said, calls = verdict(turn), [*turn.tools, *turn.discarded_tools]
        has_run = any(call.stage == "answered" or call.native for call in calls)
        rows = " ".join(line.text for line in lines_of(step) if line.kind == "tool")
        assert is_retry_made or not DEEDS.search(said), said
        assert has_run or not re.search(r"calls? ran\b", said), said
        assert not re.search(r" started\b", rows), rows
        if turn.status == "running":
            assert "No tool was called" not in said
            assert "never reached" not in said or any(call.status != "running" for call in calls), said
        else:
            assert "is waiting to" not in said
        assert turn.outcome != "called_tools" or not said.startswith("Completed"), said


def check_for_python(trace):
    said = [verdict(turn) for turn in trace.turns] + [line.text for row in trace.rows for line in row.lines]
    for row in trace.rows:
        shown = asdict(detail_of(trace, row.first))
        said += strings_in([shown[part] for part in ("title", "decoded", "state")])
        said += strings_in([[each["outcome"], each["facts"]] for each in shown["rulings"]])
        said += [other["found"] for each in shown["rulings"] for other in each["passed_over"]]
    recorded = "\n".join(strings_in([asdict(entry) for _, entry in trace.recording.records()]))
    assert [text for text in said if (found := PYTHON.search(text)) and found[0] not in recorded] == []


def test_nothing_is_said_before_it_has_happened_or_in_python(examples):
    for path in (CONVERSATION, *examples.iterdir()):
        check_every_prefix(traced(path))
        check_for_python(traced(path))
        assert not PYTHON.search(reknit("replay", path).output), path


@pytest.mark.slow
@pytest.mark.parametrize("file", sorted((bundled("policies") / "scenarios").iterdir()), ids=lambda file: file.stem)
def test_nor_in_any_shipped_scenario(file):
    for each in load_scenarios(file)[0].scenarios:
        data = Simulation(each, policy(each.profile or "default", *each.set)).run().transcript()
        trace = trace_of(open_bytes(each.name, data))
        check_every_prefix(trace)
        check_for_python(trace)


@pytest.mark.parametrize("kind", get_args(DriverEvent))
def test_each_event_of_the_driver_is_put_into_words(kind):
    event = kind(*(1 for field in fields(kind) if field.default is MISSING))
    (line,) = lines_of(Step(0, event, []))
    assert show_input(event).decoded == line.text
    assert not PYTHON.search(line.text)


def test_a_real_agents_fault_in_a_browser(start, page):
    page.set_viewport_size({"width": 800, "height": 800})
    opened(page, start("web", CONVERSATION))
    expect(page.locator("#detail pre").first).to_contain_text("resend-unseen")
    for each in page.locator("#verdict"), selected(page):
        expect(each).to_be_in_viewport(ratio=0.9)
    expect(page.locator("#verdict")).to_contain_text("3 tool calls ran; 1 tool call never reached the host.")
    expect(page.locator("#verdict .terms")).to_contain_text("The stream ended before the answer had finished.")
    expect(page.locator(".near tr")).to_contain_text(["retry-a-blip", "fail-over", "reconnect"])
    expect(page.locator(".why-not tr", has_text="try-plain-turns")).to_be_hidden()
