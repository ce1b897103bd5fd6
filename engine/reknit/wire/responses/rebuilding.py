"""Turns a whole response into its events and back, with every field."""

from collections.abc import Iterator

from reknit.basics.jsonio import Json, as_count, as_object, as_objects, as_text
from reknit.wire.dialect import Whole
from reknit.wire.sse import Event

_Unnumbered = Iterator[tuple[str, Json]]

# By an item's type: the field that is streamed, and the family of its events.
_ARGUMENTS = {
    "function_call": ("arguments", "function_call_arguments"),
    "custom_tool_call": ("input", "custom_tool_call_input"),
}
# The same for a list of parts, with the field that says which part is meant.
_PARTS = {
    "message": ("content", "content_part", "content_index"),
    "reasoning": ("summary", "reasoning_summary_part", "summary_index"),
}
# And by a part's type.
_TEXTS = {
    "output_text": ("text", "output_text"),
    "refusal": ("refusal", "refusal"),
    "summary_text": ("text", "reasoning_summary_text"),
}


def as_stream(whole: Whole) -> Iterator[Event]:
    for number, (kind, fields) in enumerate(_events(whole)):
        yield Event({"type": f"response.{kind}", "sequence_number": number, **fields}, name=f"response.{kind}")


def as_body(events: list[Json], plain: Json) -> Json:
    """Some servers leave the output out of the last event, and some never say that an item is done."""
    response = dict(plain)
    for event in events:
        response |= as_object(event.get("response"))
    last = as_object(events[-1].get("response"))
    done = [event.get("item") for event in events if event.get("type") == "response.output_item.done"]
    output = as_objects(last.get("output")) or as_objects(done)
    present = {_label(item) for item in output if item.get("type") != "message" or item.get("content")}
    missing = [item for item in plain["output"] if _label(item) not in present]
    thoughts = [item for item in missing if item["type"] == "reasoning"]
    output = [*thoughts, *output, *(item for item in missing if item not in thoughts)]
    return response | {"status": last.get("status") or plain["status"], "output": output}


def _label(item: Json) -> str:
    return as_text(item.get("call_id")) or ("call" if "name" in item else as_text(item.get("type")))


def _events(whole: Whole) -> _Unnumbered:
    own = {"id": f"resp_{whole.token}", "object": "response", "created_at": whole.created, "model": whole.model}
    response = own | {"status": "completed"} | whole.body
    output = [
        {"id": f"msg_{whole.token}_{index}"} | item if item.get("type") == "message" else item
        for index, item in enumerate(as_objects(response.get("output")))
    ]
    usage = as_object(response.get("usage"))
    counts = {name: as_count(usage.get(name)) for name in ("input_tokens", "output_tokens")}
    usage = counts | {"total_tokens": sum(counts.values())} | usage  # agents refuse an ending without these
    yield "created", {"response": response | {"status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(output):
        yield from _item_events(item, {"output_index": index})
    ending = "incomplete" if response["status"] == "incomplete" else "completed"
    yield ending, {"response": response | {"output": output, "usage": usage}}


def _item_events(item: Json, place: Json) -> _Unnumbered:
    kind, within = as_text(item.get("type")), {"item_id": item.get("id"), **place}
    begun = item | {"status": "in_progress"} if "status" in item else item
    if kind in _PARTS:
        field, family, index_field = _PARTS[kind]
        yield "output_item.added", place | {"item": begun | {field: []}}
        for index, part in enumerate(as_objects(item.get(field))):
            yield from _part_events(part, family, within | {index_field: index})
    elif kind in _ARGUMENTS and isinstance(item.get(_ARGUMENTS[kind][0]), str):
        field, family = _ARGUMENTS[kind]
        yield "output_item.added", place | {"item": begun | {field: ""}}
        yield f"{family}.delta", within | {"delta": item[field]}
        yield f"{family}.done", within | {field: item[field], "name": item.get("name")}
    else:
        yield "output_item.added", place | {"item": item}
    yield "output_item.done", place | {"item": item}


def _part_events(part: Json, family: str, place: Json) -> _Unnumbered:
    if streamed := _TEXTS.get(as_text(part.get("type"))):
        field, text_family = streamed
        scores = {"logprobs": part.get("logprobs") or []} if text_family == "output_text" else {}
        yield f"{family}.added", place | {"part": part | {field: ""}}
        yield f"{text_family}.delta", place | scores | {"delta": as_text(part.get(field))}
        yield f"{text_family}.done", place | scores | {field: as_text(part.get(field))}
    else:
        yield f"{family}.added", place | {"part": part}
    yield f"{family}.done", place | {"part": part}
