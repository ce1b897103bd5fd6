"""Works out, from a recording, the script that each of its attempts followed."""

import zlib

from reknit.basics.jsonio import Json
from reknit.core.interface.events import CallSeen, Ended, Failing, Failure, Finishing, Piece
from reknit.wire.attempt import read_frame
from reknit.wire.cursor.errors import REASONS, end_of_stream
from reknit.wire.cursor.run import unpack
from reknit.wire.dialect import Reader
from reknit.wire.inputs import Closed, Frame, Head, UpstreamInput, Wrote

_SHORTEST_WAIT = 50
_SHORTEST_PAUSE_IN_TEXT = 1000


class ScriptWriter:
    def __init__(self, reader: Reader, headers_read: set[str], started: int, *, verbatim: bool) -> None:
        self.cues: list[Json | str] = []
        self.is_over = False
        self._verbatim = verbatim
        self._reader = reader
        self._headers_read = headers_read
        self._head = Head(0, 200)
        self._calls: dict[str, Json] = {}
        self._finish: str | None = None
        self._last = self._now = started

    def take(self, now: int, given: UpstreamInput) -> None:
        self._now = now
        match given:
            case Head(_, status, headers):
                self._head = given
                notable = self._headers_read - {"content-type", "date"}
                if status < 300 and (read := {name: value for name, value in headers.items() if name in notable}):
                    self.cues.append({"headers": read})
            case Wrote():
                self._last = now
                self._add("results")
            case Closed(_, "lost"):
                self.end("silence")
            case Closed(stale=True):
                self.end("stale")
            case Closed(_, "unreachable", why=why):
                self.end({"unreachable": why or "other"})
            case Closed(_, how):
                self.end("eof" if how == "eof" else "reset")
            case Frame(_, "body", data) if self._head.status >= 300 or data.lstrip().startswith(b"<"):
                headers = {name: value for name, value in self._head.headers.items() if name in self._headers_read}
                self.end(
                    {"error": {"status": self._head.status, "headers": headers, "body": data.decode(errors="replace")}}
                )
            case Frame(_, "connect", data):
                self._connect(data)
            case Frame(_, "sse", data) if self._verbatim:
                self._add({"raw": data.decode(errors="replace") + "\n\n"})
            case Frame():
                self._frame(given)

    def end(self, last: Json | str) -> None:
        if not self.is_over:
            if self._finish and not (isinstance(last, dict) and "error" in last):
                last = "finish" if self._finish not in ("limit", "filter") else {"finish": self._finish}
            self._add(last)
            self.is_over = True

    def _frame(self, frame: Frame) -> None:
        for event in read_frame(self._reader, frame, self._head.status, self._head.headers, self._now):
            match event:
                case Piece("text" | "reasoning" as kind, text) if text:
                    self._say(kind, text)
                case Piece("call", text, key=key) if "cut_call" in self._calls.get(key, {}):
                    self._calls[key]["cut_call"]["arguments"] += text
                case Piece():
                    self._ping()
                case CallSeen(key, call_id, name, stage, arguments):
                    if key not in self._calls:
                        self._add(self._calls.setdefault(key, {}))
                    self._calls[key].clear()
                    self._calls[key]["call" if stage == "ready" else "cut_call"] = {
                        "id": call_id,
                        "name": name,
                        "arguments": arguments,
                    }
                case Finishing(finish):
                    self._finish = finish
                case Ended("error", Failure() as failure) | Failing(Ended("error", Failure() as failure)):
                    self.end(_error(failure))
                case Ended("finished"):
                    self.end("eof")
                case Ended():
                    self.end({"raw": frame.data.decode(errors="replace") + "\n\n"})

    def _connect(self, data: bytes) -> None:
        try:
            payload, message = unpack(data)
        except ValueError:
            self.end({"raw": "ff"})
            return
        if message is None:
            failure = end_of_stream(payload).failure
            self.end(_error(failure) if failure else "eof")
            return
        update = message.update.WhichOneof("update")
        if update in ("text", "thinking"):
            self._say("text" if update == "text" else "reasoning", getattr(message.update, update).text)
        elif update == "turn_ended":
            self._finish = "stop"
        elif message.HasField("checkpoint"):
            self._add({"checkpoint": f"{zlib.crc32(message.checkpoint):08x}"})
        elif update in ("heartbeat", "token_count") or message.HasField("kv"):
            self._ping()
        else:
            self._add({"raw": payload.hex()})

    def _say(self, kind: str, text: str) -> None:
        previous = self.cues[-1] if self.cues else ""
        if isinstance(previous, dict) and kind in previous and self._now - self._last < _SHORTEST_PAUSE_IN_TEXT:
            previous[kind] += text
            self._last = self._now
        else:
            self._add({kind: text})

    def _ping(self) -> None:
        if self._now - self._last >= _SHORTEST_PAUSE_IN_TEXT:
            self._add("ping")

    def _add(self, cue: Json | str) -> None:
        if self._now - self._last >= _SHORTEST_WAIT and cue not in ("silence", "pings"):
            self.cues.append({"wait": f"{self._now - self._last}ms"})
        self.cues.append(cue)
        self._last = self._now


def _error(failure: Failure) -> Json:
    numbers = {name: number for number, name in REASONS.items()}
    fields = {
        "type": failure.type,
        "code": failure.code,
        "message": failure.message,
        "reason": numbers.get(failure.reason or ""),
        "retryable": failure.retryable,
        "retry_after": failure.retry_after and f"{failure.retry_after}ms",
    }
    return {"error": {key: value for key, value in fields.items() if value is not None}}
