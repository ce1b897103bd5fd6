"""The tool calls of one Run. Exec numbers mean nothing outside it, so neither does this table."""

import re

from google.protobuf.unknown_fields import UnknownFieldSet

from reknit import jsonio
from reknit.core.digests import digest
from reknit.core.events import CallSeen, CallStage, Item
from reknit.wire.cursor import agent_pb2 as pb
from reknit.wire.cursor.request import PROVIDER
from reknit.wire.cursor.values import arguments_json
from reknit.wire.dialects import Parsed

_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")


class Calls:
    def __init__(self, parsed: Parsed, run_id: str, repeats: tuple[str, ...]) -> None:
        self.waiting: dict[str, pb.Exec] = {}  # by key
        self._run_id = run_id
        self._keys: dict[str, str] = {}  # from each of Cursor's ids for a call to our key
        self._host_ids: dict[str, str] = {}
        self._executed: set[str] = set()
        self._taken: set[str] = set()
        self._done = {pair.call.call_id: pair for pair in parsed.pairing.pairs if pair.call.call_id in repeats}
        self.follow(parsed)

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
        self.waiting[key] = request
        return CallSeen(key, self._host_ids[key], self.name_of(given), "ready", arguments)

    def earlier_result(self, given: pb.ToolArguments) -> Item | None:
        """The result of this very call, if it ran before the Run was resumed.

        A checkpoint can cross with a result on the wire, and then still lists the call as pending.
        """
        pair = self._done.get(given.call_id) or self._done.get(portable_id(given.call_id))
        if pair is None or pair.call.name != self.name_of(given):
            return None
        same = jsonio.object_in(arguments_json(given)) in (jsonio.object_in(pair.call.text), {"input": pair.call.text})
        return pair.result if same else None

    def key_of(self, *ids: str) -> str | None:
        return next((self._keys[each] for each in ids if each in self._keys), None)

    def name_of(self, given: pb.ToolArguments) -> str:
        name = given.tool_name or given.name
        bare = name.removeprefix(f"mcp_{given.provider or PROVIDER}_")
        return name if name in self.tool_names else bare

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
