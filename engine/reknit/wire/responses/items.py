"""The events that spell one item of a response's output, with every field. Each is given as its kind and fields."""

from collections.abc import Iterator

from reknit.basics.jsonio import Json, as_objects, as_text

Events = Iterator[tuple[str, Json]]

ENDINGS = ("response.completed", "response.incomplete", "response.done")
CALLS = {"function_call": "arguments", "custom_tool_call": "input"}  # the field that is streamed
# By an item's type: its list of parts, the family of their events, and the field that says which part is meant.
_PARTS = {
    "message": ("content", "content_part", "content_index"),
    "reasoning": ("summary", "reasoning_summary_part", "summary_index"),
}
# By a part's type: the field that is streamed, and the family of its events.
_TEXTS = {
    "output_text": ("text", "output_text"),
    "refusal": ("refusal", "refusal"),
    "summary_text": ("text", "reasoning_summary_text"),
}


def item_events(item: Json, index: int) -> Events:
    kind, place = as_text(item.get("type")), {"output_index": index}
    begun = item | {"status": "in_progress"} if "status" in item else item
    if kind in _PARTS:
        field = _PARTS[kind][0]
        yield "output_item.added", place | {"item": begun | {field: []}}
        for number, part in enumerate(as_objects(item.get(field))):
            yield from part_events(item, index, part, number)
    elif kind in CALLS and isinstance(item.get(field := CALLS[kind]), str):
        family, within = f"{kind}_{field}", {"item_id": item.get("id"), **place}
        yield "output_item.added", place | {"item": begun | {field: ""}}
        yield f"{family}.delta", within | {"delta": item[field]}
        yield f"{family}.done", within | {field: item[field], "name": item.get("name")}
    else:
        yield "output_item.added", place | {"item": item}
    yield "output_item.done", place | {"item": item}


def part_events(item: Json, index: int, part: Json, number: int) -> Events:
    """For a text, two that begin it and two that end it."""
    _, family, number_field = _PARTS[item["type"]]
    place = {"item_id": item.get("id"), "output_index": index, number_field: number}
    if streamed := _TEXTS.get(as_text(part.get("type"))):
        field, text_family = streamed
        scores = {"logprobs": part.get("logprobs") or []} if text_family == "output_text" else {}
        yield f"{family}.added", place | {"part": part | {field: ""}}
        yield f"{text_family}.delta", place | {"delta": as_text(part.get(field))} | scores
        yield f"{text_family}.done", place | {field: as_text(part.get(field))} | scores
    else:
        yield f"{family}.added", place | {"part": part}
    yield f"{family}.done", place | {"part": part}
