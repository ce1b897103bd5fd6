"""The line that follows a run, from the events that its proxy logged."""

import contextlib
import json
import shlex
from collections.abc import Iterable, Iterator, Sequence

from reknit.basics.jsonio import Json
from reknit.basics.plaintext import counted, one_line

_NO_CALL = (
    "no model call came through Reknit. If the command made one, name its server with --intercept HOST. "
    "If it left an editor or an app running, see `reknit connect`"
)
_MOST_NAMED = 3

_Turn = tuple[object, object]


def outcome_line(lines: Iterable[str], flags: Sequence[str], *, observing: bool = False) -> str | None:
    """None if there is nothing to tell. `flags` let another command find the same data folder."""
    events = list(_parsed(lines))
    missed = _unprotected([event for event in events if event.get("event") == "unprotected"])
    if not missed and not any("thread" in event for event in events):
        missed = _NO_CALL
    said = ". ".join(filter(None, [missed, "" if observing else _turns(events, flags)]))
    return f"reknit: {said}" if said else None


def _parsed(lines: Iterable[str]) -> Iterator[Json]:
    for line in lines:
        with contextlib.suppress(ValueError):  # a process was killed in the middle of it
            yield json.loads(line)


def _unprotected(events: Sequence[Json]) -> str:
    if not events:
        return ""
    places = {
        f"{each.get('host', '')}{each['path']} ({each.get('why', 'Reknit does not know this API')})": None
        for each in events
    }
    named = ", ".join(map(one_line, list(places)[:_MOST_NAMED]))
    more = f" and {len(places) - _MOST_NAMED} more" if len(places) > _MOST_NAMED else ""
    advice = "To protect them, use Chat Completions, Responses or Messages over HTTP, or see `reknit connect`"
    return f"calls went by unprotected to {named}{more}. {advice}"


def _turns(events: Iterable[Json], flags: Sequence[str]) -> str:
    """A turn that the agent's own retry saved is neither recovered nor failed."""
    recovered: dict[_Turn, None] = {}
    failed: dict[_Turn, None] = {}  # until a retry has worked
    retried_by: dict[_Turn, str] = {}
    recordings: dict[_Turn, str] = {}
    for event in events:
        turn = (event.get("thread"), event.get("turn"))
        if event.get("recording"):
            recordings[turn] = event["recording"]
        if event.get("retried_by"):
            failed[turn], retried_by[turn] = None, event["retried_by"]
        elif event.get("event") == "turn":
            is_ours = retried_by.pop(turn, None) == "reknit"
            if event["status"] == "failed":
                failed[turn] = None
            elif event["outcome"] in ("answered", "called_tools"):
                failed.pop(turn, None)
                recovered |= {turn: None} if is_ours else {}
    counts = {"recovered": len(recovered.keys() - failed.keys()), "failed": len(failed)}
    said = ", ".join(f"{counted(count, 'turn')} {verdict}" for verdict, count in counts.items() if count)
    name = next((recordings[turn] for turn in reversed(failed or recovered) if turn in recordings), None)
    return said + (f". Open it with: {shlex.join(['reknit', 'tui', name, *flags])}" if name else "")
