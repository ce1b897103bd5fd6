"""What `reknit stats` prints. `command_for` gives the command that opens a recording."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from reknit.basics.plaintext import counted, inert, one_line
from reknit.lab.counting import Names, Place
from reknit.lab.stats import Stats
from reknit_ui.cli.common import console
from reknit_ui.view import figures
from reknit_ui.view.tables import drawn

_UNRECOVERED_SHOWN = 5
_MOST_PLACES = 100
_ELSEWHERE = Place("(other)", "(other)")


def print_stats(found: Stats, command_for: Callable[[str], str]) -> None:
    headline, statuses = (
        ", ".join(f"{cell.text} {cell.label}" for cell in cells)
        for cells in (figures.headline(found), figures.statuses(found))
    )
    console().print(headline, style="bold", soft_wrap=True)
    turns = counted(found.sums["turns"].total(), "turn")
    print(f"{turns} in {counted(found.files, 'file')}" + (statuses and f": {statuses}"))
    for table in figures.tables(found):
        if table.title == figures.UNRECOVERED:
            _print_unrecovered(found, command_for)
        else:
            console().print(drawn(table))


def stats_as_json(found: Stats, command_for: Callable[[str], str]) -> dict[str, Any]:
    return {
        **found.at(),
        "by_model": _by_model(found),
        "losses": _commonest(found.sums["loss"], "class", "model", "upstream", "why"),
        "unrecovered": [
            {
                **dict(zip(("class", "model", "upstream"), latest.kind, strict=False)),
                "cause": latest.cause,
                "count": times,
                "turns": turns,
                "file": latest.file,
                "turn": latest.turn,
                "open": command_for(latest.file),
            }
            for latest, times, turns in found.commonest_unrecovered
        ],
        "statuses": {status: count for (status,), count in found.sums["status"].items()},
        "faults": _commonest(found.sums["fault_by_destination"], "class", "model", "upstream"),
        "rules": _objects(found.retries(by_rule=True), "rule", "retries", "recovered"),
        "retries": _objects(found.retries(by_rule=False), "retry", "retries", "recovered"),
        "silences": _objects(
            found.longest_silences, "model", "upstream", "deadline", "longest_ms", "deadline_ms", "file"
        ),
    }


def _commonest(sums: Counter[Names], *keys: str) -> list[dict[str, Any]]:
    return _objects([(*names, count) for names, count in sums.most_common()], *keys, "count")


def _objects(rows: Iterable[Names], *keys: str) -> list[dict[str, Any]]:
    return [dict(zip(keys, row, strict=True)) for row in rows]


def _by_model(found: Stats) -> list[dict[str, Any]]:
    """A client can make up any number of names, so the rare ones share a row."""
    busiest = found.busiest_places
    rows = [(place, found.at(place)) for place in sorted(busiest[:_MOST_PLACES])]
    rows += [(_ELSEWHERE, found.at(*rare))] if (rare := busiest[_MOST_PLACES:]) else []
    return [{"model": place.model[:200], "upstream": place.upstream} | each for place, each in rows]


def _print_unrecovered(found: Stats, command_for: Callable[[str], str]) -> None:
    """Not as a table, so that each command can be copied."""
    console().print(f"\n{figures.UNRECOVERED}", style="bold")
    commonest = found.commonest_unrecovered
    for latest, times, _ in commonest[:_UNRECOVERED_SHOWN]:
        print(one_line(f"  {latest.fault_class} from {latest.model} at {latest.upstream}, {counted(times, 'time')}"))
        print(f"      {one_line(latest.cause, 120)}")
        print(inert(f"      {command_for(latest.file)}    # turn {latest.turn}"))
    if commonest[_UNRECOVERED_SHOWN:]:
        print(f"  and {counted(len(commonest) - _UNRECOVERED_SHOWN, 'more kind')}, which --json lists")
