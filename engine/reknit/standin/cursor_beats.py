"""A script as Cursor's agent service would perform it."""

import base64
from collections.abc import Iterator

from reknit.basics import jsonio
from reknit.basics.jsonio import Json
from reknit.standin.beats import AwaitWrites, Beat, End, Respond, Stall, StopReading, Wait, arguments_of
from reknit.standin.script import Call, Cue, Error
from reknit.wire.cursor import agent_pb2 as pb
from reknit.wire.cursor.replies import framed
from reknit.wire.cursor.request import PROVIDER
from reknit.wire.cursor.run import LAST
from reknit.wire.cursor.values import tool_arguments
from reknit.wire.framing import envelope

_UNKNOWN_FRAME = b"\x9a\x06\x00"  # field 99, empty
_MARK = b"\x92\x01"  # field 18 of a checkpoint, which tells one from another


def update(content: pb.Update) -> bytes:
    return framed(pb.ServerMessage(update=content))


def cursor_beats(script: list[Cue], attempt: int) -> Iterator[Beat]:
    if why := next((cue.unreachable for cue in script if cue.unreachable), None):
        yield from (Wait(cue.wait) for cue in script if cue.wait is not None)
        yield End("reset", unreachable=why)
        return
    refusal = next((cue.error for cue in script[:1] if cue.error and cue.error.status), None)
    if refusal:
        body = refusal.body_or(_error(refusal))
        yield from (Respond(refusal.status or 500, refusal.headers), body, End("eof"))
        return
    yield Respond(200, {"content-type": "application/connect+proto"})
    heartbeat, last, execs = update(pb.Update(heartbeat=b"")), dict[str, Json](), 0
    for cue in script:
        execs += cue.call is not None or cue.send == "native_exec"
        if cue.error or cue.end == "eof" or cue.close:
            last = {"error": _error(cue.error)} if cue.error else {}
            break
        if cue.end:
            yield End("reset") if cue.end in ("reset", "stale") else Stall(heartbeat if cue.end == "pings" else b"")
            return
        if cue.wait is not None:
            yield Wait(cue.wait)
        elif cue.send == "stop_reading":
            yield StopReading()
        elif cue.results is not None:
            yield AwaitWrites(cue.results)
        else:
            yield _perform(cue, attempt, execs) or heartbeat
    yield from (envelope(jsonio.dumps(last), LAST), End("eof"))


def _perform(cue: Cue, attempt: int, execs: int) -> bytes | None:
    if cue.text is not None:
        return update(pb.Update(text=pb.Text(text=cue.text)))
    if cue.reasoning is not None:
        return update(pb.Update(thinking=pb.Text(text=cue.reasoning)))
    if call := cue.call or cue.cut_call or cue.row:
        return _call(cue, call, call.id or f"call_{attempt}_{execs + (cue.call is None)}", execs)
    if cue.finish:
        return update(pb.Update(turn_ended=pb.Update.TurnEnded(input_tokens=12, output_tokens=7)))
    if cue.checkpoint is not None:
        mark = cue.checkpoint.encode()[:127]
        return framed(pb.ServerMessage(checkpoint=_MARK + bytes([len(mark)]) + mark))
    if cue.batch is not None:
        return update(pb.Update(calls_listed=pb.Update.CallCount(calls=cue.batch)))
    if cue.raw is not None:
        try:
            return envelope(bytes.fromhex(cue.raw))
        except ValueError:
            return cue.raw.encode()
    rejection = pb.Update.Injection(state=pb.Update.Injection.State(rejected=b""))
    return {
        "unknown_frame": envelope(_UNKNOWN_FRAME),
        "native_exec": framed(pb.ServerMessage(exec=pb.Exec(id=execs, shell=pb.Exec.Command(command="ls")))),
        "query": framed(pb.ServerMessage(query=pb.Query(id=1, web_search=b""))),
        "rejection": update(pb.Update(injection=rejection)),
    }.get(cue.send or "")


def _call(cue: Cue, call: Call, call_id: str, exec_number: int) -> bytes:
    arguments = tool_arguments(call_id, call.name, PROVIDER, arguments_of(call) if cue.call else "")
    shown = pb.ToolCall(host=pb.ToolCall.Host(arguments=arguments))
    if cue.row:
        return update(
            pb.Update(
                partial_tool=pb.Update.PartialRow(call_id=call_id, call=shown, arguments_delta=arguments_of(call))
            )
        )
    started = update(pb.Update(tool_started=pb.Update.Row(call_id=call_id, call=shown)))
    request = pb.Exec(id=exec_number, exec_id=f"exec-{call_id}", host_tool=arguments)
    return started + framed(pb.ServerMessage(exec=request)) if cue.call else started


def _error(error: Error) -> Json:
    details: dict[str, pb.ErrorDetails | pb.RetryInfo] = {}
    if error.reason is not None or error.retryable is not None:
        stated = pb.ErrorDetails.Details(is_retryable=error.retryable)
        details["aiserver.v1.ErrorDetails"] = pb.ErrorDetails(error=error.reason, details=stated)
    if error.retry_after is not None:
        seconds, milliseconds = divmod(error.retry_after, 1000)
        details["google.rpc.RetryInfo"] = pb.RetryInfo(
            delay=pb.RetryInfo.Delay(seconds=seconds, nanos=milliseconds * 10**6)
        )
    listed = [
        {"type": kind, "value": base64.b64encode(each.SerializeToString()).decode().rstrip("=")}
        for kind, each in details.items()
    ]
    return {"code": error.code or "unavailable", "message": error.message or "Error", "details": listed}
