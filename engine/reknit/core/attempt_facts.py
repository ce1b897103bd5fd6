"""What the rules are told about an attempt that has ended."""

from reknit import jsonio
from reknit.core.context import Attempt, Context
from reknit.core.events import Ended, Failure
from reknit.policy.facts import ERROR_BODY_PREFIX, RESPONSE_HEADER_PREFIX, Value, as_value


def attempt_facts(context: Context, attempt: Attempt, ended: Ended, *, is_whole: bool) -> dict[str, Value]:
    assert context.response is not None
    turn, gate, calls, load = context.turn, context.gate, context.open_calls(), context.load
    failure, is_continuation = ended.failure or Failure(), attempt.mode == "continue"
    facts: dict[str, Value] = {
        "attempt.number": turn.attempts,
        "attempt.mode": attempt.mode,
        "attempt.method": context.continuation_method if is_continuation else None,
        "end": ended.end,
        "finish": attempt.finish,
        "finish.raw": attempt.raw_finish,
        "ending.passable": is_whole or (ended.payload is not None and not is_continuation),
        "connection.stale": ended.stale,
        "proxy.stopping": context.is_stopping,
        "http.status": attempt.status,
        "error.status": failure.status,
        "error.type": failure.type,
        "error.code": failure.code,
        "error.reason": failure.reason,
        "error.names": tuple(dict.fromkeys(filter(None, (failure.type, failure.code, failure.reason)))) or None,
        "error.message": failure.message or None,
        "error.retryable": failure.retryable,
        "retry_after": failure.retry_after,
        "headers.sent": context.response.headers_sent,
        "output.delivered": gate.delivered,
        "output.produced": attempt.produced,
        "output.answer": attempt.answered or bool(gate.text),
        "output.plain": gate.last_output == "text" and gate.continuable,
        "output.tokens_left": context.tokens_left,
        "tools.open": len(calls),
        "tools.started": sum(call.stage != "row" for call in calls),
        "tools.cut": sum(call.stage == "started" for call in calls),
        "tools.released": attempt.released,
        "tools.unanswered": len(context.unanswered_calls()),
        "tools.stopped": turn.stopped,
        "barriers": tuple(turn.barriers) or None,
        "checkpoint.eligible": turn.checkpoint is not None,
        "checkpoint.behind": gate.output_since_checkpoint,
        "checkpoint.seen": bool(context.state.checkpoint or turn.checkpoint or attempt.checkpointed),
        "upload.ambiguous": attempt.unwritten > ended.unsent,
        "resumes.fruitless": turn.fruitless,
        "stall.duration": turn.stalled,
        "route.fallbacks": max(0, context.caller.request.fallbacks - turn.target),
        "load.retrying": load.retrying if load else 0,
        "load.retrying_percent": 100 * load.retrying // max(1, load.active) if load else 0,
    }
    for name in context.policy.members_read(RESPONSE_HEADER_PREFIX):
        facts[RESPONSE_HEADER_PREFIX + name] = attempt.headers.get(name)
    for path in context.policy.members_read(ERROR_BODY_PREFIX):
        facts[ERROR_BODY_PREFIX + path] = as_value(jsonio.at_path(ended.document, path))
    return {name: value for name, value in facts.items() if value is not None}
