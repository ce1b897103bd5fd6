"""One Run: server frames become the core's events, and whatever needs no judgement is answered at once."""

import zlib
from dataclasses import replace

from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from reknit.basics import jsonio
from reknit.core.interface import events as ev
from reknit.core.interface.commands import FollowUp, Open, SendResult
from reknit.core.interface.events import Usage
from reknit.wire.attempt import AttemptCodec, Decoded
from reknit.wire.cursor import agent_pb2 as pb
from reknit.wire.cursor import replies
from reknit.wire.cursor.calls import Calls
from reknit.wire.cursor.errors import connect_failure, end_of_stream
from reknit.wire.cursor.request import RunRequest
from reknit.wire.cursor.sdk_events import read_sdk_event
from reknit.wire.cursor.values import clean, tool_result
from reknit.wire.dialect import Gathered
from reknit.wire.dialects import Parsed
from reknit.wire.effects import SaveBlobs, SendBlob, SendUpstream
from reknit.wire.failures import http_error
from reknit.wire.framing import MAX_FRAME
from reknit.wire.inputs import Frame

COMPRESSED, LAST = 0x01, 0x02
_NOT_TAKEN = ("queued_for_next_turn", "cancelled", "rejected")


class CursorRun(AttemptCodec):
    def __init__(self, parsed: Parsed, command: Open) -> None:
        super().__init__(Gathered())
        self._host_body = parsed.source.body
        self._request = RunRequest(parsed, command)
        self._calls = Calls(parsed, self._request.run_id, command.repeats)
        self._settings = command.settings
        self._no_result = ev.Item("result", ((given := command.plan.placeholder) and given.answer) or "", is_error=True)
        self._history_saved = False
        self._follow_ups = 0

    @property
    def pending_execs(self) -> list[int]:
        return [request.id for request in self._calls.waiting.values()]

    def request_body(self) -> bytes:
        return replies.framed(self._request.message)

    def follow(self, parsed: Parsed) -> None:
        self._calls.follow(parsed)

    def write(self, command: SendResult | FollowUp) -> SendUpstream:
        if isinstance(command, SendResult):
            result = pb.ExecResult(host_tool=tool_result(command.result, self._settings.wording, command.notes))
            return SendUpstream(replies.exec_answer(self._calls.answer(command.key), result), f"result {command.key}")
        self._follow_ups += 1
        message = self._request.user_message(command.items, self._follow_ups)
        inject = pb.Action.Inject(
            injection_id=message.message_id,
            expected_run_id=self._request.run_id,
            user_context=pb.Action.Send(message=message),
        )
        return SendUpstream(replies.framed(pb.ClientMessage(action=pb.Action(inject=inject))), "follow-up")

    def read(self, frame: Frame, now: int) -> list[Decoded]:
        if frame.kind == "sdk":
            return list(read_sdk_event(jsonio.object_in(frame.data) or {}))
        if frame.kind != "connect":
            return [self._http_error(frame.data, now)]
        try:
            payload, message = unpack(frame.data)
            if message is None:
                # Only turn_ended means success, and nothing after it takes that back.
                return [ev.Ended("finished") if self.has_succeeded else end_of_stream(payload)]
            return self._message(message)
        except (DecodeError, ValueError) as error:
            if self.has_succeeded:
                return [ev.Ended("finished")]
            failure = ev.Failure(f"a frame cannot be decoded: {error}")
            return [ev.Activity("unknown_frame", "undecodable"), ev.Ended("malformed", failure)]

    def _http_error(self, body: bytes, now: int) -> ev.Ended:
        ended = http_error(self._settings.reading, self.status, self.headers, body, now, self._host_body)
        error = jsonio.object_in(body) or {}
        if "details" in error and ended.failure:
            stated = connect_failure(error)
            stated.status, stated.retry_after = self.status, stated.retry_after or ended.failure.retry_after
            ended.failure = stated
        # Cursor's own response and fields would mean nothing to the host.
        failure = ended.failure and replace(ended.failure, fields={}, outer_fields={})
        return ev.Ended(ended.end, failure, document=ended.document)

    def _message(self, message: pb.ServerMessage) -> list[Decoded]:
        match message.WhichOneof("message"):
            case "update":
                return self._update(message.update)
            case "exec":
                return self._exec(message.exec)
            case "kv":
                return self._kv(message.kv)
            case "checkpoint":
                # The checkpoint refers to the history that we built, which has only been in memory so far.
                unsaved, self._history_saved = not self._history_saved, True
                saving = [SaveBlobs(self._request.blobs)] if unsaved else []
                return [*saving, ev.Checkpointed(message.checkpoint.hex(), self._calls.maybe_pending())]
            case "query":
                name = message.query.WhichOneof("query") or "unknown"
                return [SendUpstream(replies.query_refusal(message.query, self._reason())), ev.Activity("query", name)]
            case "exec_control":
                return self._control(message.exec_control)
            case "timings":
                return [ev.Alive()]
        return _unknown(message, "message")

    def _update(self, update: pb.Update) -> list[Decoded]:
        match update.WhichOneof("update"):
            case "text" if text := update.text.text:
                return [ev.Piece("text", text, size=len(text))]
            case "thinking" if text := update.thinking.text:
                return [ev.Piece("reasoning", text, size=len(text))]
            case "partial_tool" if seen := self._calls.row(update.partial_tool, "row"):
                return [seen]
            case "tool_started" if seen := self._calls.row(update.tool_started, "started"):
                return [seen]
            case "tool_completed":
                return self._completed(update.tool_completed)
            case "calls_listed":
                self._calls.note_batch_size(update.calls_listed.calls)
                return [ev.BatchSize(update.calls_listed.calls)]
            case "injection" if update.injection.state.WhichOneof("state") in _NOT_TAKEN:
                return [ev.FollowUpRejected()]
            case "turn_ended":
                totals, self.has_succeeded = update.turn_ended, True
                self.gathered.usage = Usage(
                    input=max(totals.input_tokens, totals.cache_read_tokens + totals.cache_write_tokens),
                    output=totals.output_tokens,
                    cache_read=totals.cache_read_tokens,
                    cache_write=totals.cache_write_tokens,
                    reasoning=totals.reasoning_tokens,
                )
                return [ev.Finishing("stop")]
            case None:
                return _unknown(update, "update")
        return [ev.Alive()]

    def _completed(self, row: pb.Update.Row) -> list[Decoded]:
        kind = row.call.WhichOneof("tool")
        key = self._calls.key_of(row.call_id, row.call.call_id, row.call.host.arguments.call_id)
        if key is None and kind != "host":
            return [ev.Activity("tool_started", kind or "native")]
        # Rows are only display: a call that the host is still running stays open, whatever its row says.
        if key is None or key in self._calls.waiting:
            return [ev.Alive()]
        closed = ev.CallClosed(key, "failed" if row.call.host.result.HasField("error") else "completed")
        # One of Cursor's own tools has run, even if all we saw of it before was a partial row.
        return [closed] if kind in (None, "host") else [closed, ev.Activity("tool_started", kind or "native")]

    def _exec(self, request: pb.Exec) -> list[Decoded]:
        kind, calls = request.WhichOneof("exec"), self._calls
        if kind in ("request_context", "mcp_state"):
            return [SendUpstream(replies.context_answer(request, self._request.context)), ev.Activity("exec", kind)]
        if kind != "host_tool":
            refusal = SendUpstream(replies.exec_refusal(request, self._reason()), "refusal")
            return [refusal, ev.Activity("exec", kind or "unknown", answered=True)]
        given = request.host_tool
        if earlier := calls.take_repeat(given):
            result = pb.ExecResult(host_tool=tool_result(earlier.result or self._no_result, self._settings.wording))
            answer, name = replies.exec_answer(request, result), "repeated_call"
        elif calls.name_of(given) not in calls.tool_names:
            answer, name = replies.exec_refusal(request, self._reason()), "unoffered_tool"
        else:
            return [calls.execute(request)]
        row = calls.key_of(given.call_id)
        closed = [ev.CallClosed(row, "completed" if earlier else "failed")] if row else []
        activity = ev.Activity("exec", name, answered=True, from_history=earlier is not None)
        return [SendUpstream(answer, "refusal"), *closed, activity]

    def _kv(self, kv: pb.Kv) -> list[Decoded]:
        match kv.WhichOneof("request"):
            case "set":
                return [SaveBlobs({kv.set.id: kv.set.data}), SendUpstream(replies.blob_stored(kv.id)), ev.Alive()]
            case "get" if (data := self._request.blobs.get(kv.get.id)) is not None:
                return [SendUpstream(replies.blob_found(kv.id, data)), ev.Alive()]
            case "get":
                return [SendBlob(kv.id, kv.get.id), ev.Alive()]
        raise ValueError("it asks something unknown of the blob store")

    def _control(self, control: pb.ServerMessage.Control) -> list[Decoded]:
        waiting = self._calls.waiting
        aborted = [
            key for key, request in waiting.items() if control.HasField("abort") and request.id == control.abort.id
        ]
        for key in aborted:
            del waiting[key]
        return [*(ev.CallClosed(key, "cancelled") for key in aborted), ev.Activity("exec_control", "abort")]

    def _reason(self) -> str:
        return clean(self._settings.cursor.refusal.replace("{tools}", ", ".join(self._calls.tool_names) or "none"))


def unpack(frame: bytes) -> tuple[bytes, pb.ServerMessage | None]:
    """The payload that follows a frame's flag byte, and its message unless it is the last. Raises ValueError."""
    try:
        payload = frame[1:]
        if frame[0] & COMPRESSED:
            inflater = zlib.decompressobj(wbits=zlib.MAX_WBITS | 32)
            payload = inflater.decompress(payload, MAX_FRAME)
            if not inflater.eof:
                raise ValueError(f"it is cut, or inflates to more than {MAX_FRAME >> 20} MB")
        return payload, None if frame[0] & LAST else pb.ServerMessage.FromString(payload)
    except (DecodeError, zlib.error, IndexError) as error:
        raise ValueError(error) from None


def _unknown(message: pb.ServerMessage | pb.Update, label: str) -> list[Decoded]:
    unknown = UnknownFieldSet(message)
    return [ev.Activity("unknown_frame", f"{label} {unknown[0].field_number}") if len(unknown) else ev.Alive()]
