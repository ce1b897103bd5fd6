"""What a search inside a recording looks through, and what it shows of a match."""

import re
from collections.abc import Iterable

from reknit.basics.plaintext import one_line
from reknit_ui.view.blocks import Block
from reknit_ui.view.lines import Line

Text = tuple[str, str]  # what kind of text it is, and the whole of it

BEFORE, AFTER = 30, 70  # the characters shown around a match
_LABELS = {"user": "prompt", "assistant": "text", "call": "arguments", "fault": "cause"}


def texts_in(block: Block) -> list[Text]:
    texts = ("call id", block.call_id), (_LABELS.get(block.kind, block.kind), block.text)
    return [(kind, text) for kind, text in texts if text]


def pattern_of(words: str) -> re.Pattern[str]:
    return re.compile(re.escape(words), re.IGNORECASE)


def match_in(lines: Iterable[Line], texts: Iterable[Text], words: str) -> list[Line] | None:
    """The lines to add so that the match shows, or None if there is no match."""
    pattern = pattern_of(words)
    if any(pattern.search(f"{line.kind} {line.text}") for line in lines):
        return []
    for kind, text in texts:
        if found := pattern.search(text):
            start, end = max(0, found.start() - BEFORE), found.end() + AFTER
            return [Line(kind, one_line("…" * (start > 0) + text[start:end] + "…" * (end < len(text)), 400), "quiet")]
    return None
