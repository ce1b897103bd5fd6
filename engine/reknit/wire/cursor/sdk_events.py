"""Events of Cursor's SDK, as t3code records them. There, Cursor runs every tool itself."""

from reknit.basics import jsonio
from reknit.basics.jsonio import Json, as_object, as_text
from reknit.core.interface.events import (
    Alive,
    AttemptEvent,
    CallClosed,
    CallSeen,
    CallStage,
    Ended,
    Failure,
    Finishing,
    Piece,
)

_ROWS = ("partial-tool-call", "tool-call-started", "tool-call-completed")


def read_sdk_event(event: Json) -> list[AttemptEvent]:
    if event.get("type") == "interaction.update":
        return _update(as_object(event.get("update")))
    if event.get("type") not in ("run.completed", "runtime_exit"):
        return [Alive()]
    result = as_object(event.get("result")) or event
    if result.get("status") == "finished":
        return [Finishing("stop"), Ended("finished")]
    # The SDK has made its own retries by the time it reports a failure.
    stated = result.get("error") or result.get("result")
    message = as_text(as_object(stated).get("message") or stated) or "the run ended without finishing"
    return [Ended("error", Failure(message, retryable=False))]


def _update(update: Json) -> list[AttemptEvent]:
    kind = update.get("type")
    if kind in ("text-delta", "thinking-delta") and (text := as_text(update.get("text"))):
        return [Piece("text" if kind == "text-delta" else "reasoning", text, size=len(text))]
    if kind not in _ROWS:
        return [Alive()]
    call, call_id = as_object(update.get("toolCall")), as_text(update.get("callId"))
    arguments = jsonio.dumps(call.get("args") or {}).decode()
    stage: CallStage = "row" if kind == "partial-tool-call" else "started"
    seen = CallSeen(call_id, call_id, as_text(call.get("type")), stage, arguments, native=True)
    if kind != "tool-call-completed":
        return [seen]
    status = as_object(call.get("result")).get("status")
    if status in ("cancelled", "aborted"):
        return [seen, CallClosed(call_id, "cancelled")]
    return [seen, CallClosed(call_id, "completed" if status in ("success", None) else "failed")]
