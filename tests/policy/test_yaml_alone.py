"""Each behaviour changes with a few lines of YAML and no Python."""

from reknit.policy.load import load_policy
from reknit.wire.effects import OpenUpstream
from support import play

ANSWER = [{"text": "Hello"}, "finish"]


def test_a_classification_turns_a_refusal_into_a_retry(write):
    attempts = [{"error": {"status": 403, "message": "restarting"}}], ANSWER
    rule = "classify: [{id: flaky, when: {http.status: 403, error.message: {glob: restart*}}, class: server_error}]"
    before, after = play(*attempts).turn, play(*attempts, profile=load_policy(write(rule))).turn
    assert (before.status, before.attempts) == ("failed", 1)
    assert (after.status, after.attempts, after.text) == ("completed", 2, "Hello")


def test_a_budget_sets_the_number_of_attempts(write):
    outage = [{"error": {"status": 503}}]
    assert play(outage).turn.attempts > 3
    assert play(outage, profile=load_policy(write("budgets: {server: 2}"))).turn.attempts == 3


def test_a_placeholder_sets_what_the_upstream_is_told(write):
    call = {"id": "call_lost", "type": "function", "function": {"name": "run_command", "arguments": "{}"}}
    turns = [{"history": [{"role": "user", "content": "List"}, {"role": "assistant", "tool_calls": [call]}]}]

    def sent(profile):
        return play(ANSWER, turns=turns, profile=profile).effects(OpenUpstream)[0].body()

    assert b"Lost in transit" not in sent("default")
    assert b"Lost in transit" in sent(load_policy(write("placeholders: [{id: lost, text: Lost in transit}]")))


def test_a_terminal_mapping_sets_the_status_and_the_signal(write):
    body = """
    terminal:
      turn: [{id: soft, when: {class: quota}, status: interrupted}]
      signals: [{id: pay, when: {class: quota}, status: 402, message: "Top up ({class})"}]
    """
    spent = [{"error": {"status": 429, "code": "insufficient_quota"}}]
    before, after = play(spent), play(spent, profile=load_policy(write(body)))
    assert (before.turn.status, before.responses[-1].status) == ("failed", 429)
    assert (after.turn.status, after.responses[-1].status) == ("interrupted", 402)
    assert after.responses[-1].error.message == "Top up (quota)"


def test_a_removed_rule_has_no_fallback_behind_it(write):
    without = load_policy(
        write("recover: [{id: resend-unseen, remove: true}, {id: host-retries-transport, remove: true}]")
    )
    assert play(["eof"], ANSWER).turn.status == "completed"
    assert play(["eof"], ANSWER, profile=without).turn.status == "failed"
