"""How real hosts identify themselves, and which endings they retry, as measured against the programs."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from reknit.core.interface.events import CallSeen, Ended, Failing, Failure, Finishing, Piece
from reknit.transcript.importers.exchanges import reader_for
from reknit.wire.attempt import read_frame
from reknit.wire.dialects import Parsed
from reknit.wire.framing import HttpFramer
from reknit.wire.inputs import Frame

_OPENCODE_CUES = re.compile(
    r"(?i)429|50[0234]|524|rate.limit|overloaded|server.error|connection lost|"
    r"terminated|try again later|exhausted|unavailable"
)
_GEMINI_CLI_FINAL = re.compile(rb"PerDay|Daily|limit: 0\b|QUOTA_EXHAUSTED|MODEL_CAPACITY_EX")
_OWN_FAULTS = (
    "400",
    "invalid_request_error",
    "invalid_prompt",
    "insufficient_quota",
    "context_length_exceeded",
    "validationException",
)
_CODEX_FINAL = (
    "invalid_prompt",
    "cyber_policy",
    "server_is_overloaded",
    "insufficient_quota",
    "context_length_exceeded",
)


@dataclass
class Seen:
    """A response as the host got it."""

    status: int = 0  # 0 if none came
    headers: Mapping[str, str] = field(default_factory=dict)
    raw: bytes = b""
    aborted: bool = False
    left: bool = False
    text: str = ""
    calls: dict[str, CallSeen] = field(default_factory=dict)
    finish: str | None = None
    error: Failure | None = None
    frames: list[bytes] = field(default_factory=list)  # spelt as in SSE, however they travelled

    @property
    def succeeded(self) -> bool:
        return self.finish is not None and self.error is None and not self.aborted

    def read(self, request: Parsed) -> "Seen":
        framer = HttpFramer(0, self.status, request.dialect.framing)
        reader = reader_for(request.dialect, request.source.body)  # whatever policy is under test
        for frame in [*framer.feed(self.raw), *framer.close("eof")] if self.status else []:
            self.frames += [frame.data] if isinstance(frame, Frame) else []
            for event in read_frame(reader, frame, self.status, self.headers, 0) if isinstance(frame, Frame) else []:
                if isinstance(event, Piece) and event.kind == "text":
                    self.text += event.text
                elif isinstance(event, CallSeen):
                    self.calls[event.key] = event
                elif isinstance(event, Piece) and event.kind == "call" and self.calls[event.key].stage != "ready":
                    self.calls[event.key].arguments += event.text
                elif isinstance(event, Finishing):
                    self.finish = event.finish
                elif isinstance(event, Ended | Failing):
                    self.error = self.error or (event.ended if isinstance(event, Failing) else event).failure
        return self


def _sdk_retries(seen: Seen) -> bool:
    """The SDKs stop at the headers. After them, this is a program that retries whatever is not marked as its fault."""
    if seen.status != 200:
        by_status = seen.status in (0, 408, 409, 429) or seen.status >= 500
        return {"true": True, "false": False}.get(seen.headers.get("x-should-retry", ""), by_status)
    names = {seen.error.type, seen.error.code} if seen.error else set()
    return names.isdisjoint(_OWN_FAULTS)


def _codex_retries(seen: Seen) -> bool:
    if seen.status != 200:
        return "retry-after" in seen.headers if seen.status == 429 else seen.status != 400
    return seen.error is None or seen.error.code not in _CODEX_FINAL


def _opencode_retries(seen: Seen) -> bool:
    if seen.error is None or seen.status == 429 or seen.status >= 500:
        return True
    return _OPENCODE_CUES.search(f"{seen.error.type} {seen.error.code} {seen.error.message}") is not None


def _claude_code_retries(seen: Seen) -> bool:
    if seen.status != 200:
        is_told_not_to = seen.headers.get("x-should-retry") == "false" and seen.status not in (400, 403, 404, 422)
        return not is_told_not_to and seen.status not in (402, 424)
    closed_a_block = b"content_block_stop" in b"".join(seen.frames[-2:])
    return seen.error is None or not closed_a_block or seen.error.type in ("api_error", "overloaded_error")


def _gemini_cli_retries(seen: Seen) -> bool:
    if seen.error is None:
        return True
    status = seen.error.status or 0
    is_spent = seen.status != 200 and _GEMINI_CLI_FINAL.search(seen.raw) is not None
    return (status in (429, 499) or status >= 500) and not is_spent


@dataclass(frozen=True)
class Host:
    dialect: str
    user_agent: str
    thread_header: str
    retries: Callable[[Seen], bool]


HOSTS = {
    "sdk": Host("chat", "stand-in/1", "x-session-id", _sdk_retries),
    "codex": Host("responses", "codex_exec/0.177.3", "thread-id", _codex_retries),
    "opencode": Host("chat", "opencode/1.19.5", "x-session-id", _opencode_retries),
    "claude-code": Host("messages", "claude-cli/2.1.358", "x-claude-code-session-id", _claude_code_retries),
    "gemini-cli": Host("gemini", "GeminiCLI/0.72.0", "x-gemini-api-privileged-user-id", _gemini_cli_retries),
}
