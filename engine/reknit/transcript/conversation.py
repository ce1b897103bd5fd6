"""What a recording's requests say about their conversation: its thread, its project and the user's words."""

import re
from dataclasses import replace
from functools import cache
from importlib.resources import files

from ruamel.yaml import YAML

from reknit.core.digests import digest
from reknit.core.judging.identity import Caller
from reknit.core.judging.trail import ENDS_READ, Trail
from reknit.policy.compiled import Policy
from reknit.transcript.player import policy_of
from reknit.transcript.records import Recording, RecordingError
from reknit.wire.dialects import DIALECTS, parse
from reknit.wire.inputs import HostRequest


class Conversation:
    """Only the first request is read whole, since each later one repeats the history. Raises BadRequestError."""

    def __init__(self, recording: Recording, first: HostRequest) -> None:
        self._policy = _policy(recording)
        caller = Caller(self._policy, parse(first).request)
        self._facts = caller.facts
        self.project = caller.project
        known_as = caller.named_thread or recording.thread or caller.opening
        self.thread = known_as if recording.kind == "reknit" else digest(recording.name)
        self._goes_by_history = not caller.named_thread and recording.kind in ("reknit", "har", "vcr")

    def trail_of(self, request: HostRequest) -> Trail | None:
        """None if something else than its history says which conversation it is of."""
        dialect, body = DIALECTS[request.dialect], request.body
        if not self._goes_by_history or body.get(dialect.previous_field) or body.get(dialect.conversation_field):
            return None
        entries = dialect.entries(body)
        return Trail.of(
            dialect.items_in({dialect.history_field: entries[:ENDS_READ] + entries[ENDS_READ:][-ENDS_READ:]})
        )

    def typed_in(self, request: HostRequest) -> list[str]:
        """The parts of the last message that is the user's own. Any just before it were left by earlier turns."""
        dialect = DIALECTS[request.dialect]
        for entry in reversed(dialect.entries(request.body)):
            items = list(dialect.history({dialect.history_field: [entry]}))
            parts = [words for item in items if item.kind == "user" and (words := self._own_words(item.text))]
            if parts or any(item.kind == "attachment" for item in items):
                return parts
        return []

    def _own_words(self, text: str) -> str:
        is_hosts = any(self._policy.parts.matching(self._facts | {"part.text": text}))
        return "" if is_hosts else without_context(text)


def without_context(text: str) -> str:
    """Less the blocks that agents add to the user's words."""
    return _context_blocks().sub("", text).strip()


def _policy(recording: Recording) -> Policy:
    try:
        return policy_of(recording)
    except RecordingError:
        return policy_of(replace(recording, policy=None))  # it can still be listed, and replayed under another policy


@cache
def _context_blocks() -> re.Pattern[str]:
    known = YAML(typ="safe").load(files("reknit.transcript").joinpath("context_blocks.yaml").read_text("utf-8"))
    elements = (f"<{name}>.*?</{name}>" for name in known["elements"])
    return re.compile("|".join([*known["patterns"], *elements]), re.DOTALL)
