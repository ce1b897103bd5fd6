"""What a search inside a recording looks through, and what it shows of a match."""

import re
from collections.abc import Iterable, Iterator
from io import StringIO
from itertools import takewhile

from reknit.basics.plaintext import one_line
from reknit.core.interface.events import Item
from reknit.core.interface.notes import Fault, ToolChanged
from reknit.core.judging.identity import MODEL_SIDE
from reknit.wire.effects import Effect
from reknit_ui.view.lines import Line

Text = tuple[str, str]  # what kind of text it is, and the whole of it

BEFORE, AFTER = 30, 70  # the characters shown around a match
_LABELS = {"user": "prompt", "assistant": "text", "call": "arguments"}


def said_in(history: list[Item], *, is_first: bool) -> Iterator[Text]:
    """What is new in a request. Of the first, that is all."""
    tail = [*takewhile(lambda item: item.kind not in MODEL_SIDE, reversed(history))][::-1]
    for item in history if is_first else tail:
        if item.kind != "system":
            yield from (("call id", item.call_id), (_LABELS.get(item.kind, item.kind), item.text))


class Written:
    """The text and the reasoning among the pieces of an answer, each joined."""

    def __init__(self, pieces: Iterable[Text] = ()) -> None:
        self._by_kind = {"text": StringIO(), "reasoning": StringIO()}
        self.add(pieces)

    def add(self, pieces: Iterable[Text]) -> None:
        for kind, text in pieces:
            if kind in self._by_kind:
                self._by_kind[kind].write(text)

    def texts(self) -> Iterator[Text]:
        return ((kind, joined.getvalue()) for kind, joined in self._by_kind.items())


def noted_in(effects: Iterable[Effect]) -> Iterator[Text]:
    for effect in effects:
        if isinstance(effect, ToolChanged):
            yield from (("call id", effect.id), ("arguments", effect.arguments))
        elif isinstance(effect, Fault):
            yield "cause", effect.cause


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
