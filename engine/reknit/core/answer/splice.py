"""Joins a continuation to the text that the host already has.

A continuation that starts with the end of that text has either repeated it, or goes on with more of the same: a run of
zeros, an equal row, another closing tag. Only a repeat that could hardly be anything else is trimmed. Otherwise the
splice fails, since either guess could change the answer without a trace.
"""

import re
from itertools import takewhile

from reknit.policy.settings import Continuation

_WORD = re.compile(r"(?<!\S)[^\W\d_]+(?=[,.;:!?]*(?!\S))")
_FIRST_WORD = re.compile(r"[^\W\d_]\w*")
_WORD_START = re.compile(r"(?<!\w)\S")
_STARTS_AND_ENDS_IN_A_PHRASE = re.compile(r"\w.*[^\W\d_]", re.DOTALL)


class Splice:
    """Holds back the start of a continuation until it is clear how much of it is a repeat."""

    def __init__(self, delivered: str, method: str, settings: Continuation) -> None:
        self.failed = False
        self.added = False  # something new, beyond whitespace
        self._joined = False
        self._delivered = delivered
        self._lowered = delivered.lower()
        self._gap = delivered.removeprefix(delivered.rstrip())
        self._is_prefill = method != "user_message"
        self._settings = settings
        self._pending = ""

    def feed(self, text: str) -> str:
        """The text that can safely be delivered now."""
        if self._joined:
            return self._adding(text)
        self._pending += text
        return "" if self._pending.lstrip().lower() in self._lowered else self.flush()

    def flush(self) -> str:
        if self._joined:
            return ""
        self._joined, rest = True, self._beyond_the_seam(self._pending)
        self.failed = rest is None
        return self._adding(rest or "")

    def _adding(self, text: str) -> str:
        self.added = self.added or bool(text.strip())
        return text

    def _beyond_the_seam(self, text: str) -> str | None:
        said, start, settings = self._delivered.strip(), text.lstrip(), self._settings
        lead = text.removesuffix(start)
        overlap = _overlap(said, start, settings.min_overlap)
        if overlap and overlap == said:
            return self._without_gap(start.removeprefix(said)) if self._is_all_again(lead) else None
        if overlap and self._is_phrase_again(overlap, lead):
            # A prefill goes on from the very character, and so may text that brings its own space.
            return None if self._is_prefill or lead else self._without_gap(start.removeprefix(overlap))
        starts_over = 0 < settings.restart_length <= len(said) and start.startswith(said[: settings.restart_length])
        only_repeats = len(start.rstrip()) >= settings.min_overlap and start.rstrip() in said
        if starts_over or only_repeats:
            return None
        if self._is_prefill:  # what else looks like an overlap is text
            return self._without_gap(text)
        if overlap or self._may_take_up_last_words(start.lower()) or self._may_start_over(start):
            return None
        has_two_spaces = self._gap == lead == " "  # models put their own before a word
        return start if has_two_spaces else text

    def _is_all_again(self, lead: str) -> bool:
        """The model has started over, or the server echoes a prefill: unless the text is a word, a row, or a run."""
        said = self._delivered.strip()
        unit, is_row = said + self._gap + lead, "\n" not in said and "\n" in self._gap and not self._is_prefill
        is_run = unit in (unit + unit)[1:-1]
        is_set_apart = not self._delivered.startswith(lead)
        return _WORD.search(said) is not None and not (said.isalpha() or is_row or is_run or is_set_apart)

    def _may_take_up_last_words(self, start: str) -> bool:
        """However short it is, an overlap that begins with a word may be that word again, or the rest of a cut one."""
        said = self._lowered.rstrip()
        ends = (said[found.start() :] for found in _WORD_START.finditer(said, max(0, len(said) - len(start))))
        return any(
            start.startswith(end) and any(map(str.isalnum, end)) and not (self._gap and start[len(end) :][:1].isalnum())
            for end in ends
        )

    def _may_start_over(self, start: str) -> bool:
        """The answer's first word comes again, where no new sentence or line is due."""
        said = self._delivered.strip()
        first, again = _FIRST_WORD.match(said), _FIRST_WORD.match(start)
        is_due = len(said) >= self._settings.restart_length and (said[-1:] in ".!?:" or "\n" in self._gap)
        return first is not None and again is not None and first[0] == again[0] and not is_due

    def _is_phrase_again(self, overlap: str, lead: str) -> bool:
        """Words that stop in mid-phrase, and were not already a pattern, are not written twice in a row on purpose."""
        before = self._delivered.rstrip().removesuffix(overlap)
        return (
            "\n" not in self._gap + lead
            and _STARTS_AND_ENDS_IN_A_PHRASE.fullmatch(overlap) is not None
            and len(set(_WORD.findall(overlap))) > 1
            and before.split()[-1:] != overlap.split()[-1:]
        )

    def _without_gap(self, text: str) -> str:
        """A repeat brings the whitespace at the seam again, and so does a prefill, which is sent without it."""
        shared = takewhile(lambda pair: pair[0] == pair[1], zip(self._gap, text, strict=False))
        return text[len(list(shared)) :]


def _overlap(said: str, text: str, shortest: int) -> str:
    """The longest end of `said` that `text` starts with, counting the whitespace that follows it in `text`."""
    at = said.find(text[:1], max(0, len(said) - len(text))) if text else -1
    while at >= 0:
        if text.startswith(said[at:]):
            gap = len(rest := text[len(said) - at :]) - len(rest.lstrip())
            return said[at:] if len(said) - at + gap >= min(shortest, len(said)) else ""
        at = said.find(text[:1], at + 1)
    return ""
