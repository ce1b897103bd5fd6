"""Blanks credentials in what is written down, however a provider has spelled them."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from typing import Any

_SHORTEST = 8  # masking a dummy key such as "x" would wreck the recording
_CODE = rb"\\u(?:[dD][89abAB][0-9a-fA-F]{2}\\+u)?[0-9a-fA-F]{4}|%(?:25)*[0-9a-fA-F]{2}"
_CODED = re.compile(_CODE)
_ESCAPE = re.compile(_CODE + rb"|\\")
_PLUS_AS_SPACE = bytes.maketrans(b"+", b" ")


class Secrets:
    """Each is sought in the plain spelling of the data, and starred byte for byte, which keeps protobuf valid."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._known: dict[bytes, bytes] = {}  # each with its plain spelling
        for secret in known:
            self.add(secret)

    def add(self, secret: str) -> None:
        given = secret.encode(errors="replace")
        if len(plain := _plain(given)) >= _SHORTEST and not plain.isdigit():
            self._known = self._known | {given: plain}  # a worker may be masking with the old one

    def mask(self, data: bytes) -> bytes:
        plain = _plain(data) if self._known else data
        for given, secret in self._known.items():
            if secret in plain:
                data = _starred(data, secret)
            data = data.replace(given, b"*" * len(given))  # after a stray `%`, its start reads as an escape
        return data

    def mask_text(self, text: str) -> str:
        return self.mask(text.encode(errors="replace")).decode(errors="replace")

    def mask_json(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.mask_json(member) for key, member in value.items()}
        if isinstance(value, list | tuple):
            return [self.mask_json(member) for member in value]
        return self.mask_text(value) if isinstance(value, str) else value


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
