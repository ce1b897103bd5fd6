"""A request in which every edit finds something to change, so that no `amend` is vetoed for want of a flaw."""

from typing import Any

from reknit.jsonio import Json
from reknit.paths import steps_of
from reknit.policy.compiled import Policy
from reknit.policy.settings import overlay

_ID, _CUT, _HALF_A_PAIR = "functions.run:0", '{"command": "', "41 passed \ud83c"


def _chat() -> list[Json]:
    call = {"id": _ID, "type": "function", "function": {"name": "run_command", "arguments": _CUT}}
    result = {"role": "tool", "tool_call_id": _ID, "content": _HALF_A_PAIR}
    return [
        {
            "role": "user",
            "content": [{"type": "image_url", "image_url": {"url": "old"}}, {"type": "text", "text": " "}],
        },
        {"role": "assistant", "reasoning_content": "Hm", "tool_calls": [call]},
        result,
        {"role": "assistant", "tool_calls": [call]},
        result,
        {"role": "assistant", "content": "Done"},
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "new"}}]},
    ]


def _responses() -> list[Json]:
    call = {"type": "function_call", "id": "x_0", "call_id": _ID, "name": "run_command", "arguments": _CUT}
    result = {"type": "function_call_output", "call_id": _ID, "output": _HALF_A_PAIR}
    return [
        {"role": "user", "content": [{"type": "input_image", "image_url": "old"}, {"type": "input_text", "text": " "}]},
        *(call, result, call, result),
        {"role": "assistant", "content": "Done"},
        {"type": "reasoning", "id": "rs_0", "summary": []},
        {"role": "user", "content": [{"type": "input_image", "image_url": "new"}]},
    ]


def _messages() -> list[Json]:
    call = {"type": "tool_use", "id": _ID, "name": "run_command", "input": _CUT}
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": _ID, "content": _HALF_A_PAIR}]}
    return [
        {"role": "user", "content": [{"type": "image", "source": {"url": "old"}}, {"type": "text", "text": " "}]},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm", "signature": "stale"}, call]},
        result,
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm"}, call]},
        result,
        {"role": "assistant", "content": "Done"},
        {"role": "user", "content": [{"type": "image", "source": {"url": "new"}}]},
    ]


HISTORIES = {"chat": _chat(), "responses": _responses(), "messages": _messages()}


def fields_to_remove(policy: Policy) -> Json:
    """One for each `remove` whose path is plain names."""
    fields: Json = {}
    for steps in (steps_of(edit.remove) for entry in policy.recover for edit in entry.rule.edits if edit.remove):
        if all(step.isidentifier() for step in steps):
            value: Any = 1
            for step in reversed(steps):
                value = {step: value}
            fields = overlay(fields, value)
    return fields
