"""The three views of one step."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from reknit_ui.view.detail import Detail, Ruling

TABS = ("rule", "wire", "state")
_SIDE_BY_SIDE_FROM = 64


def render_detail(detail: Detail, tab: str, width: int) -> RenderableType:
    if tab == "state":
        return _state(detail)
    if tab == "wire":
        return _wire(detail, width)
    if not detail.rulings:
        return Text("No rule ran at this step. Press d for the next decision.", "dim")
    return Group(*(part for ruling in detail.rulings for part in _ruling(ruling)))


def _ruling(ruling: Ruling) -> Iterator[RenderableType]:
    yield Text.assemble((f"{ruling.section} ", "dim"), (ruling.rule, "bold cyan"), (f" → {ruling.outcome}", "bold"))
    if ruling.yaml:
        yaml = Text(ruling.yaml)
        yaml.highlight_regex(r"(?m)^[- ]+[\w.-]+:", "blue")
        yield from (Text(f"# {ruling.source}", "dim"), yaml)
    if ruling.passed_over:
        yield Text("\nWhy not the rules before it", "bold")
    for each in ruling.passed_over:
        reason = (f" wants {each.wanted}", "dim") if each.wanted else (" vetoed", "yellow")
        yield Text.assemble(each.rule, reason, no_wrap=True, overflow="ellipsis")
        yield _grid([Text(" "), Text(each.found)])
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
    return Group(_grid(*rows), Text("\n● changed at this step", "dim"))


def _grid(*rows: list[Text]) -> Table:
    table = Table.grid(padding=(0, 1))
    for row in rows:
        table.add_row(*row)
    for column in table.columns[:-1]:
        column.no_wrap = True
    table.columns[-1].overflow = "fold"
    return table
