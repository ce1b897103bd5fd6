"""`reknit status`, `reknit retry` and `reknit give-up`."""

import contextlib
import json
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from reknit.basics.plaintext import counted, inert
from reknit.status import Flight, OrderError, OrderName, Running, give_order, survey
from reknit_ui.cli.common import WRONG_USAGE, AsJson, DataDir, console, data_folder, print_json, stop
from reknit_ui.view.flights import COLUMNS, cells_of, doing, flights_of, hung_notices, named, now_in_ms, tone_of, who
from reknit_ui.view.tones import STYLES

if TYPE_CHECKING:
    from rich.console import Group

Turn = Annotated[str | None, typer.Argument(help="Its id in `reknit status`. Not needed if only one turn is stuck.")]
_WATCH_SECONDS = 0.5


def status(
    data_dir: DataDir = None,
    as_json: AsJson = False,
    line: Annotated[bool, typer.Option("--line", help="Print one line for a status line, or nothing.")] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Keep it up to date, until Ctrl-C.")] = False,
) -> None:
    folder = data_folder(data_dir)
    if as_json and line:
        stop("give either --json or --line", WRONG_USAGE)
    if watch:
        with contextlib.suppress(KeyboardInterrupt):
            _watch(folder, as_json=as_json, line=line)
    elif as_json:
        print_json(_as_json(survey(folder)))
    elif not line:
        console().print(_table(folder, survey(folder)))
    elif text := _line(survey(folder)):
        print(text)


def retry(turn: Turn = None, data_dir: DataDir = None) -> None:
    print(f"Retrying now: {_order(data_folder(data_dir), turn, 'retry')}")


def give_up(turn: Turn = None, data_dir: DataDir = None) -> None:
    print(f"Gave up: {_order(data_folder(data_dir), turn, 'give_up')}")


def _order(folder: Path, turn: str | None, order: OrderName) -> str:
    flight = _chosen(survey(folder), turn)
    try:
        give_order(folder, flight.id, order, flight.orders.get(order, ""))
    except OrderError as error:
        stop(f"nothing was done to {named(flight)}: {error}")
    return named(flight)


def _chosen(proxies: list[Running], turn: str | None) -> Flight:
    flights = flights_of(proxies)
    if turn is None:
        found = _stuck(flights) or flights
    else:
        found = [flight for flight in flights if flight.id == turn.strip().lower()]
    if len(found) > 1:
        choices = (f"  {named(flight)}: {doing(flight, now_in_ms())}" for flight in found)
        stop("\n".join(["name one of these turns by its id:", *choices]), WRONG_USAGE)
    if not found:
        stop("\n".join([f"no turn {f'`{turn}` ' if turn else ''}is in flight", *hung_notices(proxies)]))
    return found[0]


def _stuck(flights: list[Flight]) -> list[Flight]:
    return [flight for flight in flights if flight.state in ("waiting", "silent")]


def _watch(folder: Path, *, as_json: bool, line: bool) -> None:
    """A terminal is redrawn in place. Anything else gets each new state after the last."""
    from rich.live import Live

    out, last = console(), None
    is_redrawn = sys.stdout.isatty() and not as_json and not line
    with Live(console=out, auto_refresh=False) if is_redrawn else contextlib.nullcontext() as live:
        while True:
            proxies = survey(folder)
            if live:
                live.update(_table(folder, proxies), refresh=True)
            elif as_json:
                print(json.dumps(_as_json(proxies)), flush=True)
            elif (text := _line(proxies) if line else _printed(_table(folder, proxies))) != last:
                print(last := text, flush=True)
            time.sleep(_WATCH_SECONDS)


def _printed(table: "Group") -> str:
    out = console()
    with out.capture() as captured:
        out.print(table)
    return captured.get()


def _as_json(proxies: list[Running]) -> dict[str, Any]:
    now = now_in_ms()
    pids = {flight.id: proxy.entry.pid for proxy in proxies for flight in proxy.flights or ()}
    return {
        "proxies": [
            {"pid": proxy.entry.pid, "addresses": proxy.entry.addresses, "answers": proxy.flights is not None}
            for proxy in proxies
        ],
        "turns": [
            asdict(flight) | {"doing": doing(flight, now), "orders": list(flight.orders), "pid": pids[flight.id]}
            for flight in flights_of(proxies)
        ],
    }


def _line(proxies: list[Running]) -> str:
    """The turn that most needs a look: one that waits, or else one that is silent, and of those the oldest."""
    flights = flights_of(proxies)
    if not flights:
        return ""
    first = min(_stuck(flights) or flights, key=lambda each: (each.state != "waiting", each.is_helper))
    return f"{who(first)}: {doing(first, now_in_ms())}" + (f" (+{len(flights) - 1} more)" if flights[1:] else "")


def _table(folder: Path, proxies: list[Running]) -> "Group":
    from rich.console import Group
    from rich.table import Table
    from rich.text import Text

    if not proxies:
        return Group(Text(inert(f"No proxy is running on {folder}.")))
    flights, now = flights_of(proxies), now_in_ms()
    table = Table(*COLUMNS, box=None, pad_edge=False, header_style="dim")
    table.columns[0].no_wrap = table.columns[4].no_wrap = True
    for flight in flights:
        *cells, last = cells_of(flight, now)
        table.add_row(*map(Text, cells), Text(last, STYLES[tone_of(flight)]))
    where = ", ".join(" ".join([*each.entry.addresses[:1], f"(pid {each.entry.pid})"]) for each in proxies)
    return Group(
        table if flights else Text("No turn is in flight."),
        Text(f"\n{counted(len(proxies), 'proxy', 'proxies')}: {where}", "dim"),
        *(Text(notice, STYLES["warn"]) for notice in hung_notices(proxies)),
        *(
            [Text("`reknit retry TURN` tries again now; `reknit give-up TURN` ends it.", "dim")]
            if _stuck(flights)
            else []
        ),
    )
