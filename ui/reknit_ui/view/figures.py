"""The statistics as headings and tables, for `reknit stats` and both debuggers. Each figure knows its turns."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice, starmap

from reknit.basics.plaintext import counted, one_line
from reknit.lab.counting import Place, Silence, Unrecovered
from reknit.lab.ledger import term_for
from reknit.lab.stats import ALL_TOKENS, Stats
from reknit.policy.units import show_duration

_ROWS_SHOWN = 30
UNRECOVERED = "The commonest faults that no rule recovered"


@dataclass
class Cell:
    text: str
    term: str = ""  # the filter for the turns that it counts; empty for a name, or if there are none
    label: str = ""  # what it counts, where no column says so
    is_figure: bool = True


@dataclass
class Table:
    title: str
    columns: tuple[str, ...]
    rows: list[list[Cell]]
    notes: list[str] = field(default_factory=list)


def figure(number: int, *what: object, text: str = "", label: str = "") -> Cell:
    return Cell(text or f"{number:,}", term_for(str(what[0]), *what[1:]) if number else "", label)


def headline(found: Stats) -> list[Cell]:
    total = found.at()
    turns = "turn saved" if total["saved"] == 1 else "turns saved"
    labels = turns, "lost", "waited", "tokens spent on retries", "tokens in all"
    return [Cell(cell.text, cell.term, label) for cell, label in zip(_ledger(total), labels, strict=True)]


def statuses(found: Stats) -> list[Cell]:
    return [figure(count, "status", status, label=status) for (status,), count in found.sums["status"].most_common()]


def tables(found: Stats) -> list[Table]:
    """Those that have rows."""
    made = [
        _by_place(found),
        _table(
            "Why turns were lost",
            ("turns", "class", "model", "upstream", "why"),
            ((figure(count, "loss", *names), *names) for names, count in found.sums["loss"].most_common()),
        ),
        _table(
            UNRECOVERED,
            ("turns", "times", "class", "model", "upstream", "latest"),
            starmap(_unrecovered, found.commonest_unrecovered),
        ),
        _table(
            "Faults",
            ("class", "model", "upstream", "count"),
            ((*names, figure(count, "fault", *names)) for names, count in found.sums["fault"].most_common()),
        ),
        _table(
            "Retries by rule",
            ("rule", "retries", "recovered"),
            ((str(rule), *_tallied(made, helped, rule)) for rule, made, helped in found.retries(by_rule=True)),
        ),
        _table(
            "Retries by place in a row",
            ("retry", "retries", "recovered"),
            ((str(at), *_tallied(made, helped, None, at)) for at, made, helped in found.retries(by_rule=False)),
        ),
        _table(
            "The longest silences in attempts that ended well",
            ("model", "protocol", "deadline", "longest", f"set in {found.current.name}"),
            map(_silence, found.longest_silences),
        ),
    ]
    return [table for table in made if table.rows]


def _by_place(found: Stats) -> Table:
    rows = ((place, found.at(place)) for place in found.busiest_places)
    table = _table(
        "By model and upstream",
        ("model", "upstream", "turns", "saved", "lost", "waited", "retry tokens", "all tokens"),
        ((*place, figure(each["turns"], "turns", *place), *_ledger(each, place)) for place, each in rows),
    )
    if estimated := found.sums["all_estimated_tokens"].total():
        table.notes.append(f"~ {estimated:,} tokens were not reported, and are estimated from the size of the text.")
    if unmeasured := found.sums["unmeasured_attempts"].total():
        table.notes.append(f"+ {counted(unmeasured, 'attempt')} got no response, so the cost is not known.")
    return table


def _ledger(each: dict[str, int], place: Place | tuple[()] = ()) -> list[Cell]:
    wasted, unmeasured = each["reported_tokens"] + each["estimated_tokens"], each["unmeasured_attempts"]
    retried = "~" * bool(each["estimated_tokens"]) + f"{wasted:,}" + "+" * bool(unmeasured)
    in_all = sum(each[name] for name in ALL_TOKENS)
    return [
        figure(each["saved"], "saved", *place),
        figure(each["lost"], "lost", *place),
        figure(each["waited_ms"], "waited", *place, text=show_duration(each["waited_ms"])),
        figure(wasted + unmeasured, "retry-tokens", *place, text=retried),
        figure(in_all, "tokens", *place, text="~" * bool(each["all_estimated_tokens"]) + f"{in_all:,}"),
    ]


def _unrecovered(latest: Unrecovered, times: int, turns: int) -> tuple[Cell | str, ...]:
    return *(figure(number, "unrecovered", *latest.kind) for number in (turns, times)), *latest.kind[:3], latest.cause


def _silence(longest: Silence) -> tuple[Cell | str, ...]:
    length = Cell(show_duration(longest.longest_ms), term_for("silence", *longest[:4]))
    return longest.model, longest.protocol, longest.deadline, length, show_duration(longest.deadline_ms)


def _tallied(made: int, helped: int, *names: object) -> tuple[Cell, Cell]:
    return figure(made, "retry", *names), figure(helped, "recovery", *names, text=f"{helped:,} ({helped / made:.0%})")


def _table(title: str, columns: tuple[str, ...], rows: Iterable[tuple[Cell | str, ...]]) -> Table:
    rest = iter(rows)
    shown = [
        [each if isinstance(each, Cell) else Cell(one_line(each, 120), is_figure=False) for each in row]
        for row in islice(rest, _ROWS_SHOWN)
    ]
    return Table(title, columns, shown, left_out(sum(1 for _ in rest)))


def left_out(rows: int) -> list[str]:
    return [f"and {rows:,} more, which a narrower filter shows"] if rows > 0 else []
