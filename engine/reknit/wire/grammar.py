"""Holds an answer to its API's grammar, before it is read.

Each dialect states its grammar once: the fields that clients rely on, as shapes, and the order of events, as a small
machine. What follows it passes as the same object, and so as the same bytes. Only form is ever supplied: no text, no
name or argument of a call, and no sign that an answer is whole.
"""

from dataclasses import dataclass
from typing import Any

from reknit.basics import jsonio
from reknit.basics.jsonio import Json
from reknit.wire.sse import Event


@dataclass(frozen=True, slots=True)
class IfGiven:
    """In a shape, a field that may be absent or null."""

    shape: Any


@dataclass(frozen=True, slots=True)
class Occasion:
    token: str = ""  # this and the model are for the fields that an answer lacks
    model: str = ""
    is_strict: bool = False  # the host also rejects those habits of servers that agents put up with


class Grammar:
    """Follows one attempt. This one accepts everything."""

    def __init__(self, occasion: Occasion) -> None:
        self.upstream_id = ""  # of the answer, if the host is shown another
        self.occasion = occasion
        self._ids = 0

    def events(self, event: Event) -> list[Event]:
        """Those that stand for this one in a well-formed stream."""
        return [event]

    def body(self, body: Json) -> Json:
        return body

    def new_id(self, prefix: str) -> str:
        self._ids += 1
        return f"{prefix}_{self.occasion.token}{self._ids}" if self.occasion.token else ""


def fitted(value: Any, shape: Any) -> Any:
    """The value itself if it has the shape, which gives each field's type by the value that stands in for none."""
    if isinstance(shape, IfGiven):
        return value if value is None else fitted(value, shape.shape)
    if isinstance(shape, dict):
        given = (jsonio.object_in(value) if value.strip() else {}) if isinstance(value, str) else value
        if not isinstance(given := {} if value is None else given, dict):
            return value
        return updated(given, {name: fitted(given.get(name), each) for name, each in shape.items()})
    if value is None or (value == "" and shape != ""):
        return shape
    if isinstance(shape, str) and not isinstance(value, str):
        return jsonio.dumps(value).decode()
    if isinstance(shape, int) and isinstance(value, str) and value.isdecimal() and len(value) < 20:
        return int(value)
    return [value] if isinstance(shape, list) and isinstance(value, dict) else value


def updated(holder: Json, fields: Json) -> Json:
    """The holder itself if it has these values already."""
    for name, value in fields.items():
        if (given := holder.get(name)) is not value and given != value:
            return holder | {name: value for name, value in fields.items() if value is not None or name in holder}
    return holder


def restated(event: Event, data: Json) -> Event:
    return event if data is event.json else Event(data, name=event.name)


def typed(kind: str, /, **fields: object) -> Event:
    return Event({"type": kind, **fields}, name=kind)


def add_late(held: Event, head: Json, later: Json, *names: str) -> None:
    """A call's first event waits until the answer ends, so it can still be given what came too late for it."""
    if late := {name: later[name] for name in names if later.get(name) and later[name] != head.get(name)}:
        head.update(late)
        held.raw = b""
