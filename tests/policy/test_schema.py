import json

import pytest
from jsonschema import Draft202012Validator

from reknit.basics.bundled import bundled
from reknit.policy.load import profile_names
from reknit.policy.schema import json_schema
from reknit.policy.yamlread import parse_yaml


@pytest.fixture(scope="module")
def errors():
    Draft202012Validator.check_schema(json_schema())
    validator = Draft202012Validator(json_schema())
    return lambda text: [error.message for error in validator.iter_errors(parse_yaml(text, "test")[0].plain())]


def test_the_shipped_schema_is_current():
    shipped = json.loads((bundled("policies") / "reknit.schema.json").read_text("utf-8"))
    assert shipped == json_schema(), "run: reknit policy schema > policies/reknit.schema.json"


@pytest.mark.parametrize("name", profile_names())
def test_the_schema_accepts_each_profile(errors, name):
    assert errors((bundled("policies") / f"{name}.yaml").read_text("utf-8")) == []


def test_the_schema_accepts_partial_settings_and_removals(errors):
    assert errors("schema: reknit/v1\nbudgets: {server: unlimited}\nrecover: [{id: give-up, remove: true}]") == []


@pytest.mark.parametrize(
    "body",
    [
        "timeuots: {}",
        "timeouts: {headers: 30}",
        "recover: [{id: a}]",
        "recover: [{id: a, do: resnd}]",
        "recover: [{id: a, do: fail, when: {not: {http.staus: 1}}}]",
        "placeholders: [{id: a, text: b, when: {class: eof}}]",
    ],
)
def test_the_schema_marks_mistakes(errors, body):
    assert len(errors(f"schema: reknit/v1\n{body}")) == 1
