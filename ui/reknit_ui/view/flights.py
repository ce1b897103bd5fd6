"""Turns in flight, in words. Status lines import this module, so it must stay quick to load."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePath

from reknit.basics.plaintext import inert, one_line
from reknit.status import Flight, OrderName, Running
from reknit_ui.view.tones import Tone

COLUMNS = ("turn", "agent", "project", "model", "for", "now")
ORDERS: dict[OrderName, str] = {"retry": "Retry now", "give_up": "Give up"}
LANDED, PROXY_HUNG, PROXY_GONE = "no longer in flight", "its proxy does not answer", "its proxy has gone"
# How long a row stays after its turn, in ms. Whoever was about to give it an order must not find another there.
KEPT_FOR = {LANDED: 4000, PROXY_HUNG: 60_000, PROXY_GONE: 60_000}
_CLOCK_TIME_FROM = 600_000  # ms; nobody watches a longer countdown
_CAUSE_WIDTH = 60


@dataclass(frozen=True)
class FlightRow:
    """A turn in flight, as both debuggers show it."""

    id: str
    pid: int  # of its proxy
    recording: str | None
    who: str
    doing: str
    tone: Tone
    about: str
    prompt: str
    cause: str
    question: str  # to ask before giving up
    orders: dict[OrderName, str]


@dataclass(frozen=True)
class Board:
    rows: list[FlightRow]
    notices: list[str]
    partings: dict[str, str]  # by the pid of each proxy that is still there: why a turn of its is no longer listed

    def parting(self, row: FlightRow) -> str:
        return self.partings.get(str(row.pid), PROXY_GONE)


def board_of(proxies: list[Running], recording_of: Callable[[Flight], str | None], only: str | None) -> Board:
    """With `only`, it has the turns of that recording alone."""
    now, pids = now_in_ms(), {flight.id: proxy.entry.pid for proxy in proxies for flight in proxy.flights or ()}
    rows = [_row(flight, pids[flight.id], recording_of(flight), now) for flight in flights_of(proxies)]
    partings = {str(each.entry.pid): PROXY_HUNG if each.flights is None else LANDED for each in proxies}
    return Board([row for row in rows if only in (None, row.recording)], hung_notices(proxies), partings)


def _row(flight: Flight, pid: int, recording: str | None, now: int) -> FlightRow:
    _, agent, project, model, age, _ = cells_of(flight, now)
    return FlightRow(
        id=flight.id,
        pid=pid,
        recording=recording,
        who=" in ".join(filter(None, [agent, project])),
        doing=doing(flight, now, with_cause=False),
        tone=tone_of(flight),
        about=" · ".join(filter(None, [model, f"for {age}"])),
        prompt=inert(flight.prompt),
        cause=inert(flight.cause),
        question=f"Give up on {named(flight)}? Its agent is told to stop.",
        orders=flight.orders,
    )


def now_in_ms() -> int:
    return int(time.time() * 1000)


def flights_of(proxies: list[Running]) -> list[Flight]:
    """Oldest first, so that a row keeps its place."""
    return sorted((flight for proxy in proxies for flight in proxy.flights or ()), key=lambda each: each.started)


def doing(flight: Flight, now: int, *, with_cause: bool = True) -> str:
    if flight.until is not None:
        left = flight.until - now
        if left < _CLOCK_TIME_FROM:
            wait = f"attempt {flight.attempt} in {span(math.ceil(left / 1000))}"
        else:
            wait = f"waiting until {_clock_time(flight.until, now)}"
        return ", ".join(
            filter(None, [wait, one_line(flight.cause, _CAUSE_WIDTH) if with_cause else "", flight.budget])
        )
    elapsed = span((now - flight.since) // 1000)
    what = {
        "asking": "asking",
        "answering": "answering",
        "silent": f"silent for {elapsed}",
        "tools": f"running tools for {elapsed}",
        "relaying": "relaying untouched",
    }[flight.state]
    return f"{what}, attempt {flight.attempt}" if flight.attempt > 1 else what


def tone_of(flight: Flight) -> Tone:
    return "warn" if flight.state in ("waiting", "silent") else "host"


def cells_of(flight: Flight, now: int) -> tuple[str, ...]:
    agent = flight.agent + (" (helper)" if flight.is_helper else "")
    age = span((now - flight.started) // 1000)
    return flight.id, one_line(agent, 30), _project_name(flight), one_line(flight.model, 40), age, doing(flight, now)


def who(flight: Flight) -> str:
    return " in ".join(filter(None, [flight.agent, _project_name(flight)]))


def named(flight: Flight) -> str:
    return f"{flight.id} ({who(flight)})"


def _project_name(flight: Flight) -> str:
    return one_line(PurePath(flight.project).name or flight.project, 30)


def hung_notices(proxies: list[Running]) -> list[str]:
    hung = (proxy.entry for proxy in proxies if proxy.flights is None)
    return [f"The proxy with pid {entry.pid} does not answer; it may be stopped or hung." for entry in hung]


def span(seconds: int) -> str:
    if seconds < 120:
        return f"{max(0, seconds)} s"
    hours, minutes = divmod(seconds // 60, 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def _clock_time(moment: int, now: int) -> str:
    is_near = moment - now < 20 * 3_600_000  # beyond that, the time alone could be taken for today's
    return time.strftime("%H:%M" if is_near else "%a %H:%M", time.localtime(min(moment / 1000, 1e11)))
