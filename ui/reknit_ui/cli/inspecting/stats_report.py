"""What `reknit stats` prints. `command_for` gives the command that opens a recording."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from reknit.basics.plaintext import counted, inert, one_line
from reknit.lab.counting import Figures, Place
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
        for cells in (figures.headline(found.total), figures.statuses(found))
    )
    console().print(headline, style="bold", soft_wrap=True)
    print(
        f"{counted(found.statuses.total(), 'turn')} in {counted(found.files, 'file')}" + (statuses and f": {statuses}")
    )
    for table in figures.tables(found):
        if table.title == figures.UNRECOVERED:
            _print_unrecovered(found, command_for)
        else:
            console().print(drawn(table))


def stats_as_json(found: Stats, command_for: Callable[[str], str]) -> dict[str, Any]:
    return {
        **asdict(found.total),
        "by_model": _by_model(found),
        "losses": [
            {"class": name, **place._asdict(), "why": why, "count": count}
            for (name, place, why), count in found.losses.most_common()
        ],
        "unrecovered": [
            {
                "class": each.latest.fault.fault_class,
                **each.latest.place._asdict(),
                "cause": each.latest.fault.cause,
                "count": each.count,
                "turns": each.turns,
                "file": each.latest.file,
                "turn": each.latest.turn,
                "open": command_for(each.latest.file),
            }
            for each in found.commonest_unrecovered
        ],
        "statuses": found.statuses,
        "faults": [
            {"class": key[0], "model": key[1], "upstream": key[2], "count": count}
            for key, count in found.faults.most_common()
        ],
        "rules": [{"rule": rule, **asdict(tally)} for rule, tally in found.busiest_rules],
        "retries": [{"retry": number, **asdict(tally)} for number, tally in sorted(found.by_retry.items())],
        "silences": [
            {"model": key[0], "upstream": key[1], "deadline": key[2], **asdict(each)}
            for key, each in sorted(found.silences.items())
        ],
    }


def _by_model(found: Stats) -> list[dict[str, Any]]:
    """A client can make up any number of names, so the rare ones share a row."""
    busiest = found.busiest_places
    rows, rare = sorted(busiest[:_MOST_PLACES]), [each for _, each in busiest[_MOST_PLACES:]]
    rows += [(_ELSEWHERE, sum(rare, Figures()))] if rare else []
    return [{"model": place.model[:200], "upstream": place.upstream} | asdict(each) for place, each in rows]


def _print_unrecovered(found: Stats, command_for: Callable[[str], str]) -> None:
    """Not as a table, so that each command can be copied."""
    console().print(f"\n{figures.UNRECOVERED}", style="bold")
    commonest = found.commonest_unrecovered
    for each in commonest[:_UNRECOVERED_SHOWN]:
        latest = each.latest
        where = f"{latest.place.model} at {latest.place.upstream}"
        print(one_line(f"  {latest.fault.fault_class} from {where}, {counted(each.count, 'time')}"))
        print(f"      {one_line(latest.fault.cause, 120)}")
        print(inert(f"      {command_for(latest.file)}    # turn {latest.turn}"))
    if commonest[_UNRECOVERED_SHOWN:]:
        print(f"  and {counted(len(commonest) - _UNRECOVERED_SHOWN, 'more kind')}, which --json lists")
