"""What the rules are told about an attempt."""

import re
from dataclasses import replace

from reknit.basics import jsonio
from reknit.core.context import Attempt, Context
from reknit.core.interface.events import Ended, Failure
from reknit.core.interface.plan import Evidence
from reknit.core.judging.quotations import Quotations
from reknit.core.sending import mending, route
from reknit.policy.facts import ERROR_BODY_PREFIX, RESPONSE_HEADER_PREFIX, SPENT_PREFIX, Value, as_value, bounded

_WORD = re.compile(r"[\w-]+")


def output_facts(context: Context, attempt: Attempt) -> dict[str, Value]:
    """Those that are known while it runs."""
    usage, turn = attempt.usage, context.turn
    facts = attempt.written.facts(context.settings.watching.window) | {
        "output.delivered": context.gate.delivered,
        "step.duration": context.now - (context.now if turn.step_began is None else turn.step_began),
        "upstream.name": context.upstream_name,
    }
    if usage.input or usage.output:
        facts |= {"usage.input": usage.input, "usage.cached": usage.cache_read}
        facts |= {"usage.output": usage.output, "usage.reasoning": usage.reasoning}
    facts |= {SPENT_PREFIX + name: turn.spent.get(name, 0) for name in context.policy.members_read(SPENT_PREFIX)}
    return {name: value for name, value in facts.items() if value is not None}


def attempt_facts(context: Context, attempt: Attempt, ended: Ended, *, is_whole: bool) -> dict[str, Value]:
    assert context.response is not None
    turn, gate, calls, load = context.turn, context.gate, context.open_calls(), context.load
    failure, is_continuation = ended.failure or Failure(), attempt.mode == "continue"
    message, text, evidence = _read_error(context, ended)
    attempt.evidence = replace(evidence, text=f"{text}\n{evidence.text}")
    output = output_facts(context, attempt)
    words = set(_WORD.findall(str(output.get("output.text", ""))))
    facts: dict[str, Value] = {
        "attempt.number": turn.attempts,
        "attempt.mode": attempt.mode,
        "attempt.method": context.continuation_method if is_continuation else None,
        "end": ended.end,
        "finish": attempt.finish,
        "finish.raw": attempt.raw_finish,
        "ending.passable": is_whole or (ended.payload is not None and not attempt.is_our_request),
        "connection.stale": ended.stale,
        "connection.failure": ended.why_unreachable or None,
        "proxy.stopping": context.is_stopping,
        "http.status": attempt.status,
        "error.status": failure.status,
        "error.type": failure.type,
        "error.code": failure.code,
        "error.reason": failure.reason,
        "error.names": tuple(dict.fromkeys(filter(None, (failure.type, failure.code, failure.reason)))) or None,
        "error.message": message or None,
        "error.text": text or None,
        **evidence.facts,
        "error.repeats": turn.complaints if ended.end == "error" else None,
        "error.retryable": failure.retryable,
        "retry_after": failure.retry_after,
        "headers.sent": context.response.headers_sent,
        "output.produced": attempt.produced,
        "output.answer": attempt.answered or bool(gate.text),
        "output.names_tool": not words.isdisjoint(context.caller.request.tool_names),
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
        "upstream.attempts": turn.attempts_here,
        "route.fallbacks": len(route.further(context)),
        "load.retrying": load.retrying if load else 0,
        "load.retrying_percent": 100 * load.retrying // max(1, load.active) if load else 0,
    }
    for name in context.policy.members_read(RESPONSE_HEADER_PREFIX):
        facts[RESPONSE_HEADER_PREFIX + name] = attempt.headers.get(name)
    for path in context.policy.members_read(ERROR_BODY_PREFIX):
        facts[ERROR_BODY_PREFIX + path] = as_value(jsonio.at_path(ended.document, path))
    return {name: value for name, value in facts.items() if value is not None} | output


def _read_error(context: Context, ended: Ended) -> tuple[str, str, Evidence]:
    """Its message and its whole text, less what they quote of the request, and what it points at."""
    message, request = ended.failure.message if ended.failure else "", context.caller.request
    if ended.end != "error":
        return message, message, Evidence()
    editor, plan, error = request.editor, mending.current_plan(context), ended.document or message
    sent = editor.body(plan) if editor else [each.text for each in request.history]
    quotations = Quotations([sent, "".join(context.gate.text)], error, context.settings.reading)
    message = quotations.taken_from(message)
    text = (ended.document and bounded(quotations.rest_of_error())) or message
    return message, text, editor.examine(plan, error, context.settings, quotations.taken_from) if editor else Evidence()
