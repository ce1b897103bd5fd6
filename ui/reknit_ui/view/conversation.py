"""A recording as the conversation that it holds: each thing once, in the order in which it was said.

A request repeats the history, so only what is new in it is added. The model's side comes from the attempts themselves,
which hold more than the host ever saw.
"""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, takewhile
from operator import eq

from reknit.basics import jsonio
from reknit.basics.json_paths import Place, member_around, value_at
from reknit.basics.jsonio import Json
from reknit.basics.plaintext import counted, one_line
from reknit.core.interface.events import Item, Piece
from reknit.core.interface.notes import Began, Decision, Edited, Fault, Settled, ToolChanged
from reknit.core.judging.identity import MODEL_SIDE
from reknit.transcript.player import Player, Step
from reknit.wire.dialect import Dialect
from reknit.wire.dialects import Parsed, parse_after
from reknit.wire.effects import HostData, OpenUpstream
from reknit.wire.inputs import Frame, HostRequest
from reknit_ui.view.blocks import Block, readable_arguments
from reknit_ui.view.output import HELD_BACK, NEVER_SEEN, Output, Passage
from reknit_ui.view.sent import Difference, Sent, as_json, dotted
from reknit_ui.view.tones import STATUS_TONES, Tone

Group = list[Block]  # a call is joined by its result, and a passage may be split

_MOST_POINTED = 3
_ANSWERED = ("completed", "incomplete")
_GOES_ON = ("retry", "called_tools", "abandoned")
_TONES: dict[str, Tone] = {"user": "host", "call": "tool", "assistant": "plain"}
_MODES = {
    "amend": "sends a mended request",
    "failover": "tries another upstream",
    "failback": "goes back to an earlier upstream",
    "continue": "asks the model to go on",
    "redo": "asks the model to try again",
    "resume": "resumes from a checkpoint",
    "rebuild": "starts anew from the host's history",
}


@dataclass
class _Attempt:
    sent: Sent
    text: Output = field(default_factory=Output)
    reasoning: Output = field(default_factory=Output)
    has_output: bool = False
    is_over: bool = False


class Conversation:
    def __init__(self, player: Player, *, is_live: bool) -> None:
        self.blocks = _Reader(player, is_live=is_live).blocks()
        self.anchors = sorted({block.step: at for at, block in enumerate(self.blocks)}.items())
        """For each step at which something was said, the place of its last block."""

    def place_of(self, step: int) -> int:
        return self.anchors[max(0, bisect_right(self.anchors, step, key=lambda anchor: anchor[0]) - 1)][1]


class _Reader:
    def __init__(self, player: Player, *, is_live: bool) -> None:
        self._player, self._is_live = player, is_live
        self._step = 0
        self._groups: list[Group] = []
        self._parsed: Parsed | None = None
        self._homes: list[Group] = []  # where each item of the latest history is shown
        self._entry: Json = {}  # of a history, that was read last
        self._attempts: list[_Attempt] = []
        self._opened: OpenUpstream | None = None  # last, for the latest request
        self._edited: Edited | None = None
        self._passage: Passage | None = None
        self._given: list[str] = []  # the text and reasoning that the host has had since its latest request
        self._answer: Group = []  # where that is shown
        self._tools: dict[tuple[int, int], Group] = {}  # by turn and serial
        self._released: list[tuple[ToolChanged, Group]] = []  # and not yet seen in a history
        self._calls: dict[str, Group] = {}  # by id
        self._told: set[Difference] = set()
        self._pointers: list[tuple[Block, Group]] = []

    def blocks(self) -> list[Block]:
        for number, step in enumerate(self._player.steps()):
            self._step = number
            self._take(step)
        self._mark_what_the_host_saw()
        blocks = [block for group in self._groups for block in group]
        places = {block: at for at, block in enumerate(blocks)}
        for pointer, (target, *_) in (each for each in self._pointers if each[1]):
            target.pointed_at, pointer.leads_to = pointer.title, places[target]
            pointer.note = f"in {target.title}: {one_line(target.text, 60)}".rstrip(": ")
        return blocks

    def _add(self, kind: str, title: str, text: str = "", tone: Tone = "quiet", note: str = "") -> Group:
        self._groups.append(group := [Block(kind, self._step, title, text, tone, note)])
        self._passage = None
        return group

    def _take(self, step: Step) -> None:
        if type(step.given) is Frame:
            if step.given.kind == "body":
                self._hear_reasoning_in(step.given.data, step)
            for heard in self._player.engine.heard:
                if type(heard) is Piece:
                    self._hear(heard)
        for effect in step.effects:
            match effect:
                case HostData(text=text, reasoning=reasoning) if self._attempts:
                    self._attempts[-1].text.given.append(text)
                    self._attempts[-1].reasoning.given.append(reasoning)
                    self._given += (text, reasoning)
                case Began() if isinstance(step.given, HostRequest):
                    self._request(effect, parse_after(step.given, self._parsed))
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
                    rules = (each.rule for each in self._player.engine.machine.policy.interrupts)
                    self._add_words(next(rule.text for rule in rules if rule.id == effect.rule), "a call's result")
        if step.unknown:
            self._add("event", "the recording ends here", step.unknown, "warn")

    # The host's side

    def _request(self, began: Began, parsed: Parsed) -> None:
        if began.kind == "new" or self._parsed is None:
            self._add("turn", f"Turn {began.turn}", note=f"{began.host} · {began.model}")
        elif began.kind == "retry":
            self._add("event", "the host asks again", tone="host")
        before, history = self._parsed.request.history if self._parsed else [], parsed.request.history
        is_whole, self._parsed, self._opened = parsed.editor.has_whole_history, parsed, None
        kept = sum(takewhile(bool, map(eq, before, history))) if is_whole else 0
        known = defaultdict[object, deque[Group]](deque)
        for item, home in zip(before[kept:], self._homes[kept:], strict=True):
            if is_whole or item.kind == "system":
                known[_identity(item)].append(home)
        homes = [same.popleft() if (same := known.get(_identity(item))) else None for item in history[kept:]]
        if gone := sum(map(len, known.values())) * is_whole:
            self._add("event", f"the host has dropped or rewritten {counted(gone, 'part')} of its history", tone="host")
        given = "".join(self._given)
        self._homes[kept:] = [
            self._new(parsed, item, given) if home is None else home
            for item, home in zip(history[kept:], homes, strict=True)
        ]
        self._given, self._released = [], []

    def _new(self, parsed: Parsed, item: Item, given: str) -> Group:
        if item.kind == "call":
            group = self._calls[item.call_id] = self._call_sent_back(item) or self._said(parsed, item)
            return group
        if item.kind in MODEL_SIDE and self._attempts and not item.is_exempt and item.text.strip() in given:
            return self._answer
        group = self._said(parsed, item)
        if item.kind == "result" and (call := self._calls.get(item.call_id)):
            call += self._groups.pop()
        elif item.kind in MODEL_SIDE and given:
            group[0].note = "as the host sent it back"
        return group

    def _call_sent_back(self, item: Item) -> Group | None:
        """A host may drop a call's id, or give it another."""
        alike = [each for each in self._released if each[0].id == item.call_id or each[0].name == item.name]
        if found := min(alike, key=lambda each: each[0].id != item.call_id, default=None):
            self._released.remove(found)
        return found[1] if found else None

    def _said(self, parsed: Parsed, item: Item) -> Group:
        dialect, (index, part) = parsed.dialect, item.at
        entry = dialect.entries(parsed.source.body)[index] if index >= 0 else {}
        if entry is not self._entry and (thought := _thought_in(dialect, [entry])):
            self._add("reasoning", "reasoning", thought)
        self._entry = entry
        kind = "user" if item.kind == "attachment" else item.kind
        if kind == "call":
            return self._add(kind, item.name or "call", readable_arguments(item.text), "tool")
        if item.is_exempt and kind != "result" and not (item.text or item.media):
            parts = entry.get(dialect.shapes.content_field)
            return self._add("json", kind, as_json(parts[part] if part >= 0 and isinstance(parts, list) else entry))
        group = self._add(kind, kind, item.text, "bad" if item.is_error else _TONES.get(kind, "quiet"))
        group[0].media = item.media
        group[0].note = "an error" if item.is_error else "" if item.text.strip() or item.media else "no text"
        return group

    # Reknit's side

    def _attempt(self, opened: OpenUpstream) -> None:
        assert self._parsed is not None
        command, sent, edited = opened.command, Sent(self._parsed, opened, self._opened), self._edited
        if self._opened or command.mode != "send":
            does = _MODES.get(command.mode, "sends the request again")
            is_moved = self._opened is not None and opened.destination != self._opened.destination
            self._add("event", f"attempt #{command.attempt} {does}", "", "rule", f"to {opened.destination}" * is_moved)
        self._attempts.append(_Attempt(sent))
        self._opened, self._edited, self._passage = opened, None, None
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

    def _hear(self, piece: Piece) -> None:
        attempt = self._attempts[-1]
        if piece.kind in ("text", "reasoning") and piece.text:
            kind, output = ("assistant", attempt.text) if piece.kind == "text" else ("reasoning", attempt.reasoning)
            if self._passage is None or self._passage.blocks[0].kind != kind:
                self._answer = self._add(kind, kind, tone=_TONES.get(kind, "quiet"))
                self._passage = Passage(self._answer)
                output.passages.append(self._passage)
            self._passage.pieces.append(piece.text)
            attempt.has_output = True
        elif piece.kind == "other" and self._groups[-1][0].kind != "other":
            self._add("other", "other output", note="the Wire tab has it")
            attempt.has_output = True

    def _hear_reasoning_in(self, data: bytes, step: Step) -> None:
        """The engine may pass a whole answer on without reading its reasoning."""
        attempt, dialect = self._attempts[-1], self._attempts[-1].sent.parsed.dialect
        if not any(type(each) is Piece and each.kind == "reasoning" for each in self._player.engine.heard):
            entries = dialect.answer_entries(jsonio.object_in(data) or {})
            items = dialect.items_in({dialect.history_field: entries})
            thought = _thought_in(dialect, entries) + "".join(each.text for each in items if each.kind == "reasoning")
            self._hear(Piece("reasoning", thought))
            if any(type(effect) is Settled and effect.status in _ANSWERED for effect in step.effects):
                attempt.reasoning.given.append(thought)
                self._given.append(thought)

    def _tool(self, tool: ToolChanged) -> None:
        if (key := (tool.turn, tool.serial)) not in self._tools:
            if tool.status != "running" or not self._attempts:
                return  # it was made in an earlier file, and the history has it
            self._tools[key] = self._add("call", "")
            self._attempts[-1].has_output = True
        group = self._tools[key]
        block, is_given = group[0], tool.stage in ("released", "answered")
        block.title, block.tone = tool.name or "call", "tool"
        block.text = readable_arguments(tool.arguments) or block.text
        block.is_unseen = not (is_given or tool.native)
        if block.is_unseen:
            block.note = HELD_BACK if tool.status == "running" and self._is_live else NEVER_SEEN
        else:
            notes = ["run by the upstream" * tool.native, tool.status * (tool.status not in ("running", "completed"))]
            block.note = ", ".join(filter(None, notes))
        if tool.stage == "released" and tool.status == "running":
            self._released.append((tool, group))
            self._calls[tool.id] = group

    def _fault(self, fault: Fault) -> None:
        attempt = self._attempts[-1] if self._attempts and not self._attempts[-1].is_over else None
        what = "was cut here" if attempt and attempt.has_output else "failed"
        title = f"attempt #{fault.attempt} {what}" if attempt else "the wait was ended"
        self._add("fault", title, fault.cause.removeprefix(f"{fault.fault_class}: "), "bad", fault.fault_class)
        if attempt:
            attempt.is_over = True
            by_member = defaultdict[Place, list[Place]](list)
            for place in fault.points_at:
                by_member[member_around(place) or place].append(place)
            for member, (place, *others) in islice(by_member.items(), _MOST_POINTED):
                self._point(attempt.sent, member if others else place)

    def _point(self, sent: Sent, place: Place) -> None:
        dialect = sent.parsed.dialect
        is_history = place == (dialect.history_field,)
        value = "" if is_history else as_json(value_at(sent.mended, place))
        (pointer,) = self._add("pointer", f"the error points at {dotted(place)}", value, "bad")
        if sent.parsed is self._parsed:
            history, items = sent.parsed.request.history, dialect.items_in(sent.mended)
            for item in _items_at(sent, items, place):
                alike = (at for at, each in enumerate(history) if each == item)  # a mend may have moved it
                if (at := min(alike, key=lambda at: abs(history[at].at[0] - item.at[0]), default=None)) is not None:
                    self._pointers.append((pointer, self._homes[at]))
                    return

    def _mark_what_the_host_saw(self) -> None:
        for earlier, attempt in reversed([*zip(self._attempts, self._attempts[1:], strict=False)]):
            if attempt.sent.opened.command.mode == "resume":
                attempt.text.hand_back(earlier.text)
                attempt.reasoning.hand_back(earlier.reasoning)
        for attempt in self._attempts:
            is_open = self._is_live and attempt is self._attempts[-1] and not attempt.is_over
            unseen = HELD_BACK if is_open else NEVER_SEEN
            attempt.text.mark(unseen, is_joined=bool(attempt.sent.opened.command.delivered))
            attempt.reasoning.mark(unseen, is_joined=False)


def _thought_in(dialect: Dialect, entries: list[Json]) -> str:
    """Reasoning that is a field of a message, and so no item of the history. It may be there under two names."""
    found = dialect.shapes.places({dialect.history_field: entries}, "reasoning")
    return next((text for place, text in found.items() if isinstance(text, str) and len(place) == 3), "")


def _identity(item: Item) -> object:
    return item.kind, item.text, item.call_id, item.name, item.media


def _items_at(sent: Sent, items: Sequence[Item], place: Place) -> Iterator[Item]:
    """The likeliest first."""
    dialect = sent.parsed.dialect
    index, part, *_ = (*(step for step in place if isinstance(step, int)), None, None)
    if place[0] == dialect.system_field:
        yield from [item for item in items if item.at[0] < 0][index or 0 :]
    elif place[0] == dialect.history_field:
        yield from sorted((item for item in items if item.at[0] == index), key=lambda item: item.at[1] != part)
