"""A script as a provider of any dialect would perform it."""

from collections.abc import Iterator

from reknit.basics.jsonio import Json
from reknit.core.interface.commands import Fail
from reknit.core.interface.events import Finish, Usage
from reknit.core.state import Tool
from reknit.standin.beats import Beat, End, Respond, Stall, Wait, arguments_of
from reknit.standin.script import Cue, Error
from reknit.wire.dialect import Dialect, Writer
from reknit.wire.framing import Packer

_PING = b": ping\n\n"
_USAGE = Usage(input=12, output=7)
_JSON = {"content-type": "application/json"}


def sse_beats(script: list[Cue], dialect: Dialect, request: Json, attempt: int) -> Iterator[Beat]:
    writer = dialect.writer(request, [], f"standin{attempt}", 1)
    streaming, responded, code = request.get("stream") is True, False, None
    calls: list[Tool] = []
    headers = {name: value for cue in script for name, value in (cue.headers or {}).items()}
    head = Respond(200, ({"content-type": dialect.framing.media_type} if streaming else _JSON) | headers)
    packer, ping = Packer(dialect.framing), _PING if dialect.framing.has_comments else writer.keep_alive_event()
    for cue in script:
        if cue.headers is not None:
            continue
        if cue.wait is not None:
            yield Wait(cue.wait)
            continue
        if cue.error and not responded and (cue.error.status or not streaming):
            yield from _refusal(cue.error, dialect)
            return
        if cue.unreachable:
            yield End("reset", unreachable=cue.unreachable)
            return
        if cue.end == "eof" or cue.close:
            code = cue.close
            break
        if cue.end in ("reset", "stale", "silence") or (cue.end and not streaming):
            yield End("reset", cue.end == "stale") if cue.end in ("reset", "stale") else Stall()
            return
        data = ping if cue.send == "ping" else _perform(cue, writer, calls, attempt)
        if streaming:
            yield from () if responded else [head]
            responded = True
            yield Stall(packer.write(ping)) if cue.end else packer.write(data)
        elif cue.finish:
            yield from (head, _whole(script, dialect.writer(request, [], f"standin{attempt}", 1), calls, cue.finish))
            responded = True
    yield from () if responded else [head]
    if streaming and (closing := packer.close()):
        yield closing
    yield End("eof", code=code)


def _perform(cue: Cue, writer: Writer, calls: list[Tool], attempt: int) -> bytes:
    if cue.text is not None:
        return writer.say("text", cue.text)
    if cue.reasoning is not None:
        return writer.say("reasoning", cue.reasoning)
    if call := cue.call or cue.cut_call:
        number = len(calls) + 1
        tool = Tool(number, "", call.id or f"call_{attempt}_{number}", call.name, "ready", arguments_of(call))
        calls.append(tool)
        return writer.call(tool, whole=cue.call is not None)
    if cue.finish:
        return writer.ending(_stated(cue.finish, calls), _USAGE)
    if cue.error:
        return writer.error(_fail(cue.error))
    if cue.raw is not None:
        return cue.raw.encode()
    return writer.opening() if cue.send == "opening" else _PING


def _whole(script: list[Cue], writer: Writer, calls: list[Tool], finish: Finish) -> bytes:
    thought, text = "".join(cue.reasoning or "" for cue in script), "".join(cue.text or "" for cue in script)
    said = (writer.say("reasoning", thought) if thought else b"") + (writer.say("text", text) if text else b"")
    said += b"".join(map(writer.call, calls))
    return writer.whole(said + writer.ending(_stated(finish, calls), _USAGE), finish)


def _stated(finish: Finish, calls: list[Tool]) -> Finish:
    return "tool_calls" if finish == "stop" and calls else finish


def _refusal(error: Error, dialect: Dialect) -> Iterator[Beat]:
    wait = {"retry-after": f"{error.retry_after / 1000:.12g}"} if error.retry_after is not None else {}
    advice = {"x-should-retry": str(error.retryable).lower()} if error.retryable is not None else {}
    yield Respond(error.status or 500, _JSON | wait | advice | error.headers)
    yield error.body_or(dialect.error_body(_fail(error)))
    yield End("eof")


def _fail(error: Error) -> Fail:
    return Fail(status=error.status or 500, message=error.message, type=error.type or error.code, code=error.code)
