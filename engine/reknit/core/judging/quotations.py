"""Finds where an error quotes the request, since those words say nothing about the fault.

Words that both hold are not yet a quotation: users paste errors, and providers then say the same again. The error
must also set them apart as someone else's, in one of three ways.

    'content': 'why is my prompt too lo...'     a text from its start, in quotation marks
    near "my prompt too long"                   an excerpt, in quotation marks
    failed on: why is my prompt too long        a text from its start, with no marks, to its end or to a cut

Only letters and digits are compared, so no way of escaping the rest hides a quotation.
"""

import re
import string
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate

from reknit.basics.json_paths import strings_in, walk
from reknit.policy.facts import bounded
from reknit.policy.settings import Reading

_ESCAPE = re.compile(r"\\(?:u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|x[0-9a-fA-F]{2}|[0-7]{3}|[nrtbf])|&#?\w{2,6};")
_ESCAPED_MARKS = {r"\n": "\n", r"\u2026": "…"} | dict.fromkeys((r"\u0022", r"\u0027", "&quot;", "&#39;", "&#x27;"), '"')

# These look at the gap between two words.
_CUTS = re.compile(r"\.\.\.|…")
_OPENS = re.compile(r"""(?s).["'`](?! )|[“\u2018«「]|\.\.\.|…""")
_CLOSES = re.compile(r"""(?s)["`”»」]|.['\u2019]|['\u2019].|\.\.\.|…""")
_INTRODUCES = re.compile(r"[:\uff1a=\n(\[>]")
_GOES_ON = re.compile(r" *|:.*")
_FOLLOWS_A_KEY = re.compile(r"""["']+ *:""")

_NO_COINCIDENCE = 32  # letters
_LEAD_IN = 24  # letters
_MOST_EXCERPTS = 32  # each costs a search of the whole request


class Quotations:
    """Those that one error makes of one request. Both may be any JSON."""

    def __init__(self, request: object, error: object, reading: Reading) -> None:
        self._request = request
        self._error = [(place, text) for place, text in walk(error, reading.echoes) if isinstance(text, str)]
        self._own_keys = {place.rpartition(".")[2] for place in (*reading.errors.message, *reading.errors.object)}
        # A letter that the error never spells out may be there as an escape, so it counts on neither side.
        spelled = {letter for _, text in self._error if not text.isascii() for letter in text if letter.isalpha()}
        self._letters = "".join(sorted(spelled.union(string.ascii_letters, string.digits)))
        self._excerpts_left = _MOST_EXCERPTS

    def rest_of_error(self) -> str:
        """Each of its texts on a line."""
        keyed = ((next((step for step in at[::-1] if isinstance(step, str)), ""), text) for at, text in self._error)
        return "\n".join(self.taken_from(text, is_message=key in self._own_keys) for key, text in keyed)

    def taken_from(self, text: str, *, is_message: bool = True) -> str:
        """With `…` for each quotation. The words with which a message begins are the provider's own."""
        if _is_name(text := bounded(text)):
            return text
        words, kept, kept_from, first = _Words(text, self._letters), [], 0, 0
        while first < len(words.found):
            last = None if self._begins_message(words, first, is_message) else self._end_of_quotation(words, first)
            if last is not None and not _is_name(words.as_written(first, last)):
                kept.append(text[kept_from : words.found[first].start()])
                kept_from, first = words.found[last].end(), last
            first += 1
        return "…".join([*kept, text[kept_from:]])

    def _begins_message(self, words: "_Words", first: int, is_message: bool) -> bool:
        """Also that of an error which a gateway has wrapped in its own."""
        if first == 0:
            return is_message and not _OPENS.search(words.gaps[0])
        return words.found[first - 1][0] in self._own_keys and bool(_FOLLOWS_A_KEY.match(words.gaps[first]))

    def _end_of_quotation(self, words: "_Words", first: int) -> int | None:
        unmarked = self._end_of_unmarked(words, first)
        if not _OPENS.search(words.gaps[first]):
            return unmarked
        ends = words.before_closing_marks[bisect_left(words.before_closing_marks, first) :]
        marked = _last(ends, lambda last: self._begins_a_text(words.letters(first, last)))
        found = [last for last in (marked, unmarked) if last is not None]
        return max(found) if found else self._end_of_excerpt(words, first, ends)

    def _end_of_unmarked(self, words: "_Words", first: int) -> int | None:
        last = _last(range(first, len(words.found)), lambda last: self._begins_a_text(words.letters(first, last)))
        if last is None:
            return None
        letters, after = words.letters(first, last), words.gaps[last + 1]
        is_whole, stops = self._text_from(letters) == letters, not _GOES_ON.fullmatch(after)
        if len(letters) >= _NO_COINCIDENCE:
            return last if is_whole or stops else None
        is_introduced = first == 0 or _INTRODUCES.search(words.gaps[first])
        return last if is_introduced and ((is_whole and stops) or _CUTS.search(after)) else None

    def _end_of_excerpt(self, words: "_Words", first: int, ends: list[int]) -> int | None:
        if not ends or not self._excerpts_left or _is_name(words.as_written(first, ends[0])):
            return None
        self._excerpts_left -= 1
        last = _last(ends, lambda last: words.letters(first, last) in self._all_texts)
        # If the request also has the words that lead up to it, then it is the request that quotes an error.
        return None if last is None or words.letters(first, last, _LEAD_IN) in self._all_texts else last

    def _begins_a_text(self, letters: str) -> bool:
        return self._text_from(letters).startswith(letters)

    def _text_from(self, letters: str) -> str:
        at = bisect_left(self._texts, letters)
        return self._texts[at] if at < len(self._texts) else ""

    @cached_property
    def _texts(self) -> list[str]:
        """The letters of each text of the request, sorted."""
        only_letters = defaultdict[int, str | None](lambda: None, {ord(letter): letter for letter in self._letters})
        texts = {text for text in strings_in(self._request, keys=False) if not _is_name(text)}
        return sorted(_ESCAPE.sub("", text).translate(only_letters) for text in texts)

    @cached_property
    def _all_texts(self) -> str:
        return "\n".join(self._texts)


class _Words:
    def __init__(self, text: str, letters: str) -> None:
        self._text = text
        plain = _ESCAPE.sub(lambda escape: _ESCAPED_MARKS.get(escape[0], " ") * len(escape[0]), text)
        word = re.compile(f"[{letters}]+")
        self.found = list(word.finditer(plain))
        # One before each word and one after the last. The end of the text closes whatever is open.
        self.gaps = [gap.replace("\\", "") for gap in word.split(f' {plain}"')]
        self.before_closing_marks = [at for at, gap in enumerate(self.gaps[1:]) if _CLOSES.search(gap)]
        self._letters = "".join(each[0] for each in self.found)
        self._offsets = [0, *accumulate(len(each[0]) for each in self.found)]

    def letters(self, first: int, last: int, lead_in: int = 0) -> str:
        return self._letters[max(0, self._offsets[first] - lead_in) : self._offsets[last + 1]]

    def as_written(self, first: int, last: int) -> str:
        return self._text[self.found[first].start() : self.found[last].end()]


def _is_name(text: str) -> bool:
    """An error that repeats a path, an id or a type is pointing at it, and that is evidence."""
    return text.isascii() and " " not in text


def _last(ends: Sequence[int], holds: Callable[[int], bool]) -> int | None:
    """`holds` is true of the first few, if of any."""
    if not ends or not holds(ends[0]):
        return None
    return ends[bisect_left(ends, True, lo=1, key=lambda end: not holds(end)) - 1]
