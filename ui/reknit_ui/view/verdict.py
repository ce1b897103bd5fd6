"""A turn in a sentence or two: what broke, what decided, and whether a tool ran."""

from reknit.plaintext import counted, one_line
from reknit.transcript.report import TurnReport

_ACTIONS = {
    "resend": "sent the request again",
    "resume": "resumed from a checkpoint",
    "rebuild": "rebuilt the conversation",
    "continue": "continued the answer",
    "failover": "moved to the next upstream",
    "host_retry": "asked the host to retry",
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
    return " ".join(filter(None, [opening, _what_broke(turn), _what_ran(turn)]))


def _what_broke(turn: TurnReport) -> str:
    recoveries = [decision for _, decision in turn.decisions if decision.section == "recover"]
    if not turn.faults or not recoveries:
        return ""
    fault, last = turn.faults[-1][1], recoveries[-1]
    which = "The fault" if len(turn.faults) == 1 else f"The last of {len(turn.faults)} faults"
    action = f"rule {last.rule} {_ACTIONS[last.result]}" if last.rule else "no rule matched"
    vetoes = [each.reason.partition(": ")[2] for each in last.skipped if each.vetoed]
    because = f" because {vetoes[-1]}".replace("`", "") if last.result == "fail" and vetoes else ""
    reminted = ", and the conversation was reminted" if last.facts.get("reminted") and last.result == "fail" else ""
    return f"{which} was {fault.fault_class} ({one_line(fault.cause, 90)}); {action}{because}{reminted}."


def _what_ran(turn: TurnReport) -> str:
    tools = [*turn.tools, *turn.discarded_tools]
    answered = [tool for tool in tools if tool.stage == "answered" or (tool.native and tool.stage != "row")]
    stopped = sum(tool.status != "completed" for tool in answered)
    given = sum(tool.stage == "released" for tool in tools)
    counts = (
        (len(answered) - stopped, "ran"),
        (stopped, "began but did not complete"),
        (given, "reached the host with no result seen"),
        (len(tools) - len(answered) - given, "never reached the host"),
    )
    parts = [f"{counted(number, 'tool call')} {fate}" for number, fate in counts if number]
    return "; ".join(parts) + "." if parts else "No tool was called." if turn.status != "completed" else ""
