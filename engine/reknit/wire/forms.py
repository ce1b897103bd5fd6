"""Odd forms that an answer takes in more than one dialect."""

from collections.abc import Callable
from dataclasses import dataclass

from reknit.basics import jsonio
from reknit.basics.jsonio import Json
from reknit.core.interface.events import AttemptEvent, Ended, Failure, Finishing
from reknit.core.state import Tool
from reknit.wire.dialect import once_each
from reknit.wire.sse import Event


@dataclass(slots=True)
class Body(Event):
    """An answer that came whole."""

    status: int = 200


def states_error(holder: Json) -> bool:
    """Some servers put a blank `error` in every answer."""
    error = holder.get("error")
    return any(error.values()) if isinstance(error, dict) else bool(error)


def without_answer(request: Json, field: str) -> list[AttemptEvent]:
    """A body with nothing in `field` is whole all the same. Whether it is an answer is for the policy to say."""
    if request.get("stream"):  # no stream can be made of it
        return [Ended("malformed", Failure(f"the response holds no {field}"))]
    return [Finishing("stop")]


def among(calls: list[Tool]) -> Callable[[object, str], bool]:
    """Like `once_each`, but a copy with no arguments does not take the place of the call that has them."""
    blank, full = (once_each([call for call in calls if bool(call.arguments.strip()) == has]) for has in (False, True))
    return lambda call_id, arguments: (full if arguments.strip() else blank)(call_id)


def said_once(arguments: str) -> str | None:
    """The arguments, if they came twice or beside a `{}`. None if they are anything else."""
    rest, said = arguments.strip(), list[tuple[object, str]]()
    while rest:
        try:
            value, end = jsonio.first_value(rest)
        except (ValueError, RecursionError):
            return None
        if value != {} and said and value != said[0][0]:
            return None
        said += [] if value == {} else [(value, rest[:end])]
        rest = rest[end:].lstrip()
    meant = said[0][1] if said else "{}"
    return meant if jsonio.object_in(meant) is not None else None
