"""A turn in a sentence or two: what broke, what decided, and whether a tool ran."""

from collections import Counter

from reknit.basics.plaintext import counted, one_line
from reknit.core.interface.notes import ToolChanged
from reknit.policy.actions import ACTIONS
from reknit.policy.compiled import Policy
from reknit.transcript.losses import what_stopped_a_retry
from reknit.transcript.report import Setback, TurnReport
from reknit_ui.view.glossary import Term, terms_in
from reknit_ui.view.tones import STATUS_TONES, Tone, marked

# Each as a plan, and as a deed.
ACTIONS_TOLD = {
    "resend": ("send the request again", "sent the request again"),
    "amend": ("amend the request", "amended the request"),
    "resume": ("resume from a checkpoint", "resumed from a checkpoint"),
    "rebuild": ("rebuild the conversation", "rebuilt the conversation"),
    "continue": ("continue the answer", "continued the answer"),
    "redo": ("ask the model to make the call again", "asked the model to make the call again"),
    "failover": ("move to the next upstream", "moved to the next upstream"),
    "failback": ("go back to an earlier upstream", "went back to an earlier upstream"),
    "host_retry": ("ask the host to retry", "asked the host to retry"),
    "pass": ("pass the upstream's ending on", "passed the upstream's ending on"),
    "fail": ("end the turn", "ended the turn"),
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


def badge(turn: TurnReport) -> tuple[str, Tone]:
    """An assumed success is never green."""
    status = marked(turn.status)
    return (f"{status} (assumed)", "warn") if turn.assumed else (status, STATUS_TONES[turn.status])


def verdict(turn: TurnReport) -> str:
    is_open = turn.status == "running" or _awaits_tools(turn)
    ending = "Waiting for tool results where the recording ends" if _awaits_tools(turn) else _ENDINGS[turn.status]
    opening = f"{ending}{',' if is_open else ''} after {counted(turn.attempts, 'attempt')}"
    faultless = ", with no fault so far." if is_open else ", with no fault."
    opening += f": {turn.reason}." if turn.reason else "." if turn.faults else faultless
    assumed = f"Success of the next attempt is assumed, since {turn.assumed}." if turn.assumed else ""
    return " ".join(filter(None, [assumed, opening, _what_broke(turn), _what_ran(turn)]))


def verdict_terms(turn: TurnReport, policy: Policy) -> list[Term]:
    """What a newcomer may not know of the verdict's words."""
    return terms_in([verdict(turn)], policy, [fault.fault_class for _, fault in turn.faults[-1:]])


def _awaits_tools(turn: TurnReport) -> bool:
    """Its status is then only what it will be if the host never comes back."""
    return (turn.status, turn.outcome, turn.reason) == ("completed", "called_tools", "")


def _attempts_opened(turn: TurnReport) -> int:
    """In this file. A turn that spans several has made more."""
    return len(turn.asked) - 1


def _what_was_done(turn: TurnReport, setback: Setback, action: str) -> str:
    plan, deed = ACTIONS_TOLD[action]
    # Where a recording runs out, the attempt that the policy wanted was opened but never made.
    is_made = setback.was_tried_again and turn.attempts >= _attempts_opened(turn)
    if is_made or ACTIONS[action].tried_again_by != "reknit":
        return deed
    return f"is waiting to {plan}" if turn.status == "running" else f"chose to {plan}"


def _what_broke(turn: TurnReport) -> str:
    setback = next((each for each in reversed(turn.setbacks) if each.decision), None)
    if setback is None or setback.decision is None:
        return ""
    last, fault = setback.decision, setback.fault
    which = "The fault" if len(turn.faults) == 1 else f"The last of {len(turn.faults)} faults"
    which += " in this file" if turn.attempts > _attempts_opened(turn) else ""
    action = f"rule {last.rule} {_what_was_done(turn, setback, last.result)}" if last.rule else "no rule matched"
    obstacle = what_stopped_a_retry(last) if last.result == "fail" else ""
    because = obstacle and f" because {obstacle}".replace("`", "")
    reminted = ", and the conversation was reminted" if last.facts.get("reminted") and last.result == "fail" else ""
    retried = ", but the host asked again" if last.result == "fail" and turn.status == "completed" else ""
    return f"{which} was {fault.fault_class} ({one_line(fault.words, 90)}); {action}{because}{reminted}{retried}."


def _what_ran(turn: TurnReport) -> str:
    fates = Counter(_fate(tool, turn) for tool in (*turn.tools, *turn.discarded_tools))
    parts = [f"{counted(number, 'tool call')} {fate}" for fate, number in fates.items()]
    if parts:
        return "; ".join(parts) + "."
    is_told_whole = not turn.began_earlier and turn.status not in ("completed", "running", "unknown")
    return "No tool was called." if is_told_whole else ""


def _fate(tool: ToolChanged, turn: TurnReport) -> str:
    is_open = tool.status == turn.status == "running"
    if tool.stage == "answered" or (tool.native and tool.stage != "row"):
        if is_open:
            return "began at the upstream"
        return "ran" if tool.status == "completed" else "began but did not complete"
    if tool.stage == "released":
        return (
            "reached the host and got stopped"
            if tool.status == "cancelled"
            else "reached the host, with no result seen"
        )
    return "held back so far" if is_open else "never reached the host"
