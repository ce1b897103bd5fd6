"""What an attempt has written, as far as rules can see it. Memory and work stay bounded however long it runs."""

from bisect import bisect_left
from dataclasses import dataclass, field

from reknit.policy.facts import Value, bounded

_PROBE = 256  # characters at the end that must have come before, for it to count as repetition


@dataclass(slots=True)
class OutputSoFar:
    kind: str = ""
    size: int = 0
    judged_at: int = 0
    _text: list[str] = field(default_factory=list)
    _tail: list[str] = field(default_factory=list)

    def add(self, kind: str, text: str) -> None:
        self.kind, self.size = kind, self.size + len(text)
        self._tail.append(text)
        if kind == "text":
            self._text.append(text)

    def facts(self, window: int) -> dict[str, Value]:
        text, tail = bounded("".join(self._text)), "".join(self._tail)[-window:]
        self._text, self._tail, self.judged_at = [text], [tail], self.size
        repeated, period = _repetition(tail)
        return {
            "output.text": text or None,
            "output.kind": "arguments" if self.kind == "call" else self.kind or None,
            "output.size": self.size,
            "output.repeated": repeated,
            "output.repeats": repeated // period,
        }


def _repetition(text: str) -> tuple[int, int]:
    """How many characters at the end repeat those a fixed distance before them, and that distance."""
    earlier = text.rfind(text[-_PROBE:], 0, len(text) - 1)
    if earlier < 0 or not text:
        return 0, 1
    period = len(text) - _PROBE - earlier
    shifted = text[:-period]
    return bisect_left(range(1, len(shifted) + 1), True, key=lambda size: not text.endswith(shifted[-size:])), period
