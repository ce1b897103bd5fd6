"""A turn in a sentence or two: what broke, what decided, and whether a tool ran."""

from collections import Counter

from reknit.basics.plaintext import counted, one_line
from reknit.core.interface.notes import ToolChanged
from reknit.transcript.report import TurnReport

_ACTIONS = {
    "resend": "sent the request again",
    "amend": "amended the request",
    "resume": "resumed from a checkpoint",
    "rebuild": "rebuilt the conversation",
    "continue": "continued the answer",
    "redo": "had the model make the call again",
    "failover": "moved to the next upstream",
    "failback": "went back to an earlier upstream",
    "host_retry": "asked the host to retry",
    "pass": "passed the upstream's ending on",
    "fail": "ended the turn",
}
_ENDINGS = {
    "completed": "Completed",
    "incomplete": "Stopped by a token limit or filter",
    "failed": "Failed",
    "interrupted": "Interrupted",
    "cancelled": "Cancelled by the host",
    "running": "Still running where the recording ends",
    "unknown": "Outcome unknown",
}


def verdict(turn: TurnReport) -> str:
    opening = f"{_ENDINGS[turn.status]} after {counted(turn.attempts, 'attempt')}"
    opening += f": {turn.reason}." if turn.reason else "." if turn.faults else ", with no fault."
    assumed = f"Success of the next attempt is assumed, since {turn.assumed}." if turn.assumed else ""
    return " ".join(filter(None, [assumed, opening, _what_broke(turn), _what_ran(turn)]))


def _what_broke(turn: TurnReport) -> str:
    last = next((each.decision for each in reversed(turn.setbacks) if each.decision), None)
    if last is None:
        return ""
    fault = turn.setbacks[-1].fault
    which = "The fault" if len(turn.faults) == 1 else f"The last of {len(turn.faults)} faults"
    action = f"rule {last.rule} {_ACTIONS.get(last.result, last.result)}" if last.rule else "no rule matched"
    vetoes = [each.reason.partition(": ")[2] for each in last.skipped if each.vetoed]
    because = f" because {vetoes[-1]}".replace("`", "") if last.result == "fail" and vetoes else ""
    reminted = ", and the conversation was reminted" if last.facts.get("reminted") and last.result == "fail" else ""
    retried = ", but the host asked again" if last.result == "fail" and turn.status == "completed" else ""
    cause = one_line(fault.cause.removeprefix(f"{fault.fault_class}: "), 90)
    return f"{which} was {fault.fault_class} ({cause}); {action}{because}{reminted}{retried}."


def _what_ran(turn: TurnReport) -> str:
    tools = [*turn.tools, *turn.discarded_tools]
    fates = Counter(map(_fate, tools))
    parts = [f"{counted(number, 'tool call')} {fate}" for fate, number in fates.items()]
    return "; ".join(parts) + "." if parts else "No tool was called." if turn.status != "completed" else ""


def _fate(tool: ToolChanged) -> str:
    if tool.stage == "answered" or (tool.native and tool.stage != "row"):
        return "ran" if tool.status == "completed" else "began but did not complete"
    if tool.stage == "released":
        return (
            "reached the host and got stopped"
            if tool.status == "cancelled"
            else "reached the host, with no result seen"
        )
    return "never reached the host"
