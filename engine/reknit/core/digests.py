"""Digests, jitter and fresh ids, all derived from their inputs so that a replay finds the same."""

import hashlib
import re
import uuid
from collections.abc import Callable
from typing import Generic, TypeVar

Part = TypeVar("Part")

_WITH_A_DIGIT = re.compile(r"\b[^\W\d]*\d\w*")


def digest(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode(errors="surrogatepass")).hexdigest()[:32]


def gist(status: int | None, complaint: str) -> str:
    """Ids and times differ each time that an error is stated, so words with a digit do not count."""
    return digest(status, _WITH_A_DIGIT.sub("", complaint))


class RunningDigest(Generic[Part]):
    """The digest of a list's parts, joined. If the list begins with the last one, only the rest is hashed."""

    def __init__(self) -> None:
        self._last = list[Part](), hashlib.sha256()

    def of(self, parts: list[Part], as_text: Callable[[Part], str], separator: bytes) -> str:
        known, state = self._last
        done, state = (len(known), state.copy()) if parts[: len(known)] == known else (0, hashlib.sha256())
        for at in range(done, len(parts)):
            state.update(separator if at else b"")
            state.update(as_text(parts[at]).encode(errors="surrogatepass"))
        self._last = parts, state
        return state.hexdigest()[:32]


def fraction(*parts: object) -> float:
    return int(digest(*parts)[:8], 16) / (1 << 32)


def fresh_uuid(*parts: object) -> str:
    return str(uuid.UUID(digest(*parts), version=4))
