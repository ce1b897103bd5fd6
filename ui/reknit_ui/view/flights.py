"""Turns in flight, in words. Status lines import this module, so it must stay quick to load."""

import math
import time
from pathlib import PurePath

from reknit.basics.plaintext import one_line
from reknit.status import Flight, OrderName, Running
from reknit_ui.view.tones import Tone

COLUMNS = ("turn", "agent", "project", "model", "for", "now")
ORDERS: dict[OrderName, str] = {"retry": "Retry now", "give_up": "Give up"}
_CLOCK_TIME_FROM = 600_000  # ms; nobody watches a longer countdown
_CAUSE_WIDTH = 60


def now_in_ms() -> int:
    return int(time.time() * 1000)


def flights_of(proxies: list[Running]) -> list[Flight]:
    """Oldest first, so that a row keeps its place."""
    return sorted((flight for proxy in proxies for flight in proxy.flights or ()), key=lambda each: each.started)


def doing(flight: Flight, now: int) -> str:
    if flight.until is not None:
        left = flight.until - now
        if left < _CLOCK_TIME_FROM:
            wait = f"attempt {flight.attempt} in {span(math.ceil(left / 1000))}"
        else:
            wait = f"waiting until {_clock_time(flight.until, now)}"
        return ", ".join(filter(None, [wait, one_line(flight.cause, _CAUSE_WIDTH), flight.budget]))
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
