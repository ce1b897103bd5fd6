"""What a recording's requests say about their conversation: its thread, its project and the user's words."""

import re
from functools import cache, lru_cache
from importlib.resources import files

from ruamel.yaml import YAML

from reknit import jsonio
from reknit.core.digests import digest
from reknit.core.identity import Caller
from reknit.policy.compiled import Policy
from reknit.policy.load import load_policy
from reknit.transcript.player import policy_of
from reknit.transcript.records import Recording, RecordingError
from reknit.wire.dialects import DIALECTS, parse
from reknit.wire.inputs import HostRequest


class Conversation:
    """Only the first request is read whole, since each later one repeats the history. Raises BadRequestError."""

    def __init__(self, recording: Recording, first: HostRequest) -> None:
        self._policy = _policy(jsonio.dumps(recording.policy))
        caller = Caller(self._policy, parse(first).request)
        self._facts = caller.facts
        self.project = caller.project
        known_as = caller.named_thread or recording.thread or caller.opening
        self.thread = known_as if recording.kind == "reknit" else digest(recording.name)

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
        return "" if is_hosts else _context_blocks().sub("", text).strip()


@lru_cache(maxsize=16)
def _policy(described: bytes) -> Policy:
    """Thousands of recordings share a few policies, and compiling one takes far longer than reading a turn."""
    try:
        return policy_of(Recording("", "reknit", lambda: iter(()), policy=jsonio.loads(described)))
    except RecordingError:
        return load_policy()  # the recording can still be listed, and replayed under another policy


@cache
def _context_blocks() -> re.Pattern[str]:
    known = YAML(typ="safe").load(files("reknit.transcript").joinpath("context_blocks.yaml").read_text("utf-8"))
    elements = (f"<{name}>.*?</{name}>" for name in known["elements"])
    return re.compile("|".join([*known["patterns"], *elements]), re.DOTALL)
