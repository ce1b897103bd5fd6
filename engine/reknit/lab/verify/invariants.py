"""Watches an engine's effects from outside, as the host and the upstream would, and objects."""

from dataclasses import dataclass, field

from reknit.basics import jsonio
from reknit.core.interface.commands import Close, Open
from reknit.core.interface.notes import Began, Decision, Fault, Settled, ToolChanged
from reknit.core.machine import Machine
from reknit.lab.verify.findings import Finding, Kind
from reknit.lab.verify.matchup import Matchup
from reknit.standin.hosts import HOSTS, Seen
from reknit.wire import effects as fx
from reknit.wire.dialects import Parsed

# Not taken from the table of actions, which is under test: any other attempt counts as a fresh answer.
_GOING_ON = ("continue", "redo", "resume")
_MOVING = ("failover", "failback")
_POISONING_CLASSES = ("incomplete_tool", "poisoned", "broken_state")
_CUT_OFF = ("host_left", "final", "retry", "abandoned", "superseded")
_ASKS_TO_COMPACT = "prompt is too long"
_NEEDED_SECTIONS = ("recover", "terminal.signals", "terminal.turn")


@dataclass
class InvariantChecker:
    matchup: Matchup
    request: Parsed | None = None
    seen: Seen = field(default_factory=Seen)
    waiting: bool = False  # the host has a request open
    attempt: int | None = None
    outcome: str = ""
    shown: bool = False
    upstream_finished: bool = False
    run_released: bool = False
    committed: bool = False
    conversation: str = ""
    poisoned: set[str] = field(default_factory=set)
    stopped: set[str] = field(default_factory=set)
    # Of the latest move only:
    decisions: list[Decision] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def asked(self, request: Parsed) -> None:
        self.request, self.seen, self.outcome = request, Seen(), ""
        self.waiting, self.shown, self.committed = True, False, False

    def decided(self, section: str) -> Decision | None:
        return next((each for each in reversed(self.decisions) if each.section == section), None)

    def broke(self, name: str, message: str) -> None:
        self.findings.append(Finding("invariant", name, message))

    def see(self, effect: fx.Effect) -> None:
        match effect:
            case Decision():
                self._decision(effect)
            case fx.HostData(data, text):
                self.seen.raw += data
                self.shown = self.shown or bool(text)
            case fx.HostHead(status, headers):
                self.seen.status, self.seen.headers = status, headers
            case fx.OpenUpstream(command):
                self._opened(command)
                if command.mode == "amend" and all(mend.loses != "anything" for mend in command.mends):
                    self._mended(effect.request())
            case Close():
                self.attempt = None
            case fx.SaveState():
                self.committed = True
            case Settled(_, _, outcome):
                self.outcome, self.committed = outcome, False
            case Began():
                self.outcome = ""
            case Fault(_, "unclassified", end):
                self.findings.append(Finding("no-class", end, f"no `classify` rule matches this `{end}`"))
            case ToolChanged(status="completed", native=False):
                self._completed(effect)
            case fx.HostEnd(abort):
                self._ended(abort)

    def at_rest(self, machine: Machine) -> None:
        if self.waiting and not machine.is_serving:
            self.broke("one-ending", "a request was dropped with no ending")
        elif (self.waiting or self.attempt is not None) and machine.wake_at is None:
            self.broke("deadline", "a wait has no deadline")
        if not self.waiting and self.outcome not in ("called_tools", "abandoned"):
            turn = machine.state.turn
            if self.attempt is not None or machine.wake_at is not None or (turn and turn.tools):
                name = "stop-means-stop" if self.seen.left else "nothing-left-open"
                self.broke(name, "the turn ended, and left an attempt, a timer or a tool open")

    def _object(self, kind: Kind, section: str, message: str) -> None:
        decision = self.decided(section)
        rule, source = (decision.rule, decision.source) if decision else (None, "")
        self.findings.append(Finding(kind, rule or section, message, source))

    def _decision(self, decision: Decision) -> None:
        self.decisions.append(decision)
        section, facts = decision.section, decision.facts
        if decision.rule is None and section in _NEEDED_SECTIONS:
            about = facts.get("class") or facts.get("outcome")
            self._object("no-ending", section, f"no `{section}` rule decides what follows `{about}`")
        spoilt = section == "recover" and (facts.get("tools.started") or facts.get("class") in _POISONING_CLASSES)
        if self.conversation and (spoilt or section == "remint"):
            self.poisoned.add(self.conversation)

    def _opened(self, command: Open) -> None:
        if not self.waiting:
            self.broke("stop-means-stop", "an attempt began while no host was waiting")
        if self.attempt is not None:
            self.broke("nothing-left-open", "an attempt began while the last one was open")
        if self.shown and (command.mode not in _GOING_ON or (command.mode == "resume" and not command.checkpoint)):
            self.broke("no-second-answer", "a fresh generation follows text that the host has seen")
        if self.run_released and command.mode in ("resend", "amend"):
            self.broke("calls-run-once", "a Run that gave the host a call was sent again")
        if command.conversation and command.conversation == self.conversation and command.mode in _MOVING:
            self.broke("one-upstream", "a conversation that one upstream holds is taken to another")
        if command.conversation in self.poisoned:
            message = "a conversation is used again after a fault that poisons it; a `remint` rule should replace it"
            self.findings.append(Finding("poisoned-reuse", "remint", message))
        self.attempt, self.conversation = command.attempt, command.conversation
        self.upstream_finished = self.run_released = False

    def _mended(self, sent: jsonio.Json) -> None:
        """Judged apart from the core's own account of what an edit loses, which is under test."""
        assert self.request is not None
        dialect, asked = self.request.dialect, self.request.source.body
        said = "\n".join(item.text for item in dialect.items_in(sent))
        has_words = all(item.text in said for item in dialect.items_in(asked) if item.kind == "user")
        if not has_words or len(list(dialect.tools(sent))) != len(self.request.tools):
            self.broke("mends-keep-the-task", "a mend took out the user's words or a tool, and its rule forbids that")

    def _completed(self, tool: ToolChanged) -> None:
        kind: Kind = "stopped-tool-completed"
        last = self.decisions[-1] if self.decisions else None
        if tool.stage == "answered":
            if tool.id in self.stopped:
                self._object(kind, "identity.stopped", "a tool that the user stopped is reported as completed")
        elif last and last.section == "interrupts" and last.result == "abort":
            self._object(kind, "interrupts", "a tool that an interrupt aborted is reported as completed")
        elif self.outcome in _CUT_OFF and tool.stage != "row":
            self._object(kind, "terminal.tools", f"a tool with no result is completed after `{self.outcome}`")

    def _ended(self, abort: bool) -> None:
        if not self.waiting:
            self.broke("one-ending", "a request got a second ending")
            return
        if not self.committed:
            self.broke("commit-first", "a request ended before its state was stored")
        assert self.request is not None
        seen, duplex = self.seen, self.matchup.upstream == "cursor"
        self.waiting, seen.aborted = False, abort
        seen.read(self.request)
        if seen.succeeded and not self.upstream_finished and not (duplex and seen.calls):
            self.broke("no-false-success", "a cut stream reached the host as a success")
        if seen.calls and not (seen.succeeded and all(jsonio.object_in(c.arguments) for c in seen.calls.values())):
            self.broke("whole-calls", "the host got part of a tool call, or a call with no normal ending")
        self.run_released = self.run_released or (duplex and bool(seen.calls))
        signal = self.decided("terminal.signals")
        if self.outcome == "final" and signal and HOSTS[self.matchup.host].retries(seen):
            # Hosts are meant to act on these two, by logging in or compacting, and then to ask again.
            is_relayed = not signal.detail.startswith(("as ", "by "))
            if not is_relayed and not (seen.error and seen.error.message.startswith(_ASKS_TO_COMPACT)):
                message = f'{self.matchup.host} retries a "final" that is said {signal.detail}'
                self._object("final-retried", "terminal.signals", message)
