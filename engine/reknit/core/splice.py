"""Joins a continuation to the text that the host already has."""

from reknit.policy.settings import Continuation


class Splice:
    """Holds back the start of a continuation until it is clear how much of it is a repeat."""

    def __init__(self, delivered: str, settings: Continuation) -> None:
        self.restarted = False
        self.joined = False
        self._delivered = delivered
        self._settings = settings
        self._pending = ""

    def feed(self, text: str) -> str:
        """The text that can safely be delivered now."""
        if self.joined:
            return text
        self._pending += text
        return "" if self._pending.lstrip() in self._delivered else self.flush()

    def flush(self) -> str:
        if self.joined:
            return ""
        self.joined = True
        for candidate in (self._pending, self._pending.lstrip()):
            if overlap := self._overlap(candidate):
                return candidate[overlap:]
        opening, length = self._delivered.lstrip(), self._settings.restart_length
        if 0 < length <= len(opening) and self._pending.lstrip().startswith(opening[:length]):
            self.restarted = True
            return ""
        # Whitespace at the seam often comes twice: a prefill is sent without it, and models add their own.
        gap = self._delivered[len(self._delivered.rstrip()) :]
        return self._pending.removeprefix(gap)

    def _overlap(self, text: str) -> int:
        """The length of the longest end of the delivered text that `text` starts with."""
        delivered = self._delivered
        shortest = min(max(self._settings.min_overlap, 1), len(delivered))
        if len(text) < shortest:
            return 0
        at = delivered.find(text[:shortest], max(0, len(delivered) - len(text)))
        while at >= 0:
            if text.startswith(delivered[at:]):
                return len(delivered) - at
            at = delivered.find(text[:shortest], at + 1)
        return 0
