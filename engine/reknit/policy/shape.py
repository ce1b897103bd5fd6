"""Checks a tree against a pydantic model, and words each complaint for the file's author."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from reknit.policy.diagnostics import Diagnostic, MistakeError, suggest, with_quotes_hint
from reknit.policy.match import flow_yaml
from reknit.policy.tree import Node

M = TypeVar("M", bound=BaseModel)

_EXPECTED = {
    "model_type": "keys with values",
    "dict_type": "keys with values",
    "list_type": "a list, such as `[a, b]`",
    "string_type": "text; quote it if it looks like something else",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "`true` or `false`",
}


def validate(model: type[M], tree: Node, problems: list[Diagnostic]) -> M | None:
    try:
        return model.model_validate(tree.plain())
    except ValidationError as invalid:
        errors = invalid.errors()
    found = [_diagnose(model, tree, error) for error in errors]
    # A misspelt key is also a missing one; saying it once is enough.
    misspelt = {(error["loc"][:-1], each.fix) for error, each in zip(errors, found, strict=True)}
    problems.extend(
        each
        for error, each in zip(errors, found, strict=True)
        if error["type"] != "missing" or (error["loc"][:-1], f"did you mean `{error['loc'][-1]}`?") not in misspelt
    )
    return None


def _diagnose(model: type[BaseModel], tree: Node, error: ErrorDetails) -> Diagnostic:
    path, kind = error["loc"], error["type"]
    node = tree.nearest(path)
    key = next((step for step in reversed(path) if isinstance(step, str) and step != "[key]"), "the file")
    if kind == "extra_forbidden":
        return Diagnostic("unknown-key", f"unknown key `{key}`", node.label, suggest(key, _keys(model, path[:-1])))
    if isinstance(mistake := error.get("ctx", {}).get("error"), MistakeError):
        return mistake.at(node.label if path[-1] == "[key]" else node.span)
    if kind == "missing":
        return Diagnostic("missing-key", f"`{key}` is missing", node.label, f"add `{key}:` with its value")
    if not path and error["input"] is None:
        return Diagnostic("missing-key", "the file is empty", node.span, f"it needs: {', '.join(_required(model))}")
    given = "empty" if error["input"] is None else f"`{flow_yaml(error['input'])[:60]}`"
    if kind == "literal_error":
        fix = suggest(error["input"], re.findall(r"'([^']*)'", error["ctx"]["expected"]))
        return Diagnostic("unknown-value", f"`{key}` cannot be {given}", node.span, fix)
    expected = f"expected {_EXPECTED[kind]}" if kind in _EXPECTED else error["msg"].removeprefix("Value error, ")
    fix = with_quotes_hint(expected[0].lower() + expected[1:], error["input"])
    return Diagnostic("wrong-type", f"`{key}` cannot be {given}", node.span, fix)


def _required(model: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items() if field.is_required()]


def _keys(model: type[BaseModel], path: Sequence[str | int]) -> list[str]:
    for step in path:
        fields = {field.alias or name: field for name, field in model.model_fields.items()}
        if step in fields:
            model = next(_models_in(fields[str(step)].annotation), model)
    keys = [field.alias or name for name, field in model.model_fields.items()]
    return [*keys, "before", "after", "remove"] if "why" in keys else keys


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
