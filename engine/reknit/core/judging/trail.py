"""Tells apart conversations that begin alike, where no header names them, by what their histories go on to hold."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile

from reknit.core.interface.events import Item

ENDS_READ = 24  # items, at each end of a history
ANSWER_READ = 200  # characters
_MARKS_KEPT = 8


@dataclass(frozen=True, slots=True)
class Trail:
    """Short digests of a history. Hosts rewrite system prompts, reasoning and results, so those do not count."""

    start: tuple[str, ...] = ()  # of what was said from the model's first answer on; empty in a first request
    asked: tuple[str, ...] = ()  # of the user's last messages
    is_answered: bool = False
    answer: str = ""  # of the text that the last request got, if that is known

    @classmethod
    def of(cls, history: Sequence[Item]) -> "Trail":
        ends = [*history[:ENDS_READ], *history[ENDS_READ:][-ENDS_READ:]]
        said = [item for item in ends if item.kind == "call" or (item.kind in ("user", "assistant") and item.text)]
        start = [*dropwhile(lambda item: item.kind == "user", said)][:_MARKS_KEPT]
        asked = [item for item in said if item.kind == "user"][-_MARKS_KEPT:]
        return cls(tuple(_mark(item.name + item.text) for item in start), tuple(_mark(item.text) for item in asked))

    def answered(self, text: str = "") -> "Trail":
        return replace(self, is_answered=True, answer=text and _mark(text))

    def may_follow(self, earlier: "Trail") -> bool:
        """Only clear evidence says no, since a host may edit, trim or summarise its history."""
        if not self.start:
            return not earlier.start and not earlier.is_answered
        return (
            not earlier.start or self.start[0] == earlier.start[0] or not {*earlier.asked[-1:]}.isdisjoint(self.asked)
        )

    def likeness(self, earlier: "Trail") -> tuple[int, int]:
        """Greatest for the conversation of which this one repeats the most, and leaves out the least."""
        known = (*earlier.start, earlier.answer) if earlier.answer else earlier.start
        same = [ours == theirs for ours, theirs in zip(self.start, known, strict=False)]
        shared = [*same, False].index(False)
        return shared, shared - len(known)


def _mark(text: str) -> str:
    return f"{zlib.crc32(text[:ANSWER_READ].strip().encode(errors='replace')):x}"
