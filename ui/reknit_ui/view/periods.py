"""Divides a stretch of time into the periods of a chart, by the local clock and calendar."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import count, islice, pairwise

_DAY = 24 * 60
_MINUTES = {"minute": 1, "5 minutes": 5, "15 minutes": 15, "hour": 60, "3 hours": 180, "6 hours": 360}
_MINUTES |= {"day": _DAY, "week": 7 * _DAY}
_MONTHS = {"month": 1, "quarter": 3, "year": 12, "10 years": 120, "100 years": 1200, "500 years": 6000}
_LATEST = 10**14  # ms; a damaged recording may claim any time
_A_MONDAY = datetime.fromisoformat("2001-01-01")


@dataclass
class Period:
    label: str
    start: int  # ms since the epoch
    term: str  # the filter for the turns that began in it


def periods(first: int, last: int, most: int) -> tuple[str, list[Period]]:
    """The shortest unit of which at most `most` cover both times, and those."""
    first, last = (min(max(each, 0), _LATEST) for each in (first, last))
    for unit in (*_MINUTES, *_MONTHS):
        edges = list(islice(_edges(unit, first, last), most + 2))
        if len(edges) <= most + 1:
            break
    return unit, [
        Period(f"{start:{_form(unit)}}", _in_ms(start), f"began:{start:%Y-%m-%dT%H:%M}..{end:%Y-%m-%dT%H:%M}")
        for start, end in pairwise(edges)
    ]


def _edges(unit: str, first: int, last: int) -> Iterator[datetime]:
    """From the last one that is not after `first`, to the first one that is after `last`."""
    began = datetime.fromtimestamp(first // 1000).replace(fold=0)
    for number in count():
        if step := timedelta(minutes=_MINUTES.get(unit, 0)):
            edge = began - (began - _A_MONDAY) % step + number * step
        else:
            year, month = divmod(((began.year * 12 + began.month - 1) // _MONTHS[unit] + number) * _MONTHS[unit], 12)
            edge = _A_MONDAY.replace(year, month + 1)
        if number and datetime.fromtimestamp(edge.timestamp()) != edge:
            continue  # the clocks were put forward past it
        yield edge
        if _in_ms(edge) > last:
            return


def _form(unit: str) -> str:
    if unit in _MONTHS:
        return "%b %Y" if _MONTHS[unit] < 12 else "%Y"
    if _MINUTES[unit] >= _DAY:
        return "%d %b %Y" if unit == "week" else "%a %d %b"
    return "%d %b %H:%M"


def _in_ms(moment: datetime) -> int:
    return int(moment.timestamp() * 1000)
