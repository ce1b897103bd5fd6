"""Finds the parts of an error's message that may be private."""

import re
from collections.abc import Iterable, Iterator

from reknit.transcript.scrubbing.probes import Span
from reknit.transcript.scrubbing.public import is_public_word, is_version

_CHUNK = re.compile(r"""(?s)[{\[].*[}\]]|"[^"]*"|`[^`]*`|(?<!\w)'.*?'(?!\w)|\S+""")  # a quotation, or else a word
_PUNCTUATION = ".,:;!?()<>=-'\"`"
_AMOUNT = re.compile(r"(?i)(?:\d{1,7}|\d{1,3},\d{3}|\d,\d{3},\d{3})(?:\.\d{1,3})?(?:ms|[smhk%]|[kmg]b)?")
_PIECE = re.compile(r"[^._\[\]-]+")
_WORD = re.compile(r"\w+")
_LONG_NUMBER = re.compile(r"\d{4,}")
_PHRASE = 4  # so many words in a row that a request also holds are a quotation


class Echoes:
    """What the requests have said, which an error may repeat without quotation marks."""

    def __init__(self) -> None:
        self.heard: set[str] = set()
        self._unread: set[str] = set()  # most recordings have no error, so texts wait here until there is one
        self._phrases: set[tuple[str, ...]] = set()

    def hear(self, texts: Iterable[str]) -> None:
        new = set(texts) - self.heard
        self.heard |= new
        self._unread |= new

    def offsets_in(self, message: str) -> set[int]:
        """Of the characters that repeat a request."""
        while self._unread:
            self._phrases.update(_phrases_of(self._unread.pop()))
        words, offsets = list(_WORD.finditer(message)), set[int]()
        for length in range(1, _PHRASE + 1):
            for start in range(len(words) - length + 1):
                phrase = words[start : start + length]
                if tuple(word[0].lower() for word in phrase) in self._phrases:
                    offsets.update(range(phrase[0].start(), phrase[-1].end()))
        return offsets


def private_spans(message: str, echoes: Echoes) -> list[Span]:
    """Neighbours are joined into one."""
    echoed, spans, follows_private = echoes.offsets_in(message), list[Span](), False
    for chunk in _CHUNK.finditer(message):
        is_private = not _is_harmless(chunk[0]) or not echoed.isdisjoint(range(*chunk.span()))
        if is_private:
            start = spans.pop()[0] if follows_private else chunk.start()
            spans.append((start, chunk.end()))
        follows_private = is_private
    return spans


def _is_harmless(chunk: str) -> bool:
    """An amount, a common word, or a name made of such, as `gpt-4o` and `messages[1].content` are."""
    bare = chunk.strip(_PUNCTUATION)
    if not bare or _AMOUNT.fullmatch(bare):
        return True
    words = [piece for piece in _PIECE.findall(bare) if not is_version(piece)]
    return bool(words) and all(map(is_public_word, words))


def _phrases_of(text: str) -> Iterator[tuple[str, ...]]:
    words = _WORD.findall(text.lower())
    yield from ((number,) for number in _LONG_NUMBER.findall(text))
    if 1 < len(words) < _PHRASE:
        yield tuple(words)
    for start in range(len(words) - _PHRASE + 1):
        yield tuple(words[start : start + _PHRASE])
