"""Decides which pieces of an answer reach the host now, and which wait."""

from dataclasses import dataclass, field

from reknit.core.events import Piece

_OUTPUT = ("text", "reasoning", "other")


@dataclass(slots=True)
class Gate:
    """The output for one response. Pieces leave in the order they came, or not at all."""

    hold: str = "none"
    held: list[Piece] = field(default_factory=list)
    held_size: int = 0
    behind_call: bool = False
    flowing: bool = False  # this attempt has delivered something
    delivered: bool = False
    text: list[str] = field(default_factory=list)
    continuable: bool = True
    last_output: str = ""
    checkpoint_at: int = 0  # how many held pieces the latest checkpoint covers
    output_since_checkpoint: bool = False

    def offer(self, piece: Piece) -> list[Piece]:
        """Take a piece, and return those that may go now."""
        kind = piece.kind
        if kind in _OUTPUT:
            self.output_since_checkpoint = True
            if kind == "text" and self.flowing and not self.held:  # the usual case, and the one that must be quick
                self.last_output = kind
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
                elif piece.kind == "other":
                    self.continuable = False
        return pieces

    def reopen(self, hold: str) -> list[Piece]:
        """A request has come for the output that arrived while there was none."""
        self.hold = hold
        due = ("text", "other") if hold == "reasoning" else _OUTPUT if hold == "none" else ()
        return self.release() if any(piece.kind in due for piece in self.held) else []

    def drop_calls(self) -> None:
        """Remove the calls, and whatever was waiting only to accompany them."""
        kept: list[Piece] = []
        before_call = False
        for piece in reversed(self.held):
            if piece.kind == "call" or piece.kind in _OUTPUT:
                before_call = piece.kind == "call"
            if piece.kind != "call" and not (piece.kind == "bound" and before_call):
                kept.append(piece)
        self.held = kept[::-1]

    def mark_checkpoint(self) -> None:
        self.checkpoint_at, self.output_since_checkpoint = len(self.held), False

    def restart(self, *, from_checkpoint: bool) -> None:
        """A new attempt begins. A resumed one will not say again what its checkpoint covers."""
        self.held = self.held[: self.checkpoint_at] if from_checkpoint else []
        self.held_size = sum(piece.size for piece in self.held)
        self.behind_call = self.flowing = False
        self.mark_checkpoint()
