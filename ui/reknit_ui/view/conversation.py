"""A recording as the conversation that it holds: each thing once, in the order in which it was said.

The model's side comes from the attempts themselves, which hold more than the host ever saw.
"""

import threading
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise

from reknit.basics import jsonio
from reknit.basics.json_paths import Place, member_around, value_at
from reknit.basics.plaintext import counted, one_line
from reknit.core.interface.notes import Began, Decision, Edited, Fault, Settled, ToolChanged
from reknit.core.interface.plan import Change
from reknit.policy.compiled import Policy
from reknit.transcript.player import Step
from reknit.wire.dialects import Parsed, parse_after
from reknit.wire.effects import HostData, OpenUpstream
from reknit.wire.inputs import Frame, HostRequest
from reknit_ui.view.blocks import TONES, Block, Draft, Group, readable_arguments
from reknit_ui.view.history import History, thought_in
from reknit_ui.view.output import HELD_BACK, NEVER_SEEN, Output, Passage
from reknit_ui.view.search import pattern_of
from reknit_ui.view.sent import Sent, as_json, dotted
from reknit_ui.view.steps import Moment, Steps
from reknit_ui.view.tones import STATUS_TONES
from reknit_ui.view.verdict import ACTIONS_TOLD

_MOST_POINTED = 3
_ANSWERED = ("completed", "incomplete")
_GOES_ON = ("retry", "called_tools", "abandoned")


@dataclass
class _Attempt:
    sent: Sent
    text: Output = field(default_factory=Output)
    reasoning: Output = field(default_factory=Output)
    has_output: bool = False
    is_over: bool = False


class Conversation:
    def __init__(self, blocks: list[Block], attempts: list[Sent]) -> None:
        self.blocks = blocks
        self.attempts = attempts
        self.anchors = sorted({block.step: at for at, block in enumerate(self.blocks)}.items())
        """For each step at which something was said, the place of its last block."""

    def place_of(self, step: int) -> int:
        return self.anchors[max(0, bisect_right(self.anchors, step, key=lambda anchor: anchor[0]) - 1)][1]

    def place_of_match(self, words: str, step: int) -> int | None:
        """The first block that holds them, of the latest step up to this one that has any."""
        pattern = pattern_of(words)
        found = [at for at, block in enumerate(self.blocks) if block.step <= step and pattern.search(block.text)]
        return max(found, key=lambda at: self.blocks[at].step, default=None)


class Reader:
    """It reads each step once, however often it is asked while a recording grows."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._lock = threading.Lock()  # the web view asks from several threads
        self._taken = 0
        self._draft = Draft()
        self._add = self._draft.add
        self._history = History(self._draft)
        self._attempts: list[_Attempt] = []
        self._opened: OpenUpstream | None = None  # last, for the latest request
        self._edited: Edited | None = None
        self._tools: dict[tuple[int, int], Group] = {}  # by turn and serial
        self._told: set[Change] = set()
        self._pointers: list[tuple[Block, Group]] = []

    def conversation(self, steps: Steps, *, is_live: bool) -> Conversation:
        with self._lock:
            if len(steps) < self._taken:
                return Reader(self._policy).conversation(steps, is_live=is_live)
            for number in range(self._taken, len(steps)):
                self._draft.step, self._taken = number, number + 1
                self._take(steps.moment(number))
            return Conversation(self._fair_copy(is_live=is_live), [each.sent for each in self._attempts])

    def _fair_copy(self, *, is_live: bool) -> list[Block]:
        """What only the end can tell is written on copies, since the draft may go on."""
        copies = {block: [replace(block)] for group in self._draft.groups for block in group}
        copies.update(self._split_passages(is_live=is_live))
        for call, *_ in self._tools.values():
            if call.note == HELD_BACK and not is_live:
                copies[call][0].note = NEVER_SEEN
        blocks = [block for parts in copies.values() for block in parts]
        places = {block: at for at, block in enumerate(blocks)}
        for drafted, home in self._pointers:
            if home and (targets := copies[home[0]]):
                pointer, target = copies[drafted][0], targets[0]
                target.pointed_at, pointer.leads_to = pointer.title, places[target]
                pointer.note = f"in {target.title}: {one_line(target.text, 60)}".rstrip(": ")
        return blocks

    def _take(self, moment: Moment) -> None:
        step = moment.step
        if type(step.given) is Frame and step.given.kind == "body" and "reasoning" not in dict(moment.heard):
            self._hear_reasoning_in(step.given.data, step)
        for kind, text in moment.heard:
            self._hear(kind, text)
        for effect in step.effects:
            match effect:
                case HostData(text=text, reasoning=reasoning) if self._attempts:
                    self._attempts[-1].text.given.append(text)
                    self._attempts[-1].reasoning.given.append(reasoning)
                    self._history.given += (text, reasoning)
                case Began() if isinstance(step.given, HostRequest):
                    self._request(effect, parse_after(step.given, self._history.parsed))
                case Edited():
                    self._edited = effect
                case OpenUpstream():
                    self._attempt(effect)
                case ToolChanged():
                    self._tool(effect)
                case Fault():
                    self._fault(effect)
                case Settled(_, status, outcome) if status != "completed" and outcome not in _GOES_ON:
                    self._add("event", f"the turn ends: {status}", tone=STATUS_TONES[status])
                case Decision(section="interrupts", result="abort"):
                    rules = (each.rule for each in self._policy.interrupts)
                    self._add_words(next(rule.text for rule in rules if rule.id == effect.rule), "a call's result")
        if step.unknown:
            self._add("event", "the recording ends here", step.unknown, "warn")

    def _request(self, began: Began, parsed: Parsed) -> None:
        if began.kind == "new" or self._history.parsed is None:
            self._add("turn", f"Turn {began.turn}", note=f"{began.host} · {began.model}")
        elif began.kind == "retry":
            self._add("event", "the host asks again", tone="host")
        self._history.read(parsed)
        self._opened = None

    # Reknit's side

    def _attempt(self, opened: OpenUpstream) -> None:
        assert self._history.parsed is not None
        command, edited = opened.command, self._edited
        sent = Sent(self._draft.step, self._history.parsed, opened, self._opened)
        if self._opened or command.mode != "send":
            _, deed = ACTIONS_TOLD.get(command.mode, ACTIONS_TOLD["resend"])
            is_moved = self._opened is not None and opened.destination != self._opened.destination
            self._add("event", f"attempt #{command.attempt} {deed}", "", "rule", f"to {opened.destination}" * is_moved)
        self._attempts.append(_Attempt(sent))
        self._opened, self._edited = opened, None
        if edited:
            self._mend(sent, edited)
        for item in sent.added_words():
            self._add_words(item.text, "the user" if item.kind == "user" else "a missing result")

    def _add_words(self, text: str, role: str) -> None:
        if text:
            self._add("added", "Reknit adds", text, "rule", f"as {role}; {NEVER_SEEN}")

    def _mend(self, sent: Sent, edited: Edited) -> None:
        """A thread's mends are made in each of its requests, and spelt out in the first."""
        found = list(sent.differences())
        new = [each for each in found if edited.is_amendment or each not in self._told]
        self._told.update(new)
        again = "" if len(new) == len(found) else f", {len(found) - len(new):,} as before" if new else " again"
        rules = ", ".join(each.rule for each in edited.mended)
        self._add("event", f"Reknit makes {counted(len(found), 'change')}{again}", tone="rule", note=rules)
        for each in new:
            if each.before:
                self._add("before", each.path, each.before, "bad", "before" if each.after else "taken out")
            if each.after:
                self._add("after", each.path, each.after, "good", "after" if each.before else "added")

    # The upstream's side

    def _hear(self, piece: str, text: str) -> None:
        attempt = self._attempts[-1]
        if piece in ("text", "reasoning") and text:
            kind, output = ("assistant", attempt.text) if piece == "text" else ("reasoning", attempt.reasoning)
            if not output.passages or output.passages[-1].blocks is not self._draft.groups[-1]:
                self._history.answer = self._add(kind, kind, tone=TONES.get(kind, "quiet"))
                output.passages.append(Passage(self._history.answer))
            output.passages[-1].pieces.append(text)
            attempt.has_output = True
        elif piece == "other" and self._draft.groups[-1][0].kind != "other":
            self._add("other", "other output", note="the Wire tab has it")
            attempt.has_output = True

    def _hear_reasoning_in(self, data: bytes, step: Step) -> None:
        """The engine may pass a whole answer on without reading its reasoning."""
        attempt, dialect = self._attempts[-1], self._attempts[-1].sent.parsed.dialect
        entries = dialect.answer_entries(jsonio.object_in(data) or {})
        items = dialect.items_in({dialect.history_field: entries})
        thought = thought_in(dialect, entries) + "".join(each.text for each in items if each.kind == "reasoning")
        self._hear("reasoning", thought)
        if any(type(effect) is Settled and effect.status in _ANSWERED for effect in step.effects):
            attempt.reasoning.given.append(thought)
            self._history.given.append(thought)

    def _tool(self, tool: ToolChanged) -> None:
        if (key := (tool.turn, tool.serial)) not in self._tools:
            if tool.status != "running" or not self._attempts:
                return  # it was made in an earlier file, and the history has it
            self._tools[key] = self._add("call", "")
            self._attempts[-1].has_output = True
        group = self._tools[key]
        block, is_given = group[0], tool.stage in ("released", "answered")
        block.title, block.tone, block.call_id = tool.name or "call", "tool", tool.id
        block.text = readable_arguments(tool.arguments) or block.text
        block.is_unseen = not (is_given or tool.native)
        if block.is_unseen:
            block.note = HELD_BACK if tool.status == "running" else NEVER_SEEN
        else:
            notes = ["run by the upstream" * tool.native, tool.status * (tool.status not in ("running", "completed"))]
            block.note = ", ".join(filter(None, notes))
        if tool.stage == "released" and tool.status == "running":
            self._history.expect_call(tool, group)

    def _fault(self, fault: Fault) -> None:
        attempt = self._attempts[-1] if self._attempts and not self._attempts[-1].is_over else None
        what = "was cut here" if attempt and attempt.has_output else "failed"
        title = f"attempt #{fault.attempt} {what}" if attempt else "the wait was ended"
        self._add("fault", title, fault.words, "bad", fault.fault_class)
        if attempt:
            attempt.is_over = True
            by_member = defaultdict[Place, list[Place]](list)
            for place in fault.points_at:
                by_member[member_around(place) or place].append(place)
            for member, (place, *others) in islice(by_member.items(), _MOST_POINTED):
                self._point(attempt.sent, member if others else place)

    def _point(self, sent: Sent, place: Place) -> None:
        is_history = place == (sent.parsed.dialect.history_field,)
        value = "" if is_history else as_json(value_at(sent.mended, place))
        (pointer,) = self._add("pointer", f"the error points at {dotted(place)}", value, "bad")
        self._pointers.append((pointer, self._history.home_of(place, sent.mended)))

    def _split_passages(self, *, is_live: bool) -> Iterator[tuple[Block, list[Block]]]:
        """Each by what the host saw of it."""
        attempts = [replace(each, text=copy(each.text), reasoning=copy(each.reasoning)) for each in self._attempts]
        for earlier, attempt in reversed([*pairwise(attempts)]):
            if attempt.sent.opened.command.mode == "resume":
                attempt.text.hand_back(earlier.text)
                attempt.reasoning.hand_back(earlier.reasoning)
        for attempt in attempts:
            unseen = HELD_BACK if is_live and attempt is attempts[-1] and not attempt.is_over else NEVER_SEEN
            yield from attempt.text.split(unseen, is_joined=bool(attempt.sent.opened.command.delivered))
            yield from attempt.reasoning.split(unseen, is_joined=False)
