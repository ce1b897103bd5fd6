"""The conversation, and each request as it was sent, as JSON: a window for the API, or all for an exported page."""

from dataclasses import asdict
from typing import Any

from reknit.basics.jsonio import Json
from reknit.basics.plaintext import one_line
from reknit_ui.view.blocks import WINDOW, Block
from reknit_ui.view.sent import as_json, json_block
from reknit_ui.view.trace import Trace


def outline(trace: Trace) -> Json:
    """For each tab, what is shown from which step on."""
    blocks, anchors, attempts = trace.conversation.blocks, trace.conversation.anchors, trace.conversation.attempts
    return {"window": WINDOW, "total": len(blocks), "anchors": anchors, "sent": [sent.step for sent in attempts]}


def window(blocks: list[Block], start: int, end: int) -> Json:
    """A negative `start` counts from the end."""
    places = range(len(blocks))[start:][: end - start]
    return {"total": len(blocks), "start": places.start, "blocks": [_shown(blocks[at]) for at in places]}


def whole(trace: Trace) -> Json:
    """A request is spelt as stretches of the one before it, so the page does not repeat the history."""
    requests, before = [], list[str]()
    spelt: dict[int, tuple[Any, str]] = {}  # by identity, since requests share their entries
    for sent in trace.conversation.attempts:
        fields, values = [], list[Any]()
        for name, held in sent.fields().items():
            count = len(held) if isinstance(held, list) else 0
            fields.append((one_line(name), count))
            values += held if count else [held]
        spelt |= {id(value): (value, as_json(value)) for value in values if id(value) not in spelt}
        texts = [spelt[id(value)][1] for value in values]
        requests.append({"about": sent.about, "fields": fields, "parts": _in_terms_of(before, texts)})
        before = texts
    return {"outline": outline(trace), "blocks": [*map(_shown, trace.conversation.blocks)], "requests": requests}


def _in_terms_of(before: list[str], texts: list[str]) -> list[list[int] | Json]:
    places, parts = {text: at for at, text in enumerate(before)}, list[list[int] | Json]()
    for text in texts:
        if parts and isinstance(last := parts[-1], list) and last[1] < len(before) and before[last[1]] == text:
            last[1] += 1
        else:
            parts.append([places[text], places[text] + 1] if text in places else _shown(json_block("", text)))
    return parts


def _shown(block: Block) -> Json:
    shown = asdict(block.shown())
    return {name: value for name, value in shown.items() if value or (name in ("step", "leads_to") and value == 0)}
