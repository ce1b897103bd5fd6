"""The conversation, or a request as it was sent. Only a window of blocks is laid out, which grows as it scrolls."""

from collections.abc import Iterator
from itertools import groupby

from rich.style import Style
from rich.text import Text
from textual import events
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from reknit_ui.view.blocks import WINDOW, Block, Shown
from reknit_ui.view.search import pattern_of
from reknit_ui.view.sent import sent_at
from reknit_ui.view.tones import STYLES
from reknit_ui.view.trace import Trace

READING_TABS = ("conversation", "request")
_MARKS = {"user": "❯ ", "call": "● ", "result": "└ ", "fault": "✗ ", "event": "↳ ", "before": "- ", "after": "+ "}  # noqa: RUF001
_TEXT_STYLES = {"system": "dim", "reasoning": "dim italic", "event": "dim", "before": "red", "after": "green"}
_CLOSE_UP = ("result", "attachment", "pointer", "before", "after", "added")  # these belong to the block above


class Reading(ScrollView, can_focus=True):
    def __init__(self) -> None:
        super().__init__()
        self.about = ""
        self._subject: object = None
        self._blocks: list[Block] = []
        self._step = 0
        self._place = 0  # of the block to keep in sight
        self._match: tuple[int | None, str] = None, ""  # the place of the block that holds a search's words, and those
        self._drawn = range(0)
        self._laid_out: dict[int, list[Strip]] = {}
        self._lines: list[tuple[int, Strip]] = []
        self._opened: set[int] = set()  # the places of blocks that were folded or unfolded by hand
        self._is_unfolded = False

    def show(self, trace: Trace, tab: str, step: int, words: str) -> None:
        """With `words` if a search found them in the step's row."""
        sent = sent_at(trace.steps, step) if tab == "request" else None
        subject = tab, sent and sent.opened.command.attempt
        if subject != self._subject:
            self._opened.clear()
        elif sent:
            return
        before = self._place if subject == self._subject else None
        found = None
        if tab == "conversation":
            through = trace.rows[trace.row_number(step)].last
            found = trace.conversation.place_of_match(words, through) if words else None
            self._place = trace.conversation.place_of(through) if found is None else found
            blocks, self.about = trace.conversation.blocks, ""
        else:
            blocks = sent.blocks() if sent else [Block("event", -1, "Nothing has been sent yet.")]
            self._place, self.about = len(blocks) - 1, sent.about if sent else ""
        if is_new_match := (found, words) != self._match:
            self._opened -= {found, self._match[0]}
        if blocks is not self._blocks or is_new_match:
            self._laid_out.clear()
        self._subject, self._blocks, self._match = subject, blocks, (found, words)
        if is_new_match or self._place != before or step != self._step or self._drawn.stop > len(blocks):
            self._reveal()
        else:  # the recording has grown, and the reader keeps their place
            self._lay_out(self._drawn)
        self._step = step

    def unfold_all(self) -> None:
        self._is_unfolded = not self._is_unfolded
        self._opened.clear()
        self.on_resize()

    def on_resize(self) -> None:
        self._laid_out.clear()
        self._reveal()

    def on_click(self, click: events.Click) -> None:
        offset = click.get_content_offset(self)
        if offset and (line := offset.y + self.scroll_offset.y) < len(self._lines):
            place = self._lines[line][0]
            if (leads_to := self._blocks[place].leads_to) is not None and line == self._top_of(place):
                self._reveal(leads_to)
            else:
                self._opened ^= {place}
                del self._laid_out[place]
                self._lay_out(self._drawn)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.call_later(self._grow)

    def render_line(self, y: int) -> Strip:
        at, width = y + self.scroll_offset.y, self.scrollable_content_region.width
        if at >= len(self._lines):
            return Strip.blank(width, self.rich_style)
        place, strip = self._lines[at]
        is_selected = 0 <= self._blocks[place].step == self._blocks[self._place].step
        gutter = Text.styled("▌" if is_selected else " ", "blue").render(self.app.console)
        return Strip([*gutter, *strip]).adjust_cell_length(width, Style()).apply_style(self.rich_style)

    def _grow(self) -> None:
        drawn, top = self._drawn, self.scroll_offset.y
        if top == 0 and drawn.start:
            self._lay_out(range(max(0, drawn.start - WINDOW), drawn.stop))
            self._scroll(self._top_of(drawn.start))
        elif top >= self.max_scroll_y and drawn.stop < len(self._blocks):
            self._lay_out(range(drawn.start, min(len(self._blocks), drawn.stop + WINDOW)))

    def _reveal(self, place: int | None = None) -> None:
        """What led up to it matters more than what follows, so it sits low in the pane."""
        place = self._place if place is None else place
        if self._blocks and self.size.width:
            self._lay_out(range(max(0, place - WINDOW), min(len(self._blocks), place + WINDOW)))
            lines = self._laid_out[place]
            marked = (at for at, line in enumerate(lines) if any(each.style and each.style.reverse for each in line))
            above = max(0, self.size.height * 9 // 10 - len(lines))
            self._scroll(self._top_of(place) + next((at - self.size.height // 2 for at in marked), -above))

    def _scroll(self, line: int) -> None:
        self.scroll_to(y=line, animate=False, immediate=True, force=True)

    def _top_of(self, place: int) -> int:
        return sum(len(self._laid_out[each]) for each in range(self._drawn.start, place))

    def _lay_out(self, places: range) -> None:
        width = max(self.size.width - 2, 12)  # less the gutter and the scroll bar
        for place in places:
            if place not in self._laid_out:
                words = self._match[1] if place == self._match[0] else ""
                is_open = (place in self._opened) != (self._is_unfolded or bool(words))
                self._laid_out[place] = [*self._strips(self._blocks[place].shown(), width, words, is_open=is_open)]
        self._drawn, self._lines = places, [(place, strip) for place in places for strip in self._laid_out[place]]
        self.virtual_size = Size(0, len(self._lines))
        self.refresh()

    def _strips(self, block: Shown, width: int, words: str, *, is_open: bool) -> Iterator[Strip]:
        console, indent = self.app.console, "  " * (block.kind in ("result", "attachment"))
        margin = Text(indent + ("┆ " if block.is_unseen else "  "), "yellow")
        if block.kind not in _CLOSE_UP and block.step >= 0:
            yield Strip([])
        heading = _heading(block)
        if block.kind == "turn":
            heading.append(" " + "─" * (width - heading.cell_len - 1), "dim")
        for lead, text in ((Text(indent), heading), *((margin, text) for text in _body(block, is_open=is_open))):
            if words and text is not heading:
                text.highlight_regex(pattern_of(words), "reverse")
            for line in text.wrap(console, width - lead.cell_len, tab_size=4):
                yield Strip(Text.assemble(lead, line).render(console))


def _heading(block: Shown) -> Text:
    heading = Text.assemble((_MARKS.get(block.kind, "") + block.title, f"bold {STYLES[block.tone]}"))
    if block.note:
        heading.append(f"  {block.note}", "yellow" if block.is_unseen else "green" if block.tone == "good" else "dim")
    return heading.append(f"  ◀ {block.pointed_at}", "red") if block.pointed_at else heading


def _body(block: Shown, *, is_open: bool) -> Iterator[Text]:
    style = "dim" if block.is_unseen else _TEXT_STYLES.get(block.kind, "")
    for is_folded, stretches in groupby(block.stretches, lambda each: bool(each.more) and not is_open):
        if is_folded:
            yield from (Text(f"… {each.more} (u unfolds)", "blue") for each in stretches)
        else:
            yield Text("".join(each.text for each in stretches).removesuffix("\n"), style)
    yield from (Text(f"[{each.label}]", "dim") for each in block.attachments)
