"""Every wait, worked out from the state. No timer is stored, so none can be left behind."""

from reknit.core.context import Attempt, Context


def deadlines(context: Context) -> dict[str, int]:
    """When each wait runs out. Those that end the attempt are named for the `end` they give it."""
    response, attempt = context.response, context.attempt
    timeouts, hold = context.settings.timeouts, context.settings.hold
    if response is None:
        if attempt is None:
            return {}
        return {
            "lost": attempt.held_since + timeouts.held_run,
            "transport_timeout": attempt.last_pulse + timeouts.transport,
        }
    if response.blocked_since is not None:
        return {"host_read": response.blocked_since + timeouts.host_read}
    due = _attempt_deadlines(context, attempt) if attempt else {"backoff": context.turn.not_before}
    if attempt and not attempt.is_lingering and (deadline := context.step_deadline) is not None:
        due["step_timeout"] = deadline
    if context.caller.request.stream:
        sent = response.headers_sent
        due["keep_alive"] = response.last_write + hold.keep_alive if sent else response.opened_at + hold.headers
    return due


def _attempt_deadlines(context: Context, attempt: Attempt) -> dict[str, int]:
    timeouts = context.settings.timeouts
    due = {"progress_timeout": attempt.last_progress + timeouts.progress}
    if not context.upstream_streams:
        return due  # silent until it is done
    if attempt.status is None:
        return {"headers_timeout": attempt.started_at + timeouts.headers}
    if attempt.is_lingering:
        due["finished"] = attempt.finished_at + timeouts.linger
    if context.upstream.waits_for_results:
        due["transport_timeout"] = attempt.last_pulse + timeouts.transport
        if context.turn.tools.open_stages == {"ready"} and not attempt.finish:
            # The upstream is waiting for us, so its silence means nothing.
            return {"batch": attempt.last_call_at + context.settings.hold.batch}
        if context.turn.tools.has_unanswered:
            due["tool_timeout"] = min(attempt.last_progress + timeouts.tool_wait, due.pop("progress_timeout"))
            return due
    due["idle_timeout"] = attempt.last_byte + timeouts.read_idle
    return due
