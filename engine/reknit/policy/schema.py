"""The JSON Schema that gives editors completion. It describes a file as written, before `extends`."""

import re
from typing import Any

from reknit.policy.check_conditions import operators_for
from reknit.policy.facts import FACTS, FAMILIES, STAGES_KNOWN_IN, Fact, prefix_of
from reknit.policy.match import TEXT_OPERATORS
from reknit.policy.rules import RULE_SECTIONS, Document
from reknit.policy.settings import Settings
from reknit.policy.units import DURATION_PATTERN

_Schema = dict[str, Any]
_PLACEMENT = {
    "before": {"type": "string", "description": "Place this rule before the rule with that id."},
    "after": {"type": "string", "description": "Place this rule after the rule with that id."},
    "remove": {"type": "boolean", "description": "Remove the inherited rule with this id."},
}


def json_schema() -> _Schema:
    schema = Document.model_json_schema()
    definitions: dict[str, _Schema] = schema["$defs"]
    rule_shapes = {model.__name__: definitions.pop(model.__name__) for model in set(RULE_SECTIONS.values())}
    for definition in definitions.values():
        definition.pop("required", None)  # whatever is left out is inherited
    for section, model in RULE_SECTIONS.items():
        parent, _, key = section.rpartition(".")
        owner = definitions[parent.title()] if parent else schema
        owner["properties"][key]["items"] = _rule(section, rule_shapes[model.__name__])
    for section, stages in STAGES_KNOWN_IN.items():
        definitions[f"when.{section}"] = _condition(section, stages)
    for name, fact in (FACTS | FAMILIES).items():
        definitions[f"fact.{name}"] = _matcher(fact)
    schema["properties"]["version"]["type"] = ["string", "number"]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "title": "Reknit policy",
        "required": ["schema"],
    }


def _reference(name: str) -> _Schema:
    return {"$ref": f"#/$defs/{name}"}


def _rule(section: str, shape: _Schema) -> _Schema:
    properties = shape["properties"] | _PLACEMENT
    if "when" in properties:
        properties["when"] = _reference(f"when.{section}")
    if "set" in properties:
        sections = {name: _reference(name.title()) for name in Settings.model_fields}
        properties["set"] = properties["set"] | {"properties": sections, "additionalProperties": False}
    return {
        "type": "object",
        "properties": properties,
        "additionalProperties": False,
        "anyOf": [{"required": shape["required"]}, {"required": ["id", "remove"]}],
    }


def _condition(section: str, stages: frozenset[str]) -> _Schema:
    itself = _reference(f"when.{section}")
    several = {"type": "array", "items": itself, "minItems": 1}
    facts = {name: _reference(f"fact.{name}") for name, fact in FACTS.items() if fact.stage in stages}
    families = [name for name, fact in FAMILIES.items() if fact.stage in stages]
    return {
        "type": "object",
        "properties": facts | {"all": several, "any": several, "not": itself},
        "patternProperties": {f"^{re.escape(prefix_of(name))}": _reference(f"fact.{name}") for name in families},
        "additionalProperties": False,
    }


def _matcher(fact: Fact) -> _Schema:
    by_type: dict[str, _Schema] = {
        "flag": {"type": "boolean"},
        "number": {"type": "integer"},
        "value": {"type": ["string", "number", "boolean"]},
        "duration": {"type": "string", "pattern": DURATION_PATTERN},
    }
    value = {"enum": list(fact.values)} if fact.values else by_type.get(fact.type, {"type": ["string", "integer"]})
    operands = {"exists": {"type": "boolean"}} | {name: {"type": "string"} for name in TEXT_OPERATORS}
    operators = {
        "type": "object",
        "properties": {name: operands.get(name, value) for name in operators_for(fact)},
        "additionalProperties": False,
    }
    options = [value, operators]
    return {"description": fact.doc, "anyOf": [*options, {"type": "array", "items": {"anyOf": options}}]}
