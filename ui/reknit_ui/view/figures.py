"""The statistics as headings and tables, for `reknit stats` and both debuggers. Each figure knows its turns."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from reknit.basics.plaintext import counted, one_line
from reknit.lab.counting import Figures, Place
from reknit.lab.ledger import term_for
from reknit.lab.stats import Stats, Tally, Unrecovered, kind_of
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


def headline(total: Figures) -> list[Cell]:
    turns = "turn saved" if total.saved == 1 else "turns saved"
    labels = turns, "lost", "waited", "tokens spent on retries", "tokens in all"
    return [Cell(cell.text, cell.term, label) for cell, label in zip(_ledger(total), labels, strict=True)]


def statuses(found: Stats) -> list[Cell]:
    return [figure(count, "status", status, label=status) for status, count in found.statuses.most_common()]


def tables(found: Stats) -> list[Table]:
    """Those that have rows."""
    made = [
        _by_place(found),
        _table(
            "Why turns were lost",
            ("turns", "class", "model", "upstream", "why"),
            (
                (figure(count, "loss", name, *place, why), name, *place, why)
                for (name, place, why), count in found.losses.most_common()
            ),
        ),
        _table(
            UNRECOVERED,
            ("turns", "times", "class", "model", "upstream", "latest"),
            map(_unrecovered, found.commonest_unrecovered),
        ),
        _table(
            "Faults",
            ("class", "model", "upstream", "count"),
            (
                (name, *place, figure(count, "fault", name, *place))
                for (name, place), count in found.faults_by_place.most_common()
            ),
        ),
        _table(
            "Retries by rule",
            ("rule", "retries", "recovered"),
            ((rule, *_tallied(tally, rule)) for rule, tally in found.busiest_rules),
        ),
        _table(
            "Retries by place in a row",
            ("retry", "retries", "recovered"),
            ((str(number), *_tallied(tally, None, number)) for number, tally in sorted(found.by_retry.items())),
        ),
        _table(
            "The longest silences in attempts that ended well",
            ("model", "protocol", "deadline", "longest", f"set in {found.current.name}"),
            (
                (*key, Cell(show_duration(ms), term_for("silence", *key, ms)), show_duration(each.deadline_ms))
                for key, each in sorted(found.silences.items())
                for ms in [each.longest_ms]
            ),
        ),
    ]
    return [table for table in made if table.rows]


def _by_place(found: Stats) -> Table:
    table = _table(
        "By model and upstream",
        ("model", "upstream", "turns", "saved", "lost", "waited", "retry tokens", "all tokens"),
        ((*place, figure(each.turns, "turns", *place), *_ledger(each, place)) for place, each in found.busiest_places),
    )
    total = found.total
    if estimated := total.all_estimated_tokens:
        table.notes.append(f"~ {estimated:,} tokens were not reported, and are estimated from the size of the text.")
    if unmeasured := total.unmeasured_attempts:
        table.notes.append(f"+ {counted(unmeasured, 'attempt')} got no response, so the cost is not known.")
    return table


def _ledger(each: Figures, place: Place | tuple[()] = ()) -> list[Cell]:
    retried = "~" * bool(each.estimated_tokens) + f"{each.retry_tokens:,}" + "+" * bool(each.unmeasured_attempts)
    in_all = "~" * bool(each.all_estimated_tokens) + f"{each.tokens_in_all:,}"
    return [
        figure(each.saved, "saved", *place),
        figure(each.lost, "lost", *place),
        figure(each.waited_ms, "waited", *place, text=show_duration(each.waited_ms)),
        figure(each.retry_tokens + each.unmeasured_attempts, "retry-tokens", *place, text=retried),
        figure(each.tokens_in_all, "tokens", *place, text=in_all),
    ]


def _unrecovered(kind: Unrecovered) -> tuple[Cell | str, ...]:
    name, place, wording = kind_of(kind.latest)
    turns, times = (figure(number, "unrecovered", name, *place, wording) for number in (kind.turns, kind.count))
    return turns, times, name, *place, kind.latest.fault.cause


def _tallied(tally: Tally, *names: object) -> tuple[Cell, Cell]:
    share = f"{tally.recovered:,} ({tally.recovered / tally.retries:.0%})"
    return figure(tally.retries, "retry", *names), figure(tally.recovered, "recovery", *names, text=share)


def _table(title: str, columns: tuple[str, ...], rows: Iterable[tuple[Cell | str, ...]]) -> Table:
    rest = iter(rows)
    shown = [
        [each if isinstance(each, Cell) else Cell(one_line(each, 120), is_figure=False) for each in row]
        for row in islice(rest, _ROWS_SHOWN)
    ]
    return Table(title, columns, shown, left_out(sum(1 for _ in rest)))


def left_out(rows: int) -> list[str]:
    return [f"and {rows:,} more, which a narrower filter shows"] if rows > 0 else []
