"""What one attempt said, and how much of that reached the host."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from os.path import commonprefix

from reknit_ui.view.blocks import Block

NEVER_SEEN, HELD_BACK = "the host never saw this", "held back so far"
_REPEATED = "said again, so left out"
_JOINED = "joined here to what the host already had"


@dataclass
class Passage:
    """An unbroken run of text, or of reasoning. `blocks` is its place in the conversation."""

    blocks: list[Block]
    pieces: list[str] = field(default_factory=list)


@dataclass
class Output:
    """Of one kind: text or reasoning."""

    passages: list[Passage] = field(default_factory=list)
    given: list[str] = field(default_factory=list)  # to the host

    @property
    def said(self) -> str:
        return "".join(piece for passage in self.passages for piece in passage.pieces)

    def hand_back(self, earlier: "Output") -> None:
        """A resumed attempt first delivers what its checkpoint covers, which the attempt before it had said."""
        given = "".join(self.given)
        if not self.said.startswith(given):
            covered = commonprefix([earlier.said[len("".join(earlier.given)) :], given])  # noqa: RUF071 (they are no paths)
            earlier.given = [*earlier.given, covered]  # a new list, since a copy shares the old one
            self.given = [given[len(covered) :]]

    def split(self, unseen: str, *, is_joined: bool) -> Iterator[tuple[Block, list[Block]]]:
        """Each passage's block, and its parts when it is split where the host's share begins and ends."""
        said, given = self.said, "".join(self.given)
        start = 0 if said.startswith(given) else max(0, said.rfind(given))
        end = start + len(given)
        for passage in self.passages:
            text, (whole,) = "".join(passage.pieces), passage.blocks
            cuts = max(0, start), max(0, end)
            yield whole, [*_split(whole, text, cuts, unseen, _JOINED if is_joined and start >= 0 else "")]
            start, end = start - len(text), end - len(text)


def _split(whole: Block, text: str, cuts: tuple[int, int], unseen: str, joined: str) -> Iterator[Block]:
    start, end = cuts
    if text[:start].strip():
        yield replace(whole, text=text[:start], note=_REPEATED, is_unseen=True)
    if text[start:end].strip():
        yield replace(whole, text=text[start:end], note=joined, tone="good" if joined else whole.tone)
    if text[end:].strip():
        yield replace(whole, text=text[end:], note=unseen, is_unseen=True)
