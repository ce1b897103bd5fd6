"""The tool calls of one Run. Exec numbers mean nothing outside it, so neither does this table."""

import re
from collections.abc import Mapping

from google.protobuf.unknown_fields import UnknownFieldSet

from reknit.basics import jsonio
from reknit.core.digests import digest
from reknit.core.interface.events import CallSeen, CallStage
from reknit.wire.cursor import agent_pb2 as pb
from reknit.wire.cursor.request import PROVIDER
from reknit.wire.cursor.values import arguments_json, tool_arguments
from reknit.wire.dialects import Parsed
from reknit.wire.pairing import Pair

_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")


class Calls:
    def __init__(self, parsed: Parsed, run_id: str, repeats: Mapping[str, str]) -> None:
        self.waiting: dict[str, pb.Exec] = {}  # by key
        self._run_id = run_id
        self._keys: dict[str, str] = {}  # from each of Cursor's ids for a call to our key
        self._host_ids: dict[str, str] = {}
        self._executed: set[str] = set()
        self._taken: set[str] = set()
        self._batch: dict[str, pb.ToolArguments] = {}  # the model's latest calls, by the host's id
        self._batch_size = 0  # if Cursor has stated it
        self.follow(parsed)
        self._done = {pair.call.call_id: pair for pair in parsed.pairing.pairs if pair.call.call_id in repeats}
        self._repeats = {
            host_id: repeats[host_id] or self._fingerprint(tool_arguments(host_id, pair.call.name, "", pair.call.text))
            for host_id, pair in self._done.items()
        }

    def follow(self, parsed: Parsed) -> None:
        self.tool_names = [tool.flat_name for tool in parsed.tools]
        self._taken.update(pair.call.call_id for pair in parsed.pairing.pairs)

    def row(self, row: pb.Update.Row | pb.Update.PartialRow, stage: CallStage) -> CallSeen | None:
        """None for a row that only trails a call whose exec has come."""
        call = row.call
        kind, given = call.WhichOneof("tool"), call.host.arguments
        ids = [row.call_id, call.call_id, given.call_id]
        key = self.key_of(*ids)
        if key in self._executed:
            return None
        key = self._register(ids, fresh=key is None)
        native = kind != "host" and (kind is not None or len(UnknownFieldSet(call)) > 0)
        name = (kind or "native") if native else self.name_of(given)
        arguments = arguments_json(given) if given.entries else ""
        if isinstance(row, pb.Update.PartialRow):
            arguments = row.arguments_delta or arguments
        return CallSeen(key, self._host_ids[key], name, stage, arguments, native)

    def execute(self, request: pb.Exec) -> CallSeen:
        given = request.host_tool
        arguments = arguments_json(given)
        key = self.key_of(given.call_id)
        key = self._register([given.call_id], fresh=key is None or key in self._executed)
        self._executed.add(key)
        if not self.waiting and self._begins_batch(given):
            self._batch, self._batch_size = {}, 0
        self._batch[self._host_ids[key]] = given
        self.waiting[key] = request
        return CallSeen(key, self._host_ids[key], self.name_of(given), "ready", arguments)

    def answer(self, key: str) -> pb.Exec:
        """A Run asks again before it asks anything new, so from here on an equal call is the model's own wish."""
        self._repeats = {}
        return self.waiting.pop(key)

    def note_batch_size(self, calls: int) -> None:
        self._batch_size = calls

    def maybe_pending(self) -> dict[str, str]:
        """A checkpoint can cross with a result on the wire. Resuming it then asks for the whole batch again."""
        return self._repeats | {host_id: self._fingerprint(given) for host_id, given in self._batch.items()}

    def take_repeat(self, given: pb.ToolArguments) -> Pair | None:
        """This very call in the host's history, if it ran before the Run was resumed. Each is found only once."""
        fingerprint = self._fingerprint(given)
        host_id = next((host_id for host_id, each in self._repeats.items() if each == fingerprint), None)
        if host_id is None:
            return None
        del self._repeats[host_id]
        self._batch[host_id] = given
        return self._done[host_id]

    def key_of(self, *ids: str) -> str | None:
        return next((self._keys[each] for each in ids if each in self._keys), None)

    def name_of(self, given: pb.ToolArguments) -> str:
        name = given.tool_name or given.name
        bare = name.removeprefix(f"mcp_{given.provider or PROVIDER}_")
        return name if name in self.tool_names else bare

    def _begins_batch(self, given: pb.ToolArguments) -> bool:
        """Unless the stated count is met or an id comes round again, it may be a late call of the last batch."""
        is_id_reused = any(each.call_id == given.call_id for each in self._batch.values())
        return is_id_reused or 0 < self._batch_size <= len(self._batch)

    def _fingerprint(self, given: pb.ToolArguments) -> str:
        """The call as Cursor made it, whatever id we gave it and however the host files its arguments."""
        return digest(portable_id(given.call_id), self.name_of(given), jsonio.canonical(arguments_json(given)))

    def _register(self, ids: list[str], *, fresh: bool) -> str:
        ids = [each for each in ids if each]
        key = (None if fresh else self.key_of(*ids)) or str(len(self._host_ids))
        self._keys.update(dict.fromkeys(ids, key))
        if key not in self._host_ids:
            # Hosts pair by id, so one that their history already holds cannot be used again.
            host_id = portable_id(ids[-1]) if ids else ""
            if not host_id or host_id in self._taken:
                host_id = f"call_{digest(self._run_id, key)[:24]}"
            self._host_ids[key] = host_id
            self._taken.add(host_id)
        return key


def portable_id(call_id: str) -> str:
    return call_id if _PORTABLE_ID.fullmatch(call_id) else f"call_{digest(call_id)[:24]}"
