"""A recording's attempts, worked back into what the upstream put on the wire.

They do not go by way of a script, which is for people to edit and keeps neither the bytes nor the short gaps.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from reknit.basics import jsonio
from reknit.core.interface.events import Ended, Finishing, HostLeft, Order, Piece, Stopping
from reknit.standin.beats import AwaitWrites, Beat, End, Respond, Stall, Wait
from reknit.standin.cursor_beats import cursor_beats
from reknit.standin.script import Cue, Error
from reknit.standin.upstream import upstream_dialect
from reknit.transcript.records import Asked, HungUp, Noted, Opened, Recording
from reknit.wire.cursor.run import LAST
from reknit.wire.cursor.sdk_events import read_sdk_event
from reknit.wire.dialect import Dialect
from reknit.wire.framing import SSE, Packer, envelope
from reknit.wire.headers import passable
from reknit.wire.inputs import Closed, Frame, Head, Pulse, UpstreamInput, Wrote

_CONTENT_TYPES = {"body": "application/json", "connect": "application/connect+proto"}
_HEADER = re.compile(r"[a-z0-9_.-]+:([!-~]([ -~]*[!-~])?)?")
_BODILESS = (204, 304)
_NOTABLE_GAP = 100  # milliseconds


@dataclass
class RecordedAttempt:
    dialect: Dialect | None  # None for a Run, which is the same whatever the host speaks
    opened_at: int
    inputs: list[tuple[int, UpstreamInput]] = field(default_factory=list)
    hung_up: bool = False
    left_waiting: bool = False  # by a deadline, the host, a person or a shutdown, so its own end was never seen

    def beats(self) -> Iterator[Beat]:
        frames = [given for _, given in self.inputs if isinstance(given, Frame)]
        kind = frames[0].kind if frames else "sse" if self.dialect else "connect"
        if kind == "sdk":
            yield from cursor_beats(list(self._sdk_cues()), 1)
            return
        last, status = self.opened_at, 0
        packer = Packer(self.dialect.framing if self.dialect and kind == "sse" else SSE)
        for time, given in self.inputs:
            if isinstance(given, Wrote):
                yield AwaitWrites(1)
                last = time  # that wait was the client's
                continue
            if isinstance(given, Pulse) and (kind != "sse" or not status or time - last < _NOTABLE_GAP):
                continue
            if time > last:
                yield Wait(time - last)
                last = time
            if isinstance(given, Closed):
                yield from filter(None, [packer.close() if status and given.how == "eof" else b""])
                yield End("eof" if status and given.how in ("eof", "malformed", "oversize") else "reset")
                return
            if isinstance(given, Head) and not status:
                status = given.status if 200 <= given.status < 600 else 502
                yield Respond(status, _headers(given, kind, self.dialect))
            elif isinstance(given, Frame | Pulse) and status and status not in _BODILESS:
                yield packer.write(_on_the_wire(given))
        is_over = self.dialect or (frames and (kind == "body" or frames[-1].data[:1] >= bytes([LAST])))
        if status and is_over and self.hung_up and not self.left_waiting:
            yield from filter(None, [packer.close()])
            yield End("eof")
        else:
            yield Stall()

    def _sdk_cues(self) -> Iterator[Cue]:
        """The SDK's events are not the wire's. Its own tools have no counterpart, and are left out."""
        last = self.opened_at
        for time, given in self.inputs:
            if time > last:
                yield Cue.model_construct(wait=time - last)
                last = time
            for event in read_sdk_event(jsonio.object_in(given.data) or {}) if isinstance(given, Frame) else ():
                if isinstance(event, Piece):
                    yield Cue(text=event.text) if event.kind == "text" else Cue(reasoning=event.text)
                elif isinstance(event, Finishing):
                    yield Cue(finish="stop")
                elif isinstance(event, Ended):
                    failure = event.failure
                    yield Cue(error=Error(message=failure.message, retryable=False)) if failure else Cue(end="eof")
        yield Cue(end="silence")


def recorded_attempts(recording: Recording) -> list[RecordedAttempt]:
    attempts: list[RecordedAttempt] = []
    dialect, number = None, None
    for time, entry in recording.records():
        if isinstance(entry, Asked):
            dialect = upstream_dialect(entry.request)
        elif isinstance(entry, Opened):
            number = entry.attempt
            attempts.append(RecordedAttempt(dialect, time))
        elif not attempts:
            continue
        elif isinstance(entry, UpstreamInput) and entry.attempt == number:
            attempts[-1].inputs.append((time, entry))
        elif isinstance(entry, HungUp):
            attempts[-1].hung_up = True
        elif isinstance(entry, HostLeft | Stopping | Order):
            attempts[-1].left_waiting |= not attempts[-1].hung_up
        elif isinstance(entry, Noted) and str(entry.fields.get("end")).endswith("_timeout"):
            attempts[-1].left_waiting = True
    return attempts


def _headers(head: Head, kind: str, dialect: Dialect | None) -> dict[str, str]:
    recorded = {name.lower(): value for name, value in head.headers.items()}
    recorded = {name: value for name, value in recorded.items() if _HEADER.fullmatch(f"{name}:{value}")}
    usual = dialect.framing.media_type if dialect and kind == "sse" else _CONTENT_TYPES.get(kind, "text/plain")
    return passable(recorded) | {"content-type": recorded.get("content-type") or usual}


def _on_the_wire(given: Frame | Pulse) -> bytes:
    if isinstance(given, Pulse):
        return b"\n"  # a sign of life that completes no event, as the recorded bytes were
    if given.kind == "connect" and given.data:
        return envelope(given.data[1:], given.data[0])
    return given.data + b"\n\n" if given.kind == "sse" else given.data
