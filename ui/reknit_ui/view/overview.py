"""What recovery did for the turns of a list: the statistics, with charts."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from reknit.basics.plaintext import counted, one_line
from reknit.lab.counting import CountedTurn
from reknit.lab.ledger import OUTCOMES, Ledger
from reknit.lab.stats import Stats
from reknit.transcript.threads import ListedTurn
from reknit_ui.view import figures
from reknit_ui.view.figures import Cell, Table, figure
from reknit_ui.view.periods import periods

MEANINGS = dict(
    zip(OUTCOMES, ("no fault", "recovered from a fault", "not recovered", "stopped, running or passed on"), strict=True)
)
_BARS_SHOWN = 10


@dataclass
class Bar:
    label: str
    total: Cell
    parts: list[Cell]  # for each outcome, which is its label
    counts: list[int]  # the same as numbers


@dataclass
class Chart:
    title: str
    bars: list[Bar]
    notes: list[str] = field(default_factory=list)


@dataclass
class Overview:
    message: str = ""  # why there is nothing to show
    is_counting: bool = False
    notice: str = ""
    headline: list[Cell] = field(default_factory=list)
    statuses: list[Cell] = field(default_factory=list)  # the first is of all turns
    legend: list[Cell] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)  # the first is over time
    tables: list[Table] = field(default_factory=list)


def overview_of(ledger: Ledger, listed: Iterable[ListedTurn], most_periods: int) -> Overview:
    """A cell's term, added to the filter that found `listed`, finds the turns that it counts."""
    found, turns = Stats(ledger.current), list[tuple[int, CountedTurn]]()
    for each in listed:
        if turn := ledger.counted(each):
            found.add(turn)
            turns.append((each.facts.started, turn))
    return Overview(
        headline=figures.headline(found),
        statuses=[figure(len(turns), "turns", text=counted(len(turns), "turn")), *figures.statuses(found)],
        legend=[figure(found.sums[name].total(), name, label=name) for name in OUTCOMES],
        charts=[_over_time(turns, most_periods), _by("model", found), _by("upstream", found, None)],
        tables=sorted(figures.tables(found), key=lambda table: table.title != figures.UNRECOVERED),
    )


def _over_time(turns: list[tuple[int, CountedTurn]], most: int) -> Chart:
    times = [started for started, _ in turns]
    unit, spans = periods(min(times), max(times), most)
    starts, tallies = [span.start for span in spans], [Counter[str]() for _ in spans]
    for started, turn in turns:
        tallies[max(0, bisect_right(starts, started) - 1)][turn.outcome] += 1
    bars = [_bar(span.label, tally) for span, tally in zip(spans, tallies, strict=True)]
    for bar, span in zip(bars, spans, strict=True):
        for cell in bar.total, *bar.parts:
            cell.term = cell.term and f"{cell.term} {span.term}"
    return Chart(f"Turns per {unit}", bars)


def _by(noun: str, found: Stats, *before: None) -> Chart:
    tallies = defaultdict[str, Counter[str]](Counter)
    for outcome in OUTCOMES:
        for place, turns in found.sums[outcome].items():
            tallies[place[len(before)]][outcome] += turns
    busiest = sorted(tallies, key=lambda name: (-tallies[name].total(), name))
    bars = [_bar(one_line(name, 60) or "(none)", tallies[name], *before, name) for name in busiest[:_BARS_SHOWN]]
    return Chart(f"By {noun}", bars, figures.left_out(len(busiest) - _BARS_SHOWN))


def _bar(label: str, tally: Counter[str], *names: str | None) -> Bar:
    parts = [figure(tally[outcome], outcome, *names, label=outcome) for outcome in OUTCOMES]
    return Bar(label, figure(tally.total(), "turns", *names, label="in all"), parts, [tally[each] for each in OUTCOMES])
