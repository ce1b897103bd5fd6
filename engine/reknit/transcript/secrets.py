"""Blanks credentials in what is written down, however a provider has spelled them."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from typing import Any

_SHORTEST = 8  # masking a dummy key such as "x" would wreck the recording
_WORD = re.compile(rb"[A-Z]?[a-z]{,13}|[A-Z]{,14}")  # such as the dummy key "anything"
_CODE = rb"\\u(?:[dD][89abAB][0-9a-fA-F]{2}\\+u)?[0-9a-fA-F]{4}|%(?:25)*[0-9a-fA-F]{2}"
_CODED = re.compile(_CODE)
_ESCAPE = re.compile(_CODE + rb"|\\")
_CUT_ESCAPE = re.compile(rb"(?:%[0-9a-fA-F]?|\\+u[0-9a-fA-F]{,3})\Z")
_PLUS_AS_SPACE = bytes.maketrans(b"+", b" ")


class Secrets:
    """Each is sought in the plain spelling of the data, and starred byte for byte, which keeps protobuf valid.

    One that is a plain word means something else in a prompt or an answer, so there it is left, with `words=False`.
    """

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._known: dict[bytes, bytes] = {}  # each with its plain spelling
        self._keys: dict[bytes, bytes] = {}  # those that are no words
        self._opening: re.Pattern[bytes] | None = None  # of any key
        for secret in known:
            self.add(secret)

    def add(self, secret: str) -> None:
        given = secret.encode(errors="replace")
        if len(plain := _plain(given)) >= _SHORTEST and not plain.isdigit() and given not in self._known:
            self._known = self._known | {given: plain}  # a worker may be masking with the old one
            if not _WORD.fullmatch(plain):
                self._keys = self._keys | {given: plain}
                self._opening = re.compile(b"|".join(map(_opening, self._keys.values())))

    def mask(self, data: bytes, *, words: bool = True) -> bytes:
        known = self._known if words else self._keys
        plain = _plain(data) if known else data
        for given, secret in known.items():
            if secret in plain:
                data = _starred(data, secret)
            data = data.replace(given, b"*" * len(given))  # after a stray `%`, its start reads as an escape
        return data

    def mask_text(self, text: str, *, words: bool = True) -> str:
        return self.mask(text.encode(errors="replace"), words=words).decode(errors="replace")

    def mask_json(self, value: Any, *, words: bool = True) -> Any:
        if isinstance(value, dict):
            return {key: self.mask_json(member, words=words) for key, member in value.items()}
        if isinstance(value, list | tuple):
            return [self.mask_json(member, words=words) for member in value]
        return self.mask_text(value, words=words) if isinstance(value, str) else value

    def may_begin_in(self, json: bytes) -> bool:
        """A quick look at all its strings. If it says no, `begun_in` would find nothing in any of them."""
        return bool(self._opening and self._opening.search(_plain(json)))

    def begun_in(self, text: bytes) -> bytes:
        """The longest start of a key that the text ends with, in plain spelling."""
        plain, longest = _plain(_CUT_ESCAPE.sub(b"", text)), b""
        for key in self._keys.values():
            at = plain.find(key[:1], -len(key))
            while at >= 0 and not key.startswith(plain[at:]):
                at = plain.find(key[:1], at + 1)
            if at >= 0 and len(plain) - at > len(longest):
                longest = plain[at:]
        return longest

    def mask_begun(self, text: bytes) -> bytes:
        """For a text that was cut in the middle of a key."""
        return _starred(text, begun) if len(begun := self.begun_in(text)) >= _SHORTEST else text


def _opening(key: bytes) -> bytes:
    """The key's first three bytes, or fewer where a string value then ends, be it in the middle of an escape."""
    first, second, third = (re.escape(key[at : at + 1]) for at in range(3))
    return rb'%s(?:%s%s|(?:%s)?(?:[%%u][0-9a-fA-F]{,3})?"(?!:))' % (first, second, third, second)


def _plain(data: bytes) -> bytes:
    """The one spelling that JSON's and URLs' escapes come down to, however often they were applied."""
    if b"%" in data or b"\\u" in data:  # few tokens hold either, and the pattern costs more than all the rest
        data = _CODED.sub(_decoded, data)
    return data.translate(_PLUS_AS_SPACE, b"\\")


def _decoded(code: re.Match[bytes]) -> bytes:
    if code[0].startswith(b"%"):
        return bytes.fromhex(code[0][-2:].decode())
    return bytes.fromhex(code[0].translate(None, b"\\u").decode()).decode("utf-16-be", "replace").encode()


def _starred(data: bytes, secret: bytes) -> bytes:
    offsets, masked = _Offsets(data), bytearray(data)
    first_character = len(secret.decode(errors="ignore")[:1].encode())
    for found in re.finditer(re.escape(secret), _plain(data)):
        start, end = offsets.after_backslashes(found.start()), offsets.before_backslashes(found.end())
        if data.endswith(b"\\", 0, start):  # an escape in JSON or a length in protobuf, so both bytes stay
            start = offsets.before_backslashes(found.start() + first_character)
        masked[start:end] = b"*" * (end - start)
    return bytes(masked)


class _Offsets:
    """Leads from a place in the plain spelling back to the data."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._places, self._shifts = [0], [0]
        for escape in _ESCAPE.finditer(data):
            self._shifts.append(self._shifts[-1] + len(escape[0]) - len(_plain(escape[0])))
            self._places.append(escape.end() - self._shifts[-1])

    def after_backslashes(self, place: int) -> int:
        return place + self._shifts[bisect_right(self._places, place) - 1]

    def before_backslashes(self, place: int) -> int:
        offset = self.after_backslashes(place)
        while self._data.endswith(b"\\", 0, offset):
            offset -= 1
        return offset
