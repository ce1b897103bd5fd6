"""What an edit loses: nothing, a setting of the host's, or something that only the user may give up."""

from collections.abc import Iterator
from typing import Any

from reknit.basics import jsonio
from reknit.basics.json_paths import ABSENT, NAMED_MEMBERS, Place, find, path_to, walk
from reknit.basics.jsonio import Json
from reknit.policy.edits import LOSSES, Edit, Loss
from reknit.policy.match import compile_pattern
from reknit.policy.settings import Mending
from reknit.wire.dialect import Dialect
from reknit.wire.editing.fields import is_meant
from reknit.wire.editing.pointing import HEADERS

_SAID = ("system", "user", "assistant", "result")
_LONGEST_SHOWN = 200


def loss_of(dialect: Dialect, edit: Edit, before: Json, after: Json, mending: Mending, complaint: str) -> Loss:
    """The worst of what the edit states, what the policy says of its fields, and what is gone afterwards."""
    if not _keeps_conversation(dialect, edit, before, after) or not _keeps_tools(dialect, edit, before, after):
        return "anything"
    if _only_moves_schemas(dialect, edit, before, after):
        return "nothing"
    is_successor = bool(edit.rename) and all(str(name) in complaint for name in edit.paths.values())
    fields = (
        _loss_of_field(edit, field, mending, is_successor=is_successor) for field in _fields(dialect, edit, before)
    )
    return max((edit.loses, *fields), key=LOSSES.index)


def _keeps_conversation(dialect: Dialect, edit: Edit, before: Json, after: Json) -> bool:
    old, new = dialect.items_in(before), dialect.items_in(after)
    left, at = "\n".join(item.text for item in new if item.kind in _SAID), 0
    if edit.mend != "broken_unicode" and not edit.mends_a_round:  # those reword or reorder, by design
        for line in (line for item in old if item.kind in _SAID for line in item.text.split("\n") if line.strip()):
            if (at := left.find(line, at)) < 0:
                return False
    calls, media = (
        [sum(item.kind == "call" for item in items) for items in (old, new)],
        [[address for item in items for address in item.media if _is_attached(address)] for items in (old, new)],
    )
    return calls[0] == calls[1] and (edit.kind in ("image", "file") or media[0] == media[1])


def _is_attached(address: str) -> bool:
    """A part with no address comes as JSON. One that only names a tool says as much when it is made text."""
    return not address.startswith("{") or jsonio.as_object(jsonio.object_in(address)).get("type") != "tool_reference"


def _keeps_tools(dialect: Dialect, edit: Edit, before: Json, after: Json) -> bool:
    """Each has its description and its arguments, and its name unless that is mapped back in the answer."""

    def outline(body: Json) -> list[tuple[str, str, set[tuple[str, bool]]]]:
        tools = dialect.tools(body)
        return [(it.name * (edit.rename != "tool_name"), it.description, set(_arguments(it.schema))) for it in tools]

    return outline(before) == outline(after)


def _only_moves_schemas(dialect: Dialect, edit: Edit, before: Json, after: Json) -> bool:
    """Each is whole, in another field that the API reads it from."""
    moved = {place for path in edit.paths if edit.rename for place, old in find(before, path) if old is not ABSENT}
    is_of_schemas = bool(moved) and moved <= dialect.shapes.places(before, "schema").keys()
    return is_of_schemas and list(dialect.tools(before)) == list(dialect.tools(after))


def _arguments(schema: Any) -> Iterator[tuple[str, bool]]:
    """Each name, and whether it must be given."""
    for inner in (each for _, each in walk(schema) if isinstance(each, dict)):
        required = listed if isinstance(listed := inner.get("required"), list) else []
        yield from ((name, name in required) for name in jsonio.as_object(inner.get(NAMED_MEMBERS[0])))


def _fields(dialect: Dialect, edit: Edit, sent: Json) -> set[str]:
    """`PATH=VALUE` for each field that the edit takes out or overwrites, and for the members of a setting."""
    found = set[str]()
    for path in () if edit.fill else edit.paths:
        for place, old in find(sent, path):
            if place[0] == HEADERS and old is not ABSENT:
                members = (each.strip() for each in old.split(","))
                found |= {f"{path}={each}" for each in members if is_meant(edit, each) or is_meant(edit, old)}
            elif (
                is_meant(edit, old)
                and (edit.set or old is not ABSENT)
                and not (edit.flatten and isinstance(old, list | str))
            ):
                is_setting = place[0] not in (dialect.history_field, dialect.system_field, "tools")
                rows = _members(place, old) if is_setting else [(place, old)]
                shown = {f"{path_to(sent, at, ('role', 'type'))}={_shown(value)}" for at, value in rows}
                found |= (
                    shown if edit.was and old else shown | {f"{path_to(sent, place, ('role', 'type'))}={_shown(old)}"}
                )
    return found


def _members(place: Place, value: Any) -> Iterator[tuple[Place, Any]]:
    if isinstance(value, dict) and value:
        for name, member in value.items():
            yield from _members((*place, name), member)
    else:
        yield place, value


def _shown(value: Any) -> str:
    if isinstance(value, dict | list) and value:
        return "…"
    return (
        "" if value is ABSENT else (value if isinstance(value, str) else jsonio.dumps(value).decode())[:_LONGEST_SHOWN]
    )


def _loss_of_field(edit: Edit, field: str, mending: Mending, *, is_successor: bool) -> Loss:
    def is_among(patterns: dict[str, str]) -> bool:
        return any(compile_pattern(pattern)(field) for pattern in patterns.values())

    # The thread makes the edit again, so a value is only known to be harmless if the edit is for that value alone.
    if edit.remove and edit.was and is_among(mending.defaults):
        return "nothing"
    if is_among(mending.protected):
        return "anything"
    if is_successor:
        return "nothing"
    if is_among(mending.settings):
        return "settings"
    return "nothing" if is_among(mending.bookkeeping) else "anything" if field.startswith(f"{HEADERS}.") else "settings"
