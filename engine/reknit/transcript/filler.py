"""Filler that repeats itself where the text that it replaces did, and nowhere else."""

from collections.abc import Mapping
from hashlib import blake2s

_LETTERS = "xyzwvbcdghijkmopq"  # none is in `true`, `false`, `null` or a number
_CONTEXT = 32
_HALF_A_PAIR = "\ud83c"
_OUTSIDE_STRINGS = set('{}[]:," \t\r\n.+-')
_BARE_WORDS = ("true", "false", "null", "e", "E")  # the last two are exponents
_ESCAPES = set('"\\/bfnrtu')


class Filler:
    """Masks one text, which may come in fragments.

    Each letter is drawn from a keyed hash of the last few characters. So a loop stays a loop, equal texts stay equal,
    and without the key a guess at the text cannot be checked. The first few would give away single characters, so
    they are all `opening`. `spared` are characters that stay if they come at their offsets.
    """

    def __init__(self, key: bytes, opening: str = "x", spared: Mapping[int, str] | None = None) -> None:
        self._key, self._opening, self._spared = key, opening, spared or {}
        self._offset = -1
        self._recent = ""

    def __call__(self, fragment: str) -> str:
        return "".join(map(self._character, fragment))

    def _character(self, character: str) -> str:
        self._offset += 1
        drawn = self._drawn(character, _LETTERS)
        return character if self._spared.get(self._offset) == character else drawn

    def _drawn(self, character: str, choices: str) -> str:
        self._recent = self._recent[1 - _CONTEXT :] + character
        if len(self._recent) < _CONTEXT:
            drawn = _LETTERS.index(self._opening)
        else:
            drawn = blake2s(self._key + self._recent.encode(errors="surrogatepass")).digest()[0]
        return broken_unicode_in(character) or choices[drawn % len(choices)]


class JsonFiller(Filler):
    """JSON text stays exactly as valid, or as cut, as it was."""

    def __init__(self, key: bytes) -> None:
        super().__init__(key)
        self._in_string = self._escaped = False
        self._depth = 0
        self._word = ""

    def _character(self, character: str) -> str:
        if not self._in_string:
            self._recent = self._recent if self._depth else ""  # some providers send the whole arguments twice
            self._depth += (character == "{") - (character == "}")
            self._in_string = character == '"'
            drawn = self._drawn(character, "123456789" if character.isdigit() else _LETTERS)
            self._word = self._word[-5:] + character if character.isalpha() else ""
            is_literal = self._word and any(word.startswith(self._word) for word in _BARE_WORDS)
            return character if is_literal or character in _OUTSIDE_STRINGS else drawn
        escaped, self._escaped = self._escaped, character == "\\" and not self._escaped
        self._in_string = escaped or character != '"'
        drawn = self._drawn(character, _LETTERS)
        if escaped and character not in _ESCAPES:
            return "\n"  # which breaks the string as well
        return character if not self._in_string or character < " " else drawn


def broken_unicode_in(text: str) -> str:
    """One half of a surrogate pair, always the same, if the text has any."""
    return _HALF_A_PAIR if not text.isascii() and any("\ud800" <= each <= "\udfff" for each in text) else ""
