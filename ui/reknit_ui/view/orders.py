"""Gives a person's orders to the proxies of a data folder, and says truly what came of each."""

import threading
from dataclasses import dataclass, field
from pathlib import Path

from reknit.basics.plaintext import one_line
from reknit.status import OrderError, OrderName, give_order
from reknit_ui.view.tones import Tone

_DONE: dict[OrderName, str] = {"retry": "retried", "give_up": "gave up on"}


@dataclass(frozen=True)
class Receipt:
    text: str
    tone: Tone


@dataclass
class Orders:
    _carried_out: dict[tuple[str, OrderName], str] = field(default_factory=dict)  # each with its mark
    _giving: threading.Lock = field(default_factory=threading.Lock)  # a second click waits to learn of the first

    def give(self, data_dir: Path, turn: str, order: OrderName, seen: str) -> Receipt:
        """`seen` is the order's mark in the row that the person saw, or empty if that row did not offer it."""
        with self._giving:
            try:
                give_order(data_dir, turn, order, seen)
            except OrderError as error:
                done = self._carried_out.get((turn, order))
                if done and seen in (done, ""):
                    return Receipt(f"You already {_DONE[order]} {turn}.", "good")
                return Receipt(one_line(f"Nothing was done to {turn}: {error}.", 400), "warn")
            self._carried_out[turn, order] = seen
        return Receipt(f"You {_DONE[order]} {turn}.", "good")
