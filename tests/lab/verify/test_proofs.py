"""Claims that need no search: dead rules and the worst case."""

import pytest

from reknit import load_policy
from reknit.lab.verify.dead_rules import dead_rules
from reknit.lab.verify.search import Bounds
from reknit.lab.verify.verifier import Result
from reknit.lab.verify.worst_case import worst_case
from reknit.policy.load import profile_names
from support import play, policy

ONLY_FAULTS = (
    "budgets.shutdown=0",
    "budgets.reconnect=0",
    "budgets.mend=0",
    "budgets.loop=0",
    "budgets.outage=0",
    "budgets.redo=0",
)


@pytest.mark.parametrize(
    ("rule", "kind", "reason"),
    [
        ("when: {class: eof, not: {class: [eof, stall]}}, do: fail", "never-matches", "contradict"),
        ("when: {http.status: {above: 500, below: 501}}, do: fail", "never-matches", "contradict"),
        ("when: {model: gpt, all: [{model: {glob: 'claude*'}}]}, do: fail", "never-matches", "contradict"),
        ("when: {class: eof}, do: resend, budget: server, after: give-up", "never-matches", "`give-up`"),
        ("when: {class: eof}, do: host_retry, budget: transport, before: give-up", "never-matches", "host-retries"),
        ("when: {output.delivered: true}, do: resend, budget: server", "always-vetoed", "resend"),
        ("when: {upstream: sse}, do: [resume, rebuild], budget: server", "always-vetoed", "resume and rebuild"),
        ("when: {retry_after: {above: 5m}}, do: resend, budget: server", "always-vetoed", "guard"),
    ],
)
def test_a_dead_rule(policy_file, rule, kind, reason):
    (finding,) = dead_rules(load_policy(policy_file(f"recover: [{{id: mine, {rule}}}]")))
    assert (finding.kind, finding.subject) == (kind, "mine")
    assert reason in finding.message


def test_a_rule_shadowed_only_by_several(policy_file):
    body = """
classify:
  - {id: low, when: {error.code: x, http.status: {below: 450}}, class: refused}
  - {id: high, when: {error.code: x, http.status: {at_least: 450}}, class: refused}
  - {id: mine, when: {error.code: x, http.status: {at_least: 400}}, class: refused}"""
    (finding,) = dead_rules(load_policy(policy_file(body)))
    assert finding.message.endswith("`mine` is shadowed by the rules above it")


def test_a_budget_of_nothing():
    assert [finding.subject for finding in dead_rules(policy("default", "budgets.empty=0"))] == [
        "retry-unusable-answer"
    ]


@pytest.mark.parametrize(
    "rule",
    [
        "when: {error.message: {pattern: a}, not: {error.message: {pattern: b}}}, do: fail",
        "when: {all: [{error.names: a}, {error.names: b}]}, do: fail",
        "when: {class: eof}, do: resend, budget: server, before: give-up",
        "when: {output.delivered: true}, do: [resend, host_retry], budget: server",
        "when: {not: {any: [{retry_after: {above: 1s}}, {retry_after: {at_most: 1s}}]}, model: m}, do: fail",
    ],
)
def test_a_rule_that_can_decide_is_left_alone(policy_file, rule):
    assert list(dead_rules(load_policy(policy_file(f"recover: [{{id: mine, {rule}}}]")))) == []


def test_the_worst_case_is_reached_and_not_passed():
    settings = ("budgets.transport=7", "budgets.server=2", "budgets.rate_limit=1", "backoff.jitter=0", *ONLY_FAULTS)
    faults = [["reset"]] * 7 + [[{"error": {"status": 500}}]] * 2 + [[{"error": {"status": 429}}], ["finish"]]
    turn = play(*faults, settings=settings).turn
    worst = worst_case(policy("default", *settings), set())
    assert (turn.status, turn.attempts, turn.waited) == ("completed", worst.attempts, worst.backoff_ms)


def test_an_override_raises_the_worst_case(policy_file):
    body = "overrides: [{id: patient, when: {model: slow}, set: {budgets: {server: 112}}}]"
    assert worst_case(load_policy(policy_file(body)), set()).attempts == worst_case(policy(), set()).attempts + 100


def test_retry_after_is_bounded_only_by_a_guard(policy_file):
    settings = ("budgets.transport=0", "budgets.server=0", "budgets.empty=0", "budgets.rate_limit=3", *ONLY_FAULTS)
    turn = play([{"error": {"status": 429, "retry_after": "60s"}}], settings=settings).turn
    assert turn.waited == worst_case(policy("default", *settings), set()).waiting_ms
    unguarded = load_policy(policy_file("guards: [{id: long-retry-after, remove: true}]"))
    assert worst_case(unguarded, set()).waiting_ms is None


def test_a_rules_own_backoff_counts_and_the_steps_limit_caps_it(policy_file):
    rule = "{id: slow, when: {class: eof}, do: resend, budget: slow, backoff: {initial: 1m, max: 3m, jitter: 0}}"
    file = policy_file(f"budgets: {{slow: 4}}\nrecover: [{rule}]")
    settings = (*ONLY_FAULTS, *(f"budgets.{name}=0" for name in ("transport", "server", "rate_limit", "empty")))
    slow = load_policy(file, settings=settings)
    assert play(["eof"], profile=slow).turn.waited == worst_case(slow, set()).backoff_ms == 540_000
    assert worst_case(load_policy(file, settings=[*settings, "limits.step_time=5m"]), set()).waiting_ms == 300_000


def test_patient_waits_no_longer_than_its_worst_case():
    day = {"error": {"status": 429, "retry_after": "24h"}}
    settings = ("hold.keep_alive=6h",)
    waited = play([day], profile="patient", settings=settings).turn.waited
    assert 86_400_000 <= waited <= worst_case(policy("patient", *settings), set()).waiting_ms


def unguarded(profile):
    return Result(profile, Bounds(), [], worst_case(profile, set()), []).unguarded_mends


@pytest.mark.parametrize("name", profile_names())
def test_no_shipped_mend_may_change_a_protected_field_or_go_on_for_ever(name):
    assert unguarded(policy(name)) == []
    assert {each.rule.budget for each in policy(name).recover if each.rule.edits} <= {"mend"}


def test_a_mend_that_does_not_say_what_it_may_lose_is_named(policy_file):
    body = "recover: [{id: mine, when: {class: refused}, do: amend, edits: [{remove: store}], budget: mend}]"
    assert unguarded(load_policy(policy_file(body))) == ["mine"]
