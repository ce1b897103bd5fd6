"""What an attempt cost. `reknit stats` and the metrics both add these up."""

from typing import NamedTuple


class Tokens(NamedTuple):
    reported: int = 0
    estimated: int = 0


class Cost(NamedTuple):
    read: Tokens = Tokens()
    written: Tokens = Tokens()
    is_known: bool = True  # with no response, nothing says whether the model ran

    @property
    def in_all(self) -> Tokens:
        return Tokens(self.read.reported + self.written.reported, self.read.estimated + self.written.estimated)

    def wasted_by(self, action: str) -> Tokens:
        """After `continue`, the host keeps the text."""
        return self.read if action == "continue" else self.in_all


UNKNOWN_COST = Cost(is_known=False)
