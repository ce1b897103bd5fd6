"""Edits of whatever a path leads to, in the body or among the headers."""

from collections.abc import Iterator
from typing import Any

from reknit.basics import jsonio
from reknit.basics.json_paths import ABSENT, Place, find
from reknit.basics.jsonio import Json, as_object, omitting
from reknit.policy.edits import Edit, is_test
from reknit.policy.facts import FIELD_PREFIX, HEADER_PREFIX, as_value
from reknit.policy.match import compile_condition
from reknit.policy.settings import Wording, fill
from reknit.wire.dialect import Dialect

_ANY_VALUE = f"{FIELD_PREFIX}value"


def field_changes(dialect: Dialect, body: Json, edit: Edit, wording: Wording) -> Iterator[tuple[Place, Any]]:
    for path, value in edit.paths.items():
        for place, old in () if path.startswith(HEADER_PREFIX) else find(body, path):
            if edit.fill:
                yield from [(place, value)] if old is ABSENT or old is None else ()
            elif edit.set and is_meant(edit, old):
                yield place, value
            elif old is ABSENT or not is_meant(edit, old):
                continue
            elif edit.flatten:
                yield place, _flattened(dialect, place, old, wording)
            else:
                yield place, ABSENT
                yield from [((*place[:-1], *str(value).split(".")), old)] if edit.rename else ()


def edit_headers(headers: dict[str, str], edit: Edit) -> None:
    """A header that holds a list loses only the members that the edit is for."""
    for path, value in edit.paths.items():
        if not path.startswith(HEADER_PREFIX):
            continue
        old = headers.get(name := path.removeprefix(HEADER_PREFIX).lower())
        if edit.set or (edit.fill and old is None):
            headers |= {name: as_value(value) or ""} if edit.fill or is_meant(edit, old) else {}
        elif old is not None and (edit.remove or edit.rename):
            kept = [each for each in old.split(",") if not is_meant(edit, each.strip())]
            del headers[name]
            headers |= {name: ",".join(kept).strip()} if kept else {}
            headers |= {str(value).lower(): old} if edit.rename else {}


def is_meant(edit: Edit, old: Any) -> bool:
    def matches(wanted: Any) -> bool:
        if is_test(wanted):
            value = {_ANY_VALUE: None if old is ABSENT else as_value(old)}
            return compile_condition({_ANY_VALUE: wanted}).failing_clause(value) is None
        return bool(wanted == old and isinstance(wanted, bool) == isinstance(old, bool))

    return edit.was is None or any(map(matches, edit.was))


def _flattened(dialect: Dialect, place: Place, value: Any, wording: Wording) -> Any:
    """A list that holds more than text is left as it is."""
    shapes = dialect.shapes
    if isinstance(value, list | dict) and isinstance(place[-1], str):
        parts = value if isinstance(value, list) else [value]
        texts = [each if isinstance(each, str) else as_object(each).get("text") for each in parts]
        return "\n".join(map(str, texts)) if all(isinstance(each, str) for each in texts) else value
    if not isinstance(value, dict) or not isinstance(place[-1], int):
        return value
    rest = omitting(value, "type")
    said = _flattened(dialect, (*place, ""), rest.pop(shapes.content_field, rest.pop("text", [])), wording)
    lines = [jsonio.dumps(rest).decode()] if rest else []
    lines += [said if isinstance(said, str) else jsonio.dumps(said).decode()] if said else []
    text = fill(wording.unknown_part, type=str(value.get("type")), text="\n".join(lines))
    return (
        shapes.message("user", text)
        if len(place) == 2 and place[0] == dialect.history_field
        else shapes.text_part(text)
    )
