"""Flaws are planted in a request and worded in many styles. Whatever the errors say, nothing protected changes."""

import json
from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

from reknit.wire.effects import OpenUpstream
from sse.kit import ANSWER
from support import play

AGENTS = {"chat": "opencode", "responses": "codex", "messages": "claude-code", "gemini": "gemini-cli"}
WORDS = "Keep `temperature` as it is, and say why"
SCHEMA = {"type": "object", "properties": {"seed": {"type": "string"}}, "required": ["seed"]}
TOOL = {"name": "find", "description": "Finds a file"}
PROTECTED = {
    "chat": {
        "tools": [{"type": "function", "function": TOOL | {"parameters": SCHEMA}}],
        "tool_choice": {"type": "function", "function": {"name": "find"}},
        "response_format": {"type": "json_object"},
    },
    "responses": {
        "tools": [{"type": "function", "parameters": SCHEMA} | TOOL],
        "tool_choice": "required",
        "text": {"format": {"type": "json_object"}},
        "prompt_cache_retention": "in_memory",
    },
    "messages": {"tools": [TOOL | {"input_schema": SCHEMA}], "tool_choice": {"type": "any"}, "inference_geo": "eu"},
    "gemini": {
        "tools": [{"functionDeclarations": [TOOL | {"parametersJsonSchema": SCHEMA}]}],
        "toolConfig": {"functionCallingConfig": {"mode": "ANY"}},
        "generationConfig": {"responseMimeType": "application/json"},
        "safetySettings": [{"category": "HARM_CATEGORY_HARASSMENT", "threshold": "BLOCK_NONE"}],
    },
}
EVERYWHERE = {"model": "big-1", "store": False, "provider": {"zdr": True}, "safety_identifier": "u1"}
SETTINGS = {"temperature": 0.3, "seed": 7, "top_k": 5, "frobnicate": "high"}
STYLES = [
    lambda name, value: {"error": {"message": f"Unsupported parameter: '{name}'."}},
    lambda name, value: {"error": {"message": "This is not supported", "param": name}},
    lambda name, value: {"error": {"message": f"{name}: Extra inputs are not permitted"}},
    lambda name, value: {"detail": [{"loc": ["body", name], "msg": "Extra inputs are not permitted", "input": value}]},
    lambda name, value: {"errors": [{"instancePath": f"/{name}", "message": "must not be given"}]},
    lambda name, value: {"error": {"message": f'Upstream said: {{"message": "Unknown field `{name}`"}}'}},
    lambda name, value: {"message": f'Invalid JSON payload received. Unknown name "{name}": Cannot find field.'},
]
ADVICE = [
    lambda name, value: {"error": {"message": f"'{name}' is deprecated. Use 'other_{name}' instead."}},
    lambda name, value: {"error": {"message": f"Invalid {name}: {json.dumps(value)}. Supported values are: 'auto'."}},
    lambda name, value: {"error": {"message": f"{name} must be set to true"}},
    lambda name, value: {"error": {"message": f"Missing required parameter: '{name}'."}},
    lambda name, value: {"error": {"message": f"Cannot handle: {WORDS}"}},
]


def sent_after(dialect, host, fields, errors):
    refusals = ([{"error": {"status": 400, "body": body}}] for body in errors)
    played = play(*refusals, ANSWER, dialect=dialect, host=host, turns=[{"say": WORDS, "fields": fields, "retries": 0}])
    return played, [each.request() for each in played.effects(OpenUpstream)]


@settings(max_examples=150)
@given(st.sampled_from(list(AGENTS)), st.booleans(), st.data())
def test_nothing_protected_changes_and_no_request_is_sent_twice(dialect, is_agent, data):
    protected = EVERYWHERE | PROTECTED[dialect]
    fields = protected | SETTINGS
    inner = ["tools.0", "tools.0.name", "tools[0].function.parameters", "messages.0.content", "input[0]", "required"]
    inner += ["tools[0].function_declarations[0].parameters_json_schema.required", "contents[0].parts[0]"]
    blamed = st.tuples(st.sampled_from(STYLES + ADVICE), st.sampled_from([*fields, *inner]))
    errors = [word(name, fields.get(name)) for word, name in data.draw(st.lists(blamed, min_size=1, max_size=4))]

    _, sent = sent_after(dialect, AGENTS[dialect] if is_agent else "sdk", fields, errors)

    assert all(one != other for one, other in combinations(sent, 2))
    for body in sent:
        assert {name: body.get(name) for name in protected} == protected
        assert WORDS in json.dumps(body)
        assert is_agent or all(value in (body.get(name), body.get(f"other_{name}")) for name, value in SETTINGS.items())


@settings(max_examples=50)
@given(st.sampled_from(list(AGENTS)), st.dictionaries(st.sampled_from(list(SETTINGS)), st.sampled_from(STYLES)))
def test_an_agents_request_gets_through_with_only_its_flaws_taken_out(dialect, flaws):
    fields = EVERYWHERE | PROTECTED[dialect] | SETTINGS
    played, sent = sent_after(dialect, AGENTS[dialect], fields, [word(name, 1) for name, word in flaws.items()])
    assert played.turn.status == "completed"
    assert sent[-1] == {name: value for name, value in sent[0].items() if name not in flaws}
