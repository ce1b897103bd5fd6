"""Cues and readers that the tests of the SSE dialects share."""

import json

import pytest

from reknit.wire.effects import OpenUpstream
from support import DIALECTS

every_dialect = pytest.mark.parametrize("dialect", DIALECTS)
HISTORY = {"chat": "messages", "responses": "input", "messages": "messages", "gemini": "contents"}

ANSWER = [{"text": "Hello, "}, {"text": "world."}, "finish"]
CUT = [{"text": "Hello, "}, "eof"]


def error(status=None, **fields):
    return {"error": {"status": status, **fields}}


def frame(payload):
    named = f"event: {payload['type']}\n" if "type" in payload else ""
    return f"{named}data: {json.dumps(payload, ensure_ascii=False)}\n\n"


def raw(*payloads):
    return {"raw": "".join(map(frame, payloads))}


def chunk(delta, finish=None, id="c1", **more):
    return {"id": id, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}], **more}


def candidate(*parts, finish=None, **more):
    """An event of Gemini's."""
    ending = {"finishReason": finish} if finish else {}
    return {"candidates": [{"content": {"role": "model", "parts": list(parts)}, **ending, **more}]}


def spoken(dialect, history):
    """Gemini has other names for the fields of a plain message."""

    def content(entry):
        parts = [{"text": said}] if isinstance(said := entry["content"], str) else said
        return {"role": "model" if entry["role"] == "assistant" else entry["role"], "parts": parts}

    return [content(each) if dialect == "gemini" and "content" in each else each for each in history]


def with_roles(*chunks):
    """Copies, in which the first delta of each choice has the role, as the grammar asks."""
    copies, begun = json.loads(json.dumps(chunks)), set()
    for choice in (choice for each in copies for choice in each.get("choices", []) if choice.get("delta")):
        if choice["index"] not in begun:
            begun.add(choice["index"])
            choice["delta"].setdefault("role", "assistant")
    return copies


def events(seen):
    """The JSON events of a response, read without the product's own parser."""
    lines = (line for line in seen.raw.decode().split("\n") if line.startswith("data: {"))
    return [json.loads(line[6:]) for line in lines]


def types(seen):
    return [event.get("type") for event in events(seen)]


def sent(played):
    return [json.loads(opened.body()) for opened in played.effects(OpenUpstream)]


def classes(played):
    return [fault.fault_class for turn in played.turns for _, fault in turn.faults]


def waits(played):
    return [decision.wait for decision in played.decided("recover")]


def once(**fields):
    """The turns of a host that asks once and never retries."""
    return [{"retries": 0, **fields}]
