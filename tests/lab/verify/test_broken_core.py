"""The search drives the real core, so breaking the core must make it object."""

from dataclasses import replace

import pytest

from reknit import load_policy
from reknit.core import endings, machine, recovery
from reknit.core.answer.gate import Gate
from reknit.core.interface.commands import Commit
from reknit.core.interface.events import Ended
from reknit.core.judging import costs
from reknit.lab.verify.matchup import Matchup
from reknit.lab.verify.search import Bounds, Search
from reknit.policy.actions import ACTIONS
from support import policy

pytestmark = pytest.mark.slow


def objections(upstream="sse", profile="default", fallbacks=0):
    matchup = Matchup(upstream, "sdk", "chat", fallbacks=fallbacks, thorough=True)
    return {finding.subject for finding, _ in Search(policy(profile), matchup, Bounds(depth=3)).run().found}


@pytest.mark.parametrize("upstream", ["sse", "cursor"])
def test_the_core_as_it_is(upstream):
    assert objections(upstream) == set()


def test_no_vetoes(monkeypatch):
    monkeypatch.setattr(recovery, "invariant_veto", lambda action, facts: None)
    assert "no-second-answer" in objections("cursor")


def test_a_failover_after_shown_text(monkeypatch):
    monkeypatch.setitem(ACTIONS, "failover", replace(ACTIONS["failover"], starts_fresh=False))
    assert (objections(), objections(fallbacks=1)) == (set(), {"no-second-answer"})


def test_a_failover_that_keeps_the_conversation(monkeypatch):
    monkeypatch.setattr("reknit.core.sending.conversation.fresh_uuid", lambda *parts: "always-the-same")
    assert "one-upstream" in objections("cursor", fallbacks=1)


def test_a_cut_stream_accepted(monkeypatch):
    def end_attempt(context, attempt, ended):
        attempt.finish = "stop"
        recovery.end_attempt(context, attempt, Ended("finished"))

    monkeypatch.setattr(machine, "end_attempt", end_attempt)
    assert "no-false-success" in objections("cursor")


def test_calls_not_held(monkeypatch):
    def offer(gate, piece):
        gate.held.append(piece)
        return gate.release()

    monkeypatch.setattr(Gate, "offer", offer)
    assert "whole-calls" in objections()


def test_a_host_that_left_is_ignored(monkeypatch):
    monkeypatch.setattr(endings, "close_attempt", lambda context: setattr(context, "attempt", None))
    assert "stop-means-stop" in objections()


def test_no_deadlines(monkeypatch):
    monkeypatch.setattr(machine, "deadlines", lambda context: {})
    assert objections() == {"deadline"}


@pytest.mark.parametrize(("broken", "change"), [("commit-first", "no commit"), ("one-ending", "two endings")])
def test_a_wrong_ending(monkeypatch, broken, change):
    def end(context, last_word):
        context.response = None
        context.out += [last_word] if change == "no commit" else [Commit(context.state), last_word, last_word]

    monkeypatch.setattr(endings, "_end", end)
    assert broken in objections()


def test_a_remint_that_keeps_the_id(monkeypatch):
    def mint(context):
        context.state.conversation = "always-the-same"

    monkeypatch.setattr("reknit.core.sending.conversation.mint", mint)
    assert "remint" in objections("cursor")


def test_a_crash(monkeypatch):
    monkeypatch.setattr(costs, "spend", lambda *arguments: 1 / 0)
    assert "one-ending" in objections()


def test_a_mend_that_misstates_its_loss(monkeypatch, policy_file):
    rule = "{id: mine, when: {class: refused}, do: amend, edits: [{remove: tools}], may_lose: settings, budget: mend}"
    profile = load_policy(policy_file(f"recover: [{rule}]"))
    monkeypatch.setattr("reknit.wire.editing.editor.loss_of", lambda *edit: "nothing")
    found = Search(profile, Matchup("sse", "sdk", "chat", thorough=True), Bounds(depth=1)).run().found
    assert "mends-keep-the-task" in {finding.subject for finding, _ in found}
