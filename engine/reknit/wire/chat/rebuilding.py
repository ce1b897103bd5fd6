"""Turns a whole Chat completion into its chunks and back, with every field."""

from collections.abc import Iterable, Iterator
from typing import Any

from reknit.basics.jsonio import Json, as_count, as_object, as_objects, omitting

_TEXTS = ("content", "refusal", "reasoning", "reasoning_content", "arguments", "input", "text", "data", "transcript")
_LABELS = ("id", "role", "type")


def chunks_of(body: Json, *, has_usage_apart: bool) -> Iterator[Json]:
    head = body | {"object": "chat.completion.chunk"}
    usage = {"usage": head.pop("usage")} if "usage" in head else {}
    choices = as_objects(body.get("choices"))
    for index, given in enumerate(choices):
        choice = given | {"index": index}
        delta = {"role": "assistant"} | as_object(choice.pop("message", None))
        if calls := as_objects(delta.pop("tool_calls", None)):
            delta["tool_calls"] = [call | {"index": at} for at, call in enumerate(calls)]
        yield head | {"choices": [choice | {"delta": delta, "finish_reason": None}]}
        choice.pop("logprobs", None)  # clients add them up
        choice |= {"delta": {}, "finish_reason": choice.get("finish_reason") or ("tool_calls" if calls else "stop")}
        yield head | {"choices": [choice]} | (usage if index == len(choices) - 1 and not has_usage_apart else {})
    if has_usage_apart:
        yield head | {"choices": []} | usage


def completion_of(chunks: list[Json], unstated_reason: str) -> Json:
    by_index: dict[int, list[Json]] = {}
    for chunk in chunks:
        for choice in as_objects(chunk.get("choices")):
            by_index.setdefault(as_count(choice.get("index")), []).append(choice)
    choices = [_choice(parts, unstated_reason) | {"index": index} for index, parts in sorted(by_index.items())]
    return _latest(chunks) | {"object": "chat.completion", "choices": choices}


def _choice(parts: list[Json], unstated_reason: str) -> Json:
    message = _joined([as_object(part.get("delta")) for part in parts])
    message |= {"role": message.get("role") or "assistant", "content": message.get("content") or None}
    if calls := as_objects(message.pop("tool_calls", None)):
        message["tool_calls"] = [omitting(call, "index") for call in calls]
    choice = _latest([{"finish_reason": unstated_reason}, *parts]) | {"message": message}
    if "logprobs" in choice:
        choice["logprobs"] = _joined([part.get("logprobs") for part in parts])
    return omitting(choice, "delta")


def _latest(objects: Iterable[Json]) -> Json:
    """Each field's last value that says anything."""
    found: Json = {}
    for each in objects:
        found |= {name: value for name, value in each.items() if value not in (None, "", [], {}) or name not in found}
    return found


def _joined(parts: list[Any], name: str = "") -> Any:
    """The value of a field that came in these parts. An unknown one that only repeats itself is taken once."""
    given = [part for part in parts if part is not None and part != ""]
    kinds = set(map(type, given))
    if kinds == {dict}:
        names = dict.fromkeys(key for part in given for key in part)
        return {key: _joined([part[key] for part in given if key in part], key) for key in names}
    if kinds == {str}:
        return given[0] if name in _LABELS or (name not in _TEXTS and len(set(given)) == 1) else "".join(given)
    if name == "content" and kinds == {str, list}:
        return _joined([part if type(part) is list else [{"type": "text", "text": part}] for part in given], name)
    if kinds == {list}:
        members: dict[object, list[Any]] = {}
        for at, member in enumerate(member for part in given for member in part):
            index = as_object(member).get("index")
            kind = "" if name == "tool_calls" else str(as_object(member).get("type"))
            members.setdefault((index, kind) if type(index) is int else at, []).append(member)
        return [each[0] if len(each) == 1 else _joined(each) for each in members.values()]
    return (given or parts)[-1]
