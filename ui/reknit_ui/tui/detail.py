"""The three views of one step."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from reknit.basics.plaintext import counted
from reknit_ui.view.detail import Detail, Ruling
from reknit_ui.view.tables import grid_of, terms_text

TABS = ("rule", "wire", "state")
_SIDE_BY_SIDE_FROM = 64


def render_detail(detail: Detail, tab: str, width: int, *, is_unfolded: bool = False) -> RenderableType:
    if tab == "state":
        return _state(detail)
    if tab == "wire":
        return _wire(detail, width)
    if not detail.rulings:
        return Text("No rule ran at this step. Press d for the next decision.", "dim")
    return Group(*(part for ruling in detail.rulings for part in _ruling(ruling, is_unfolded)))


def _ruling(ruling: Ruling, is_unfolded: bool) -> Iterator[RenderableType]:
    yield Text.assemble((f"{ruling.section} ", "dim"), (ruling.rule, "bold cyan"), (f" → {ruling.outcome}", "bold"))
    if ruling.yaml:
        yaml = Text(ruling.yaml)
        yaml.highlight_regex(r"(?m)^[- ]+[\w.-]+:", "blue")
        yield from (Text(f"# {ruling.source}", "dim"), yaml)
    shown = [each for each in ruling.passed_over if each.is_near or is_unfolded]
    if shown:
        yield Text("\nWhy not the rules before it" if is_unfolded else "\nVetoed, or nearly acted", "bold")
    for each in shown:
        reason = (f" wants {each.wanted}", "dim") if each.wanted else ""
        yield Text.assemble(each.rule, reason, no_wrap=True, overflow="ellipsis")
        yield grid_of([[Text(" "), Text(each.found, "" if each.wanted else "yellow")]])
    if folded := len(ruling.passed_over) - len(shown):
        yield Text(f"▸ {counted(folded, 'other rule')} did not match: press 1", "dim")
    if ruling.terms:
        yield from (Text(), terms_text(ruling.terms))
    yield Text()


def _wire(detail: Detail, width: int) -> RenderableType:
    upstream = Text.assemble((f"{detail.title}\n", "bold"), detail.decoded.rstrip())
    raw = Text.assemble(("\nRaw\n", "bold"), (detail.raw, "dim")) if detail.raw else Text()
    host = Text.assemble(("The host received\n", "bold"), detail.host)
    if width < _SIDE_BY_SIDE_FROM:
        return Group(upstream, Text(), host, raw)
    table = Table.grid(padding=(0, 2), expand=True)
    table.add_column(ratio=1, overflow="fold")
    table.add_column(ratio=1, overflow="fold")
    table.add_row(Group(upstream, raw), host)
    return table


def _state(detail: Detail) -> RenderableType:
    rows = [
        [
            Text("●" if each.changed else " ", "yellow"),
            Text(each.name, "dim"),
            Text(each.value, "bold yellow" if each.changed else ""),
        ]
        for each in detail.state
    ]
    return Group(grid_of(rows), Text("\n● changed at this step\n", "dim"), terms_text(detail.state_terms))
