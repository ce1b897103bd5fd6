"""Lets tokens go straight to the host, and has the engine catch up with them in batches.

The evidence is the engine's own conduct. Once it has relayed two events in a row as they came, and they differ only in
their text, more of the same form need not wait for it. The core says how much text may pass, and until when. The engine
later reads a batch as one event that holds all of its text. A recording keeps each token, with its time.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from reknit.basics import jsonio
from reknit.core.interface.events import Piece
from reknit.wire.effects import Effect, HostData
from reknit.wire.engine import Engine
from reknit.wire.inputs import Frame, Input
from reknit.wire.sse import Event

# Half of a surrogate pair is left to the engine, since a batch would join it to the other half.
_PAIR = r"u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}"
_ESCAPE = rf'\\(?:["\\/bfnrt]|u(?![dD][89a-fA-F])[0-9a-fA-F]{{4}}|{_PAIR})'
_VALUE = re.compile(rf'"(?P<text>(?:[^"\\\x00-\x1f]++|{_ESCAPE})*+)"|0|[1-9][0-9]{{,17}}')
_MEMBER = re.compile(rf'"(?P<name>\w+)": ?(?P<value>{_VALUE.pattern})')
_LARGEST = 8192  # bytes of a token's event


@dataclass(slots=True)
class Batch:
    """Tokens that the host has, and the engine has not seen."""

    attempt: int
    is_answer: bool  # and not reasoning
    ending: bytes = b""  # what follows an event on its way to the host
    times: list[int] = field(default_factory=list)
    events: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)  # as JSON spells them, less the quotes

    def steps(self) -> Iterator[tuple[int, Frame, list[Effect]]]:
        """As the engine would have taken them one by one."""
        for now, event, text in zip(self.times, self.events, self.texts, strict=True):
            frame, said = Frame(self.attempt, "sse", event.encode()), jsonio.loads(f'"{text}"')
            answer, reasoning = (said, "") if self.is_answer else ("", said)
            yield now, frame, [HostData(frame.data + self.ending, answer, reasoning)]


@dataclass(frozen=True, slots=True)
class _Form:
    """What the events of one run of tokens have in common."""

    leads: list[str]  # what stands before each value that may vary
    tail: str
    text_at: int  # which of those values is the text

    def text_in(self, event: str) -> re.Match[str] | None:
        """None if the event has another form."""
        at, values = 0, []
        for lead in self.leads:
            if not event.startswith(lead, at) or not (value := _VALUE.match(event, at + len(lead))):
                return None
            values.append(value)
            at = value.end()
        return values[self.text_at] if event[at:] == self.tail else None


class Lane:
    """A driver offers each frame to `take`, and calls `catch_up` before it asks or tells the engine anything."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._form: _Form | None = None  # of the engine's last input, if that was a token which it relayed as it came
        self._batch = Batch(0, is_answer=False)
        self._room = self._until = 0

    def take(self, now: int, frame: Frame) -> bytes | None:
        """What to send to the host, if the frame need not go to the engine."""
        form, batch = self._form, self._batch
        if now >= self._until or form is None or frame.attempt != batch.attempt or len(frame.data) > _LARGEST:
            return None
        try:
            found = form.text_in(event := frame.data.decode())
        except UnicodeDecodeError:
            return None
        if not (text := found and found["text"]) or len(text) > self._room:
            return None
        self._room -= len(text)
        batch.times.append(now)
        batch.events.append(event)
        batch.texts.append(text)
        return frame.data + batch.ending

    def catch_up(self) -> Batch | None:
        """Feeds the engine what has passed, and returns that for the record."""
        batch, form = self._batch, self._form
        if not batch.times:
            self._until = 0  # the driver has no batch to come back for, so it must see the next token
            return None
        last = form.text_in(batch.events[-1]) if form else None
        assert last is not None
        self._batch = Batch(batch.attempt, batch.is_answer, batch.ending)
        whole = "".join([last.string[: last.start("text")], *batch.texts, last.string[last.end("text") :]])
        self._engine.feed(batch.times[-1], Frame(batch.attempt, "sse", whole.encode()))
        self._engine.machine.count_tokens(len(batch.times) - 1)
        return batch

    def follow(self, given: Input | None, effects: list[Effect]) -> None:
        """Sees every other step of the engine. Each closes the lane, unless it shows that the lane may be open."""
        earlier, self._form, self._until, engine = self._form, None, 0, self._engine
        if type(given) is not Frame or engine.unread_fields is None or len(given.data) > _LARGEST:
            return
        match engine.heard, effects:
            case [Piece("text" | "reasoning" as kind, said, Event(raw=given.data))], [HostData(data)] if (
                data.rstrip(b"\r\n") == given.data
            ):
                self._form = _form_of(given.data.decode(errors="replace"), said, engine.unread_fields)
                if self._form and self._form == earlier:
                    self._batch = Batch(given.attempt, kind == "text", data.removeprefix(given.data))
                    self._room, self._until = engine.machine.room_for_text(), engine.machine.wake_at or 0


def _form_of(event: str, said: str, unread: tuple[str, ...]) -> _Form | None:
    """None while it is unclear which member holds the text, as when a token is also the name of the model."""
    members = list(_MEMBER.finditer(event))
    holders = [each["name"] for each in members if each["text"] and jsonio.loads(each["value"]) == said]
    if len(holders) != 1 or holders[0] in unread:
        return None
    varying = [each for each in members if each["name"] in (*holders, *unread)]
    names, ends = [each["name"] for each in varying], [0, *(each.end() for each in varying)]
    leads = [event[end : each.start("value")] for end, each in zip(ends, varying, strict=False)]
    return _Form(leads, event[ends[-1] :], names.index(holders[0])) if names.count(holders[0]) == 1 else None
