"""Words a fault for the host, as the policy's `terminal.signals` say."""

from collections.abc import Callable, Mapping
from typing import Any

from reknit.basics import jsonio
from reknit.basics.plaintext import counted
from reknit.core.context import Cause, Context
from reknit.core.interface.commands import Fail
from reknit.core.judging.decisions import RuleWalk
from reknit.policy.facts import ENDS, Facts
from reknit.policy.match import compile_pattern
from reknit.policy.rules import SignalRule
from reknit.policy.settings import fill
from reknit.policy.units import show_duration

_BAD_GATEWAY = 502
_LEFT_OUT = "the cause is in Reknit's log"


def describe(cause: Cause) -> str:
    failure = cause.failure
    label = failure.reason or failure.code or failure.type or (f"HTTP {failure.status}" if failure.status else "")
    if label or failure.message:
        return ": ".join(filter(None, [label, failure.message]))
    if cause.facts.get("tools.cut") and cause.facts["end"] != "given_up":
        if cause.facts.get("finish") == "limit":
            return "the model reached its output token limit inside a tool call"
        return "the answer ended with an incomplete tool call"
    if cause.facts["end"] == "finished" and cause.facts.get("class") == "bad_sample":
        return "the provider could not read the model's tool call"
    if cause.facts["end"] == "finished":
        return "the answer was empty" if not cause.facts.get("output.answer") else "the policy refused the answer"
    return ENDS.get(str(cause.facts["end"]), "").replace("`", "")


def word(context: Context, facts: Facts, cause: Cause, deciding_rule: str | None) -> tuple[Fail, bool]:
    """The ending, and whether it is our own verdict rather than the upstream's word."""
    walk = RuleWalk(context.policy.signals, facts)
    rule = walk.next_match() or SignalRule(id="none")
    is_trigger = compile_pattern(rule.avoid) if rule.avoid else lambda _: False
    failure = cause.failure
    causes = (describe(cause), failure.message, f"{facts.get('class')}; {_LEFT_OUT}")
    parts = {
        "cause": next((text for text in causes if text and not is_trigger(text)), _LEFT_OUT),
        "class": str(facts.get("class")),
        "rule": deciding_rule or "none",
        "attempts": counted(context.turn.attempts, "attempt"),
        "wait": show_duration(failure.retry_after) if failure.retry_after else "an unknown time",
    }
    own_type, own_code = (None if is_trigger(name or "") else name for name in (failure.type, failure.code))
    original = cause.payload if facts["end"] == "error" else None  # an HTML page is no error that a host can read
    is_whole_response = (
        not facts["headers.sent"] and failure.status is not None and failure.status == facts.get("http.status")
    )
    fail = Fail(
        status=rule.status or cause.status or _BAD_GATEWAY,
        message=fill(rule.message, **{name: _LEFT_OUT if is_trigger(text) else text for name, text in parts.items()}),
        type=rule.type or own_type,
        code=rule.code or own_code,
        headers=rule.headers,
        retry_after=failure.retry_after,
        relay=original if rule.relay or (rule.keep_body and is_whole_response) else None,
        abort=rule.abort,
        close_text=rule.close_text,
        avoid=rule.avoid,
        fields=_without(is_trigger, failure.fields),
        outer_fields=_without(is_trigger, failure.outer_fields),
    )
    is_ours = not (rule.relay and fail.relay)
    how = _how(fail, facts) if is_ours else "the upstream's own error"
    context.out.append(walk.decision(str(facts["outcome"]), how))
    return fail, is_ours


def as_it_came(cause: Cause) -> Fail:
    failure = cause.failure
    return Fail(
        status=cause.status or _BAD_GATEWAY,
        message=failure.message,
        type=failure.type,
        code=failure.code,
        relay=cause.payload,
        is_verbatim=True,
        fields=failure.fields,
        outer_fields=failure.outer_fields,
    )


def _without(is_trigger: Callable[[str], bool], fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if not is_trigger(jsonio.dumps({name: value}).decode())}


def _how(fail: Fail, facts: Facts) -> str:
    if fail.relay is not None:
        return f"as HTTP {fail.status}, with the upstream's own body"
    if not facts["headers.sent"]:
        return f"as HTTP {fail.status}"
    return "by cutting the connection" if fail.abort else f"as an error event ({fail.code or fail.type or 'plain'})"
