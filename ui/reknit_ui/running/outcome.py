"""The line that follows a run, from the events that its proxy logged."""

import shlex
from collections.abc import Iterable, Sequence

from reknit.basics.jsonio import Json, object_in
from reknit.basics.plaintext import counted, one_line

_NO_CALL = (
    "no model call came through Reknit. If the command made one, name its server with --intercept HOST. "
    "If it left an editor or an app running, see `reknit connect`"
)
_OTHER_API = "Reknit does not know this API"
_ADVICE = {  # by cause; the other causes say what there is to do
    _OTHER_API: "To protect them, use Chat Completions, Responses or Messages",
    "it is a WebSocket": "To protect them, have the agent use HTTP",
}
_MOST_NAMED = 3

_Turn = tuple[object, object]


def outcome_line(lines: Iterable[str], flags: Sequence[str], *, observing: bool = False) -> str | None:
    """None if there is nothing to tell. `flags` let another command find the same data folder."""
    events = list(filter(None, map(object_in, lines)))  # a process may have been killed in the middle of one
    missed = _unprotected([event for event in events if event.get("event") == "unprotected"])
    if not missed and not any("thread" in event for event in events):
        missed = _NO_CALL
    said = ". ".join(filter(None, [missed] if observing else [missed, _mends(events), _turns(events, flags)]))
    return f"reknit: {said}" if said else None


def _unprotected(events: Sequence[Json]) -> str:
    if not events:
        return ""
    causes = [each.get("why", _OTHER_API) for each in events]
    places = [f"{each.get('host', '')}{each['path']} ({why})" for each, why in zip(events, causes, strict=True)]
    advice = [words for cause, words in _ADVICE.items() if cause in causes]
    return ". ".join([f"calls went by unprotected to {_named(places)}", *advice, "See `reknit connect`"])


def _named(things: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(things))
    more = f" and {len(distinct) - _MOST_NAMED} more" if len(distinct) > _MOST_NAMED else ""
    return ", ".join(map(one_line, distinct[:_MOST_NAMED])) + more


def _mends(events: Iterable[Json]) -> str:
    """Edits that were only tried, on a request that failed all the same, changed no answer."""
    answered = (each for each in events if each.get("event") == "turn" and each["status"] != "failed")
    taken = [mend for each in answered for mend in each["mended"]]
    return f"changed {_named(taken)}" if taken else ""


def _turns(events: Iterable[Json], flags: Sequence[str]) -> str:
    """A turn that the agent saved, by its own retry or by compacting, is neither recovered nor failed."""
    overflowed: dict[_Turn, set[object]] = {}  # each with the other threads that there were by then
    threads: set[object] = set()
    recovered: dict[_Turn, None] = {}
    failed: dict[_Turn, None] = {}  # until a retry has worked
    retried_by: dict[_Turn, str] = {}
    recordings: dict[_Turn, str] = {}
    for event in events:
        turn = (event.get("thread"), event.get("turn"))
        threads.add(turn[0])
        if event.get("fault") == "context_overflow" and not event.get("retried_by"):
            overflowed[turn] = threads - {turn[0]}  # an agent that names no thread goes on in a new one
        if event.get("recording"):
            recordings[turn] = event["recording"]
        if event.get("retried_by"):
            failed[turn], retried_by[turn] = None, event["retried_by"]
        elif event.get("event") == "turn":
            is_ours = retried_by.pop(turn, None) == "reknit"
            if event["status"] == "failed":
                failed[turn] = None
            elif event["outcome"] in ("answered", "called_tools"):
                for saved in [turn, *(each for each, others in overflowed.items() if turn[0] not in others)]:
                    failed.pop(saved, None)
                    overflowed.pop(saved, None)
                recovered |= {turn: None} if is_ours else {}
    counts = {"recovered": len(recovered.keys() - failed.keys()), "failed": len(failed)}
    said = ", ".join(f"{counted(count, 'turn')} {verdict}" for verdict, count in counts.items() if count)
    name = next((recordings[turn] for turn in reversed(failed or recovered) if turn in recordings), None)
    return said + (f". Open it with: {shlex.join(['reknit', 'tui', name, *flags])}" if name else "")
