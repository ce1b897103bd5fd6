"""Decides which pieces of an answer reach the host now, and which wait."""

import math
from collections.abc import Container
from dataclasses import dataclass, field, replace
from itertools import takewhile

from reknit.core.interface.events import Piece

_OUTPUT = ("text", "reasoning", "other")


@dataclass(slots=True)
class Gate:
    """The output for one response. Pieces leave in the order they came, or not at all."""

    hold: str = "none"
    held: list[Piece] = field(default_factory=list)
    held_size: int = 0
    behind_call: bool = False
    flowing: bool = False  # this attempt has delivered something, or need not wait to
    delivered: bool = False
    text: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    joined: int = 0  # tokens that came in one piece with others
    continuable: bool = True
    last_output: str = ""
    checkpoint_at: int = 0  # how many held pieces the latest checkpoint covers
    output_since_checkpoint: bool = False

    def offer(self, piece: Piece) -> list[Piece]:
        """Take a piece, and return those that may go now."""
        kind = piece.kind
        if kind in _OUTPUT:
            self.output_since_checkpoint = True
            if kind == "text" == self.last_output and self.flowing and not self.held:  # the usual case, kept quick
                self.text.append(piece.text)
                return [piece]
            waits = self.hold == "all" or (self.hold == "reasoning" and kind == "reasoning" and not self.flowing)
            if not waits and not self.behind_call:
                self.held.append(piece)
                return self.release()
        elif kind == "call":
            self.behind_call = True
        elif kind != "bound" and self.flowing and not self.held:
            return [piece]
        elif kind == "filler":
            return []
        self.held.append(piece)
        self.held_size += piece.size
        return []

    def release(self) -> list[Piece]:
        pieces, self.held = self.held, []
        self.held_size = self.checkpoint_at = 0
        for piece in pieces:
            if piece.kind in _OUTPUT:
                self.flowing = self.delivered = True
                self.last_output = piece.kind
                if piece.kind == "text":
                    self.text.append(piece.text)
                elif piece.kind == "reasoning":
                    self.reasoning.append(piece.text)
                else:
                    self.continuable = False
        return pieces

    def reopen(self, hold: str) -> list[Piece]:
        """A request has come for the output that arrived while there was none."""
        self.hold = hold
        due = ("text", "other") if hold == "reasoning" else _OUTPUT if hold == "none" else ()
        return self.release() if any(piece.kind in due for piece in self.held) else []

    def opening(self) -> list[Piece]:
        """The structure that waits ahead of any output."""
        return list(takewhile(lambda piece: piece.kind == "frame", self.held))

    def drop_calls(self, keys: Container[str]) -> None:
        self.held = [piece for piece in self.held if piece.kind != "call" or piece.key not in keys]

    def stop_holding(self, key: str) -> list[Piece]:
        """The call has turned out to be the provider's own, so it is output like any other."""
        pieces = [
            replace(each, kind="other") if each.kind == "call" and each.key == key else each for each in self.held
        ]
        self.held, self.held_size, self.behind_call = [], 0, False
        return [going for piece in pieces for going in self.offer(piece)]

    def tokens(self, characters_each: int) -> int:
        """An estimate for what was delivered, since a cut stream reports no usage. A piece is at least a token."""
        said = [*self.text, *self.reasoning]
        return max(len(said) + self.joined, math.ceil(sum(map(len, said)) / characters_each))

    def mark_checkpoint(self) -> None:
        self.checkpoint_at, self.output_since_checkpoint = len(self.held), False

    def restart(self, *, from_checkpoint: bool) -> None:
        """A new attempt begins. A resumed one will not say again what its checkpoint covers."""
        self.held = self.held[: self.checkpoint_at] if from_checkpoint else []
        self.held_size = sum(piece.size for piece in self.held)
        self.behind_call = self.flowing = False
        self.mark_checkpoint()
