"""Puts the steps of a replay into words."""

from collections.abc import Iterator
from dataclasses import dataclass

from reknit.basics import jsonio
from reknit.basics.plaintext import one_line
from reknit.core.interface.events import Died, DriverEvent, GiveUp, HostBlocked, HostLeft, Load, RetryNow, Stopping
from reknit.core.interface.notes import Began, Decision, Edited, Fault, Settled, ToolChanged
from reknit.core.interface.plan import Change
from reknit.transcript.player import Step
from reknit.wire import effects as fx
from reknit.wire.dialects import dialect_named
from reknit.wire.inputs import Head, HostRequest, Wrote
from reknit_ui.view.tones import STATUS_TONES, Tone

# Sections whose decisions are made on every request, and so are shown only on demand.
ROUTINE = ("identity.hosts", "identity.parts", "overrides", "terminal.turn", "terminal.tools")
_REQUESTS = {"new": "asks", "step": "returns results", "retry": "retries", "follow_up": "adds a message"}
STAGES = {
    "row": "announced",
    "started": "began to arrive",
    "ready": "arrived whole",
    "released": "given to the host",
    "answered": "answered",
}
_OUTCOMES = {
    "called_tools": "waiting for tool results",
    "retry": "until the host retries",
    "host_left": "the host left",
    "superseded": "the user moved on",
    "abandoned": "the held Run ended; it is judged when the host returns",
}


@dataclass(frozen=True, slots=True)
class Line:
    kind: str
    text: str
    tone: Tone = "plain"
    decision: Decision | None = None


def lines_of(step: Step) -> Iterator[Line]:
    """What a step is notable for. Most are tokens or pings, and yield nothing but their text."""
    given = step.given
    if step.unknown:
        yield Line("unknown", f"the recording ends here: {step.unknown}", "warn")
    elif isinstance(given, Head):
        yield Line("upstream", f"HTTP {given.status}", "quiet")
    elif isinstance(given, Wrote):
        yield Line("upstream", "a result or message was written to the Run", "quiet")
    elif isinstance(given, DriverEvent):
        yield driver_line(given)
    for effect in step.effects:
        if isinstance(effect, Began) and isinstance(given, HostRequest):
            yield _request(effect, given)
        elif isinstance(effect, Edited):
            yield from (Line("edit", _change(change), "rule") for change in effect.changes)
        elif isinstance(effect, Settled) and isinstance(given, Died):
            yield Line("turn", effect.status, STATUS_TONES[effect.status])
        elif line := _effect(effect):
            yield line


def driver_line(event: DriverEvent) -> Line:
    match event:
        case HostLeft():
            return Line("host", "hung up", "warn")
        case HostBlocked(blocked):
            return Line("host", "stopped reading" if blocked else "caught up", "quiet")
        case GiveUp():
            return Line("user", "said to give up", "warn")
        case RetryNow():
            return Line("user", "said to retry now", "warn")
        case Stopping():
            return Line("proxy", "was told to stop", "warn")
        case Died():
            return Line("proxy", "gone before the turn had ended", "bad")
        case Load(retrying, active):
            return Line("load", f"requests retrying: {retrying} of {active}", "quiet")


def _request(began: Began, request: HostRequest) -> Line:
    text = f"{began.host} {_REQUESTS[began.kind]}" + (" (isolated)" if began.isolated else "")
    if began.kind in ("new", "follow_up"):
        history = dialect_named(request.dialect, request.envelope).items_in(request.body)
        text += ": " + _quoted(next((item.text for item in reversed(history) if item.kind == "user"), ""))
    return Line("request", text, "host")


def _effect(effect: fx.Effect) -> Line | None:
    match effect:
        case fx.HostData(_, text) if text:
            return Line("text", text)
        case fx.OpenUpstream(command):
            where = f", conversation {command.conversation[:8]}" if command.conversation else ""
            start = ", from a checkpoint" if command.checkpoint is not None else ""
            is_moved = command.target or any(mend.sets_model for mend in command.mends)
            asked = f" to {one_line(effect.destination, 80)}" if is_moved else ""
            return Line("attempt", f"#{command.attempt} {command.mode}{asked}{where}{start}")
        case Fault():
            return Line("fault", f"{effect.fault_class}: {one_line(effect.words)}", "bad")
        case Decision():
            said = "" if effect.section in ("barriers", "guards", "overrides") else effect.result
            text = " ".join(filter(None, [said, effect.detail])) + f"  ← {effect.rule or 'no rule matched'}"
            return Line(effect.section.rpartition(".")[2], text, "rule", effect)
        case ToolChanged(stage="released", status="completed"):
            return None  # only its status if the recording ends here; the host has yet to run it
        case ToolChanged():
            state = _tool_state(effect)
            arguments = one_line(effect.arguments, 60) if effect.stage in ("ready", "released") else ""
            return Line("tool", f"{one_line(effect.name, 60) or 'a call'} {arguments}".rstrip() + f" {state}", "tool")
        case Settled(_, status, outcome):
            if outcome == "called_tools":
                return Line("turn", _OUTCOMES[outcome], "quiet")
            return Line("turn", ", ".join(filter(None, [status, _OUTCOMES.get(outcome)])), STATUS_TONES[status])
    return None


def _tool_state(tool: ToolChanged) -> str:
    """A call that is still on its way has run nowhere, so it is not said to start or to complete."""
    if tool.native and tool.stage != "row":
        return "began at the upstream" if tool.status == "running" else tool.status
    if tool.status == "running":
        return STAGES[tool.stage]
    return tool.status if tool.stage in ("released", "answered") else "dropped, and never reached the host"


def _change(change: Change) -> str:
    before, after = (one_line(value, 90) or "nothing" for value in (change.before, change.after))
    return one_line(change.path, 90) + (f": {before} → {after}" if change.before or change.after else "")


def _quoted(text: str) -> str:
    return one_line(jsonio.dumps(text[:200].strip()).decode(), 90)
