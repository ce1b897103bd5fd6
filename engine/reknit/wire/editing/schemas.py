"""Other spellings of a tool's JSON Schema that take the same arguments."""

from typing import Any

from reknit.basics.json_paths import NAMED_MEMBERS
from reknit.basics.jsonio import Json, as_object, omitting

_DEFINITIONS = ("$defs", "definitions")
_VALUES = ("default", "const", "enum", "examples")  # data, and no schemas
_NEEDED = {"object": "properties", "array": "items"}
_MOST_INLINED = 1000


def spelt_out(schema: Any) -> Any:
    """With what JSON Schema lets one leave out, and some servers demand."""
    return _spelt_out({"type": "object"} | as_object(schema))


def _spelt_out(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return [_spelt_out(each) for each in schema] if isinstance(schema, list) else schema
    full: Json = {}
    for name, value in schema.items():
        if name in NAMED_MEMBERS and isinstance(value, dict):
            full[name] = {key: _spelt_out(each) for key, each in value.items()}
        elif name in _VALUES or value is not None:
            full[name] = value if name in _VALUES else _spelt_out(value)
    needed = _NEEDED.get(str(full.get("type")).lower())
    return full | {needed: {}} if needed and needed not in full else full


def inlined(schema: Any) -> Any:
    """With each reference replaced by what it names. One that refers to itself cannot be, and is left as it is."""
    definitions = {
        f"#/{key}/{name}": each for key in _DEFINITIONS for name, each in as_object(as_object(schema).get(key)).items()
    }
    left = _MOST_INLINED

    def expand(value: Any, inside: frozenset[str]) -> Any:
        nonlocal left
        if not isinstance(value, dict):
            return [expand(each, inside) for each in value] if isinstance(value, list) else value
        if not isinstance(target := value.get("$ref"), str):
            return {name: expand(each, inside) for name, each in value.items()}
        if target in inside or target not in definitions or (left := left - 1) < 0:
            raise LookupError(target)
        return expand(as_object(definitions[target]) | omitting(value, "$ref"), inside | {target})

    try:
        return expand(omitting(schema, *_DEFINITIONS), frozenset()) if definitions else schema
    except (LookupError, RecursionError):
        return schema
