"""The line that follows a run, from the events that its proxy logged."""

import json
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence

from reknit.plaintext import counted

_NO_RETRY = ("fail", "pass", "remint")


def outcome_line(events: Iterable[str], flags: Sequence[str]) -> str | None:
    """None if no turn was recovered or failed. `flags` let another command find the same data folder."""
    verdicts: dict[tuple[str, int], str] = {}
    recordings: dict[tuple[str, int], str] = {}
    for event in (json.loads(line) for line in events if line.endswith("\n")):
        turn, kind = (event.get("thread"), event.get("turn")), event.get("event")
        if event.get("recording"):
            recordings[turn] = event["recording"]
        if event.get("status") == "failed" or (kind == "recovery" and event["action"] not in _NO_RETRY):
            verdicts[turn] = "failed"  # until a retry has worked
        elif event.get("outcome") in ("answered", "called_tools") and turn in verdicts:
            verdicts[turn] = "recovered"
    if not verdicts:
        return None
    counts = Counter(verdicts.values())
    said = ", ".join(f"{counted(counts[each], 'turn')} {each}" for each in ("recovered", "failed") if counts[each])
    worst = [turn for turn, verdict in verdicts.items() if verdict == "failed"] or list(verdicts)
    name = next((recordings[turn] for turn in reversed(worst) if turn in recordings), None)
    return f"reknit: {said}" + (f". Open it with: {shlex.join(['reknit', 'tui', name, *flags])}" if name else "")
