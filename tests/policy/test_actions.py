"""Actions are defined once, and everything that limits them follows."""

import pytest

from reknit import PolicyError, load_policy
from reknit.policy.actions import ACTIONS, GROUPS
from reknit.policy.facts import FACTS
from reknit.standin.hosts import HOSTS
from sse.kit import ANSWER, CUT, error, once, waits
from support import play

UNSIGNED = [
    {"role": "user", "content": "Go"},
    {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm"}]},
]


def rule_for(action):
    edits = ", edits: [{drop: unsigned_thinking}]" if ACTIONS[action].takes("edits") else ""
    return f"recover: [{{id: mine, do: {action}, budget: server{edits}}}]"


@pytest.mark.parametrize("action", ACTIONS)
@pytest.mark.parametrize("upstream", ["sse", "cursor"])
def test_no_action_adds_a_fresh_answer_to_shown_text_or_passes_a_cut_as_whole(write, action, upstream):
    fields = {"upstream": upstream, "dialect": "messages", "fallbacks": 1, "turns": once(history=UNSIGNED)}
    (seen,) = play(CUT, ANSWER, profile=load_policy(write(rule_for(action))), **fields).responses
    assert (seen.text, seen.succeeded) in [("Hello, ", False), ("Hello, world.", True)]


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize(
    "fault",
    [
        error(400, message="Not that field"),
        error(401, message="Bad key"),
        error(400, code="context_length_exceeded", message="prompt is too long"),
        error(429, code="insufficient_quota"),
        error(429, code="usage_limit_reached", retry_after="30s"),
        error(429, retry_after="2s", retryable=False),
    ],
    ids=["refused", "auth", "overflow", "balance", "usage-limit", "told-not-to"],
)
def test_host_retry_has_the_host_retry_even_what_it_would_stop_at(write, host, fault):
    mine = write(f"guards: [{{id: upstream-says-final, remove: true}}]\n{rule_for('host_retry')}")
    played = play([fault], ANSWER, profile=load_policy(mine), host=host)
    assert [seen.succeeded for seen in played.responses] == [False, True]


def test_every_kind_of_attempt_is_a_value_of_the_fact():
    assert set(FACTS["attempt.mode"].values) == {"send", *GROUPS["attempts"]}


@pytest.mark.parametrize(
    ("guard", "taken"),
    [
        ("forbids: host_retry", "amend"),
        ("forbids: resend", "failover"),
        ("forbids: [resend, failover]", "host_retry"),
        ("forbids: fresh_answers", "host_retry"),
        ("forbids: attempts, allows: resend", "resend"),
        ("forbids: retries", "pass"),
        ("forbids: [retries, pass, fail]", "fail"),
    ],
)
def test_a_guard_forbids_actions_by_name_or_group(write, guard, taken):
    actions = "do: [amend, resend, failover, host_retry, pass, fail], edits: [{drop: unsigned_thinking}]"
    policy = load_policy(write(f"guards: [{{id: g, {guard}}}]\nrecover: [{{id: mine, {actions}}}]"))
    played = play([error(500)], ANSWER, profile=policy, dialect="messages", fallbacks=1, turns=once(history=UNSIGNED))
    assert played.decided("recover")[0].result == taken


def test_a_rule_can_give_its_own_wait_and_the_upstreams_longer_one_wins(write):
    policy = load_policy(write("recover: [{id: mine, do: resend, wait: 1500ms, budget: server}]"))
    assert waits(play(["eof"], ["eof"], [error(429, retry_after="9s")], ANSWER, profile=policy)) == [1500, 1500, 9000]


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        ("do: fail, wait: 1s", "`fail` takes no `wait`"),
        ("do: resend, method: prefill", "`resend` takes no `method`"),
        ("do: resend, wait: soon", "expected a duration"),
        ("do: amend", "`edits` is missing"),
        ("do: amend, edits: [{}]", "one edit in each entry"),
        ("do: amend, edits: [{drop: unsigned_thinkin}]", "did you mean `unsigned_thinking`"),
        ("do: retries", "`do` cannot be `retries`"),
    ],
)
def test_a_wrong_argument_is_reported(write, rule, complaint):
    with pytest.raises(PolicyError, match=complaint):
        load_policy(write(f"recover: [{{id: mine, {rule}}}]"))
