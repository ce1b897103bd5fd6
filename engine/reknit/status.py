"""How the running proxies of a data folder are found, and asked about their turns. Private.

Each proxy holds the lock on a private file in `proxies/`, which names a loopback port and a token. One line of JSON
goes to that port, and one comes back. Status lines import this module, so it must stay quick to load.
"""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from reknit.basics.locks import is_let_go

OrderName = Literal["retry", "give_up"]
State = Literal["asking", "answering", "silent", "waiting", "tools", "relaying"]

LOOPBACK = "127.0.0.1"
PATIENCE = 1.0  # seconds, for a proxy that is stopped or hung
MOVED_ON = "the turn has moved on"


@dataclass(frozen=True, kw_only=True)
class Flight:
    """A turn in flight. Times are milliseconds since the epoch. docs/debugger.md describes the fields."""

    id: str
    agent: str
    project: str
    model: str
    is_helper: bool
    prompt: str = ""
    state: State
    attempt: int
    started: int
    since: int
    until: int | None = None
    fault: str = ""
    cause: str = ""
    budget: str = ""
    recording: str | None = None
    # Each order that can be given, with a mark of the situation. It is refused once that is no longer the same.
    orders: dict[OrderName, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Entry:
    """What a proxy's file holds."""

    pid: int
    addresses: list[str]
    port: int
    token: str = field(repr=False)

    def as_bytes(self) -> bytes:
        return json.dumps(asdict(self)).encode()


@dataclass(frozen=True)
class Running:
    entry: Entry
    flights: list[Flight] | None  # None if it does not answer


class OrderError(Exception):
    """The text says why an order was not carried out."""


def folder_of_entries(data_dir: Path) -> Path:
    return data_dir / "proxies"


def entries(data_dir: Path) -> list[Entry]:
    found = (_read(file) for file in sorted(folder_of_entries(data_dir).glob("[!.]*")) if not is_let_go(file))
    return [entry for entry in found if entry]


def survey(data_dir: Path) -> list[Running]:
    found = entries(data_dir)
    with ThreadPoolExecutor(len(found) or 1) as pool:  # so that hung proxies cost one wait between them
        return list(map(Running, found, pool.map(_flights, found)))


def give_order(data_dir: Path, turn: str, order: OrderName, seen: str) -> None:
    """`seen` is the order's mark in the `Flight` that the person was looking at. Raises OrderError."""
    owners = (each.entry for each in survey(data_dir) for flight in each.flights or () if flight.id == turn)
    if (owner := next(owners, None)) is None:
        raise OrderError("the turn is over, or its proxy does not answer")
    # A proxy that is stopped now must not act on it when it wakes.
    answer = _call(owner, {"order": order, "turn": turn, "seen": seen, "expires": time.time() + PATIENCE})
    if answer is None:
        raise OrderError("its proxy does not answer")
    if answer.get("refused"):
        raise OrderError(answer["refused"])


def _read(file: Path) -> Entry | None:
    try:
        return Entry(**json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def _flights(entry: Entry) -> list[Flight] | None:
    answer = _call(entry, {})
    known = Flight.__dataclass_fields__  # a newer proxy may say more
    return None if answer is None else [Flight(**{n: each[n] for n in known if n in each}) for each in answer["turns"]]


def _call(entry: Entry, question: dict[str, Any]) -> dict[str, Any] | None:
    try:
        with socket.create_connection((LOOPBACK, entry.port), PATIENCE) as link, link.makefile("rb") as lines:
            link.sendall(json.dumps({"token": entry.token, **question}).encode() + b"\n")
            answer: dict[str, Any] = json.loads(lines.readline())
    except (OSError, ValueError):
        return None
    return answer
