"""What an attempt sent. A recording holds only the host's request, so replay builds the rest again, in full."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from google.protobuf.json_format import MessageToDict

from reknit.basics import jsonio
from reknit.basics.json_paths import ABSENT, Place, differences
from reknit.basics.jsonio import Json
from reknit.basics.plaintext import counted, one_line
from reknit.core.interface.events import Item
from reknit.core.interface.plan import Change
from reknit.wire.cursor import agent_pb2 as pb
from reknit.wire.cursor.request import RunRequest
from reknit.wire.dialects import Parsed, parse
from reknit.wire.editing.pointing import HEADERS
from reknit.wire.effects import OpenUpstream
from reknit.wire.headers import end_to_end
from reknit.wire.inputs import HostRequest
from reknit_ui.view.blocks import Block
from reknit_ui.view.steps import Steps

_RUNS_HISTORY = "history"
_ON_ONE_LINE = 40  # bytes of JSON


@dataclass
class Sent:
    step: int
    parsed: Parsed
    opened: OpenUpstream
    earlier: OpenUpstream | None  # the attempt before it, for the same request of the host's

    @property
    def about(self) -> str:
        return one_line(f"Attempt #{self.opened.command.attempt}, as it was sent to {self.opened.destination}")

    @cached_property
    def mended(self) -> Json:
        """The host's request as the mends have left it, with its headers."""
        return self._as_left_by(self.opened)

    def differences(self) -> Iterator[Change]:
        """From the last attempt at this upstream, or else from the host's own request. No value is shortened."""
        plan, earlier = self.opened.command.plan, self.earlier
        if earlier and earlier.command.target == plan.target:
            before = self._as_left_by(earlier)
        else:
            before = {HEADERS: dict(self.parsed.source.headers), **self.parsed.editor.body(replace(plan, mends=()))}
        for place, old, new in differences(before, self.mended):
            yield Change(dotted(place), as_json(old), as_json(new))

    def added_words(self) -> Iterator[Item]:
        """What Reknit says to the model besides its mends, less the answer so far, which a continuation repeats."""
        command, request = self.opened.command, self.parsed.request
        if request.duplex:
            if (placeholder := command.plan.placeholder) and command.checkpoint is None:
                yield Item("result", placeholder.answer or "")
            if not request.history[command.message_from :]:
                yield Item("user", RunRequest(self.parsed, command).message.run_request.action.send.message.text)
        elif command.delivered:
            dialect = self.parsed.dialect
            added = dialect.entries(self.opened.request())[len(dialect.entries(self.mended)) :]
            yield from (item for item in dialect.items_in({dialect.history_field: added}) if item.kind != "assistant")

    def fields(self) -> Json:
        """The history comes last, as in a conversation."""
        is_run = self.parsed.request.duplex
        fields = self._run() if is_run else {"headers": end_to_end(self.opened.headers), **self.opened.request()}
        order = (self.parsed.dialect.system_field, _RUNS_HISTORY if is_run else self.parsed.dialect.history_field)
        last = (*order, "action") if is_run else order
        return {
            name: fields[name] for name in (*(name for name in fields if name not in last), *last) if name in fields
        }

    def blocks(self) -> list[Block]:
        """A list is read member by member."""
        blocks: list[Block] = []
        for name, held in self.fields().items():
            members = enumerate(held) if held and isinstance(held, list) else [(None, held)]
            blocks += (json_block(name if at is None else f"{name}.{at}", as_json(each)) for at, each in members)
        return blocks

    def _as_left_by(self, opened: OpenUpstream) -> Json:
        return {HEADERS: dict(opened.headers), **self.parsed.editor.body(opened.command.plan)}

    def _run(self) -> Json:
        """A Run names its history by ids. Here they are replaced by what the model reads."""
        run = RunRequest(self.parsed, self.opened.command)
        request = run.message.run_request
        fields: Json = MessageToDict(request, preserving_proto_field_name=True)
        if self.opened.command.checkpoint is not None:
            return fields | {"state": f"the upstream's checkpoint, {counted(len(request.state), 'byte')}"}
        fields.pop("state", None)
        roots = pb.ConversationState.FromString(request.state).roots
        return fields | {_RUNS_HISTORY: [jsonio.loads(run.blobs[root]) for root in roots]}


def sent_at(steps: Steps, number: int) -> Sent | None:
    """The attempt that was begun last, at that step or before."""
    opened: list[tuple[int, OpenUpstream]] = []  # the latest first
    for at, step in steps.notable_back_from(number):
        opened += ((at, effect) for effect in reversed(step.effects) if type(effect) is OpenUpstream)
        if opened and isinstance(step.given, HostRequest):
            (began, last), *earlier = opened
            return Sent(began, parse(step.given), last, earlier[0][1] if earlier else None)
    return None


def json_block(path: str, text: str) -> Block:
    return Block("json", -1, path, text, "host")


def as_json(value: Any) -> str:
    line = b"" if value is ABSENT else jsonio.dumps(value)
    return line.decode() if len(line) <= _ON_ONE_LINE else jsonio.indented(value)


def dotted(place: Place) -> str:
    return ".".join(map(str, place))
