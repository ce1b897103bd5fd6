"""Writes docs/reference.md from the policy models, the list of facts and the default profile."""

import inspect
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from reknit import load_policy
from reknit.policy.actions import ACTIONS, ARGUMENTS, GROUPS
from reknit.policy.edits import REPAIRS_FOR, Edit
from reknit.policy.facts import ENDS, FACTS, FAMILIES, OUTCOMES, STAGES_KNOWN_IN
from reknit.policy.match import flow_yaml
from reknit.policy.rules import RULE_SECTIONS, Document, Identity, ProjectPlace, Rule, Terminal
from reknit.policy.settings import ErrorParts, Settings, StatedWait
from reknit.policy.units import DURATION_PATTERN, SIZE_PATTERN

PAGE = Path(__file__).resolve().parent.parent / "docs" / "reference.md"

_INTRODUCTION = """\
# Policy reference

<!-- Written by tools/reference.py. Change the docstrings that it reads, and run it again. -->

Every [setting](#settings), [rule](#rules), [action](#actions) and [fact](#facts).
[Policies](policies.md) explains how they fit together.

A duration is a number with `ms`, `s`, `m`, `h` or `d`. A size is a number with `B`, `KB`, `MB` or `GB`, in steps of
1,024.

"""
_UNITS = {DURATION_PATTERN: "duration", SIZE_PATTERN: "size"}
_TYPES = {"string": "text", "integer": "whole number", "number": "number", "boolean": "flag", "object": "mapping"}
_HEADING = ("Key", "Type", "Default", "Meaning")
_PLACEMENT = [
    ("`before`, `after`", "text", "", "The id of the rule to place this one next to."),
    ("`remove`", "flag", "`false`", "Drop the inherited rule with this id."),
]

Row = tuple[str, ...]


def render() -> str:
    defaults = load_policy("default").resolved
    return "\n".join([_INTRODUCTION, *_document(), *_settings(defaults), *_rules(), *_actions(), *_facts()])


def _document() -> Iterator[str]:
    others = {*Settings.model_fields, *(section.partition(".")[0] for section in RULE_SECTIONS)}
    yield "## The document\n"
    rows = ((key, kind, meaning) for key, kind, _, meaning in _keys(Document, without=others))
    yield _table(("Key", "Type", "Meaning"), rows)


def _settings(defaults: Mapping[str, Any]) -> Iterator[str]:
    yield "## Settings\n"
    yield "Defaults are those of the `default` profile, before its `overrides`. Overrides cannot set `identity`.\n"
    for section in [*Settings.model_fields, "identity"]:
        model, values = Document.model_fields[section].annotation, defaults[section]
        assert isinstance(model, type) and issubclass(model, BaseModel)
        yield f"### `{section}`\n"
        if model.__doc__:
            yield f"{inspect.cleandoc(model.__doc__)}\n"
        lists = {name.removeprefix(f"{section}.") for name in RULE_SECTIONS if name.startswith(f"{section}.")}
        rows = list(_keys(model, without=lists, values=values))
        named = [name for name in values if name not in model.model_fields]
        rows += [(f"`{name}`", "whole number or `unlimited`", _code(values[name]), "A budget.") for name in named]
        yield _table(_HEADING, rows)
        if section == "reading":
            yield from ("The keys of `errors`:\n", _table(_HEADING, _keys(ErrorParts, values=values["errors"])))
            yield from ("The keys of each wait:\n", _table(_HEADING, _keys(StatedWait)))
        if section == "identity":
            yield from ("The keys of each place in `project`:\n", _table(_HEADING, _keys(ProjectPlace)))


def _rules() -> Iterator[str]:
    owners: dict[str, type[BaseModel]] = {"": Document, "identity": Identity, "terminal": Terminal}
    yield "## Rules\n"
    yield "Each section below is a list of rules. All rules take these keys, except that `environment` has no `when`.\n"
    yield _table(_HEADING, [*_keys(Rule), *_PLACEMENT])
    for section, model in RULE_SECTIONS.items():
        owner, _, name = section.rpartition(".")
        stages = [stage for stage in _stages() if stage in STAGES_KNOWN_IN.get(section, ())]
        known = ", ".join(f"[{stage}](#{stage}-facts)" for stage in stages)
        yield f"### `{section}`\n"
        yield f"{owners[owner].model_fields[name].description}{f' Facts: {known}.' if known else ''}\n"
        if rows := list(_keys(model, without=Rule.model_fields)):
            yield _table(_HEADING, rows)
        if section == "recover":
            yield from ("Each of the `edits` is one of these:\n", _table(_HEADING, _keys(Edit)))
        if section == "repairs":
            yield _table(("`defect`", "`do`"), ((f"`{each}`", _choices(fix)) for each, fix in REPAIRS_FOR.items()))


def _actions() -> Iterator[str]:
    rows = (
        (
            f"`{name}`",
            action.effect,
            _choices(filter(action.takes, ARGUMENTS)),
            "<br>".join(each.reason for each in action.vetoes),
        )
        for name, action in ACTIONS.items()
    )
    yield "## Actions\n"
    yield _table(("Action", "Effect", "Takes", "Always vetoed when"), rows)
    yield "`forbids` also takes these groups. There, `resend` covers `amend` and `failback` too.\n"
    yield _table(("Group", "Actions"), ((f"`{name}`", _choices(members)) for name, members in GROUPS.items()))


def _facts() -> Iterator[str]:
    facts = FACTS | FAMILIES
    explained = {"end": ENDS, "outcome": OUTCOMES}
    yield "## Facts\n"
    yield "Facts come in groups, and each section above names the groups that it can test.\n"
    for stage in _stages():
        rows = []
        for name, fact in facts.items():
            if fact.stage == stage:
                kind = f"[see below](#values-of-{name})" if name in explained else _choices(fact.values) or fact.type
                rows.append((f"`{name}`", kind, fact.doc))
        yield f"### {stage.capitalize()} facts\n"
        yield _table(("Fact", "Type", "Meaning"), rows)
    for name, values in explained.items():
        yield f"### Values of `{name}`\n"
        yield _table(("Value", "Meaning"), ((f"`{value}`", meaning) for value, meaning in values.items()))


def _stages() -> list[str]:
    return list(dict.fromkeys(fact.stage for fact in FACTS.values()))


def _keys(
    model: type[BaseModel], *, without: Iterable[str] = (), values: Mapping[str, Any] | None = None
) -> Iterator[Row]:
    schemas = model.model_json_schema()["properties"]
    for name, field in model.model_fields.items():
        key = field.alias or name
        if key in without:
            continue
        if not field.description:
            raise ValueError(f"{model.__name__}.{name} has no docstring")
        if values is not None:
            default = _code(values.get(key, field.default))
        else:
            default = "required" if field.is_required() else _code(field.default)
        yield f"`{key}`", _type(schemas[key]), default, " ".join(field.description.split())


def _type(schema: Mapping[str, Any]) -> str:
    if "anyOf" in schema:
        options = [each for each in schema["anyOf"] if each.get("type") != "null"]
        if len(options) == 2 and options[1].get("items") == options[0]:
            return f"one or a list of {_type(options[0])}"
        return " or ".join(map(_type, options))
    if "enum" in schema or "const" in schema:
        return _choices(schema.get("enum") or [schema["const"]])
    if schema.get("type") == "array":
        return f"list of {_type(schema['items'])}"
    kind = _UNITS.get(schema.get("pattern", "")) or _TYPES[schema.get("type", "object")]
    if "maximum" in schema:
        return f"{kind}, {schema['minimum']} to {schema['maximum']}"
    return f"{kind}, from {schema['minimum']}" if schema.get("minimum") else kind


def _choices(values: Iterable[str]) -> str:
    return ", ".join(f"`{value}`" for value in values)


def _code(value: object) -> str:
    if value in (None, "", [], {}):
        return ""
    return (
        f"`{shown}`" if len(shown := flow_yaml(value)) < 200 else "See [reading.yaml](../policies/default/reading.yaml)"
    )


def _table(heading: Row, rows: Iterable[Row]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |\n" for row in [heading, *rows]]
    return "".join([lines[0], "|---" * len(heading) + "|\n", *lines[1:]])


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
