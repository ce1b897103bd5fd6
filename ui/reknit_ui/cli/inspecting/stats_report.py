"""What `reknit stats` prints. `command_for` gives the command that opens a recording."""

from collections.abc import Callable, Iterable
from dataclasses import asdict
from typing import Any

from rich.table import Column, Table

from reknit.basics.plaintext import counted, inert, one_line
from reknit.lab.counting import Figures
from reknit.lab.stats import Stats, Tally, Unrecovered
from reknit.policy.units import show_duration
from reknit_ui.cli.common import console

_UNRECOVERED_SHOWN = 5


def print_stats(found: Stats, command_for: Callable[[str], str]) -> None:
    statuses = ", ".join(f"{count:,} {status}" for status, count in found.statuses.most_common())
    _print_headline(found.total)
    print(
        f"{counted(found.statuses.total(), 'turn')} in {counted(found.files, 'file')}" + (statuses and f": {statuses}")
    )
    _print_ledger(found, command_for)
    _print_counts(found)


def stats_as_json(found: Stats, command_for: Callable[[str], str]) -> dict[str, Any]:
    return {
        **asdict(found.total),
        "by_model": [place._asdict() | asdict(figures) for place, figures in sorted(found.places.items())],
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
                "file": each.latest.file,
                "turn": each.latest.turn,
                "open": command_for(each.latest.file),
            }
            for each in _commonest(found)
        ],
        "statuses": found.statuses,
        "faults": [
            {"class": key[0], "model": key[1], "upstream": key[2], "count": count}
            for key, count in found.faults.most_common()
        ],
        "rules": [{"rule": rule, **asdict(tally)} for rule, tally in _busiest(found)],
        "retries": [{"retry": number, **asdict(tally)} for number, tally in sorted(found.by_retry.items())],
        "silences": [
            {"model": key[0], "upstream": key[1], "deadline": key[2], **asdict(each)}
            for key, each in sorted(found.silences.items())
        ],
    }


def _print_headline(total: Figures) -> None:
    console().print(
        f"{counted(total.saved, 'turn')} saved, {total.lost:,} lost, {show_duration(total.waited_ms)} waited, "
        f"{_tokens(total)} tokens spent on retries",
        style="bold",
    )


def _print_ledger(found: Stats, command_for: Callable[[str], str]) -> None:
    _print_table(
        "By model and upstream",
        ("model", "upstream", "turns", "saved", "lost", "waited", "retry tokens"),
        (
            (*place, each.turns, each.saved, each.lost, show_duration(each.waited_ms), _tokens(each))
            for place, each in sorted(found.places.items(), key=lambda row: (-row[1].turns, row[0]))
        ),
    )
    total = found.total
    if total.estimated_tokens:
        print(f"  ~ {total.estimated_tokens:,} tokens were not reported, and are estimated from the size of the text.")
    if total.unmeasured_attempts:
        print(f"  + {counted(total.unmeasured_attempts, 'attempt')} got no response, so the cost is not known.")
    _print_table(
        "Why turns were lost",
        ("turns", "class", "model", "upstream", "why"),
        ((count, name, *place, why) for (name, place, why), count in found.losses.most_common()),
    )
    if commonest := _commonest(found):
        console().print("\nThe commonest faults that no rule recovered", style="bold")
    for each in commonest[:_UNRECOVERED_SHOWN]:
        latest = each.latest
        where = f"{latest.place.model} at {latest.place.upstream}"
        print(one_line(f"  {latest.fault.fault_class} from {where}, {counted(each.count, 'time')}"))
        print(f"      {one_line(latest.fault.cause, 120)}")
        print(inert(f"      {command_for(latest.file)}    # turn {latest.turn}"))
    if commonest[_UNRECOVERED_SHOWN:]:
        print(f"  and {counted(len(commonest) - _UNRECOVERED_SHOWN, 'more kind')}, which --json lists")


def _print_counts(found: Stats) -> None:
    faults = ((name, *place, count) for (name, place), count in found.faults_by_place.most_common())
    _print_table("Faults", ("class", "model", "upstream", "count"), faults)
    _print_table("Retries by rule", ("rule", "retries", "recovered"), (_tallied(*each) for each in _busiest(found)))
    in_a_row = (_tallied(*each) for each in sorted(found.by_retry.items()))
    _print_table("Retries by place in a row", ("retry", "retries", "recovered"), in_a_row)
    _print_table(
        "The longest silences in attempts that ended well",
        ("model", "protocol", "deadline", "longest", f"set in {found.current.name}"),
        (
            (*key, show_duration(each.longest_ms), show_duration(each.deadline_ms))
            for key, each in sorted(found.silences.items())
        ),
    )


def _commonest(found: Stats) -> list[Unrecovered]:
    return sorted(found.unrecovered.values(), key=lambda each: (-each.count, -each.latest.at))


def _busiest(found: Stats) -> list[tuple[str, Tally]]:
    return sorted(found.by_rule.items(), key=lambda each: -each[1].retries)


def _tokens(figures: Figures) -> str:
    about, at_least = "~" if figures.estimated_tokens else "", "+" if figures.unmeasured_attempts else ""
    return f"{about}{figures.reported_tokens + figures.estimated_tokens:,}{at_least}"


def _tallied(label: object, tally: Tally) -> tuple[object, ...]:
    return label, tally.retries, f"{tally.recovered} ({tally.recovered / tally.retries:.0%})"


def _print_table(title: str, columns: tuple[str, ...], rows: Iterable[tuple[object, ...]]) -> None:
    table = Table(
        *(Column(name, overflow="fold") for name in columns), box=None, header_style="dim", padding=(0, 0, 0, 2)
    )
    for row in rows:
        table.add_row(*(one_line(str(cell), 100) for cell in row))
    if table.row_count:
        console().print(f"\n{title}", style="bold")
        console().print(table)
