"""Scenarios: what a host sends, what each attempt does, and what should come of it. A stored format."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, StrictBool, model_validator

from reknit.basics import jsonio
from reknit.policy.diagnostics import PolicyError, in_file_order
from reknit.policy.facts import DialectName
from reknit.policy.match import compile_pattern
from reknit.policy.settings import Count, Duration, HeaderName, HeaderValue, Pattern, Section
from reknit.policy.settings import Path as EditPath
from reknit.policy.shape import validate
from reknit.policy.tree import Node
from reknit.policy.versions import refuse_newer
from reknit.policy.yamlread import MAX_BYTES, parse_yaml, read_text
from reknit.standin.hosts import HOSTS
from reknit.wire.dialects import DIALECTS
from reknit.wire.responses.socket import is_close_code

SCHEMA = "reknit-scenarios/v1"
_MARK = re.compile(rb'(?m)^[\x80-\xff]{0,3}((\{ *)?"?scenarios|[{ ]*"?schema.{0,20}scenario)')  # after any BOM


class Call(Section):
    id: str = ""
    name: str = "run_command"
    arguments: dict[str, Any] | str = {"command": "ls"}


class Error(Section):
    status: Annotated[int, Field(strict=True, ge=200, le=599)] | None = None
    """With a status, the error is the whole response. Without, it comes inside the stream."""
    type: str | None = None
    code: str | None = None
    message: str = ""
    headers: dict[HeaderName, HeaderValue] = {}
    body: str | dict[str, Any] | list[Any] | None = None
    """Sent in place of the dialect's own error."""
    reason: Count | None = None
    """Cursor: the number of an ErrorDetails error."""
    retryable: StrictBool | None = None
    retry_after: Duration | None = None

    def body_or(self, usual: object) -> bytes:
        return self.body.encode() if isinstance(self.body, str) else jsonio.dumps(self.body or usual)


def _close_code(code: int) -> int:
    if not is_close_code(code):
        raise ValueError("expected a code that a WebSocket may be closed with, such as 1011; for a cut, write `reset`")
    return code


class Cue(Section):
    """One thing that the upstream does. An attempt that runs out of cues ends its stream cleanly."""

    text: str | None = None
    reasoning: str | None = None
    call: Call | None = None
    cut_call: Call | None = None
    """A call that starts and never becomes whole."""
    error: Error | None = None
    finish: Literal["stop", "limit", "filter"] | None = None
    end: Literal["eof", "reset", "stale", "silence", "pings"] | None = None
    """`silence` and `pings` go on until the proxy hangs up. `stale` resets a connection that came from the pool."""
    close: Annotated[int, Field(strict=True), AfterValidator(_close_code)] | None = None
    """A WebSocket is closed with this code. Any other stream ends cleanly."""
    unreachable: (
        Literal["refused", "unresolved", "timeout", "certificate", "tls", "proxy_login", "proxy_ban", "other"] | None
    ) = None
    """No connection is made, for this reason."""
    headers: dict[HeaderName, HeaderValue] | None = None
    """SSE: headers for the response, which has not begun yet."""
    wait: Duration | None = None
    raw: str | None = None
    """SSE: text to send as it is. Cursor: a server message, in hexadecimal."""
    send: Literal["opening", "ping", "unknown_frame", "native_exec", "query", "rejection", "stop_reading"] | None = None
    row: Call | None = None
    """Cursor: a partial tool row."""
    checkpoint: str | None = None
    batch: Count | None = None
    """Cursor: the number of calls in this round."""
    results: Count | None = None
    """Cursor: wait until this many more results and messages have been written to the Run."""
    times: Annotated[Count, Field(le=100_000)] = 1
    """Beside `text`, `reasoning` or `cut_call`: how often its text is repeated."""

    @model_validator(mode="after")
    def _one_thing(self) -> "Cue":
        if sum(value is not None for name, value in self if name != "times") != 1:
            raise ValueError("expected exactly one action in each entry, such as `{text: Hello}`")
        return self

    def repeated(self) -> list["Cue"]:
        if self.cut_call and isinstance(self.cut_call.arguments, str):
            longer = self.cut_call.model_copy(update={"arguments": self.cut_call.arguments * self.times})
            return [self.model_copy(update={"cut_call": longer})]
        return [self] * self.times


_WORDS = {
    "finish": {"finish": "stop"},
    "call": {"call": {}},
    "cut_call": {"cut_call": {"arguments": '{"command": "rm -'}},
    "row": {"row": {"arguments": '{"command": "rm -'}},
    "results": {"results": 1},
    "unreachable": {"unreachable": "refused"},
    **{word: {"end": word} for word in ("eof", "reset", "stale", "silence", "pings")},
    **{
        word: {"send": word}
        for word in ("opening", "ping", "unknown_frame", "native_exec", "query", "rejection", "stop_reading")
    },
}


def _spelt_out(given: object) -> object:
    if isinstance(given, str) and given not in _WORDS:
        raise ValueError(f"expected an action with its value, or one of: {', '.join(_WORDS)}")
    return _WORDS[given] if isinstance(given, str) else given


def _connecting_first(script: list[Cue]) -> list[Cue]:
    if any(cue.unreachable and any(each.wait is None for each in script[:at]) for at, cue in enumerate(script)):
        raise ValueError("expected `unreachable` before all else that the upstream does")
    return script


Script = Annotated[list[Annotated[Cue, BeforeValidator(_spelt_out)]], AfterValidator(_connecting_first)]


class Objection(Section):
    """A provider that takes no request with some flaw. A refusal uses up none of the `attempts`."""

    if_: Pattern | None = Field(None, alias="if")
    """The request is refused if its JSON, with no spaces and only ASCII, matches this."""
    unless: Pattern | None = None
    """It is not refused if it matches this."""
    error: Error

    def applies_to(self, body: Any) -> bool:
        sent = json.dumps(body, separators=(",", ":"))
        return compile_pattern(self.if_ or "")(sent) and not (self.unless and compile_pattern(self.unless)(sent))


class Round(Section):
    """What the host does with one batch of calls. By default each gets the result `ok` at once."""

    results: dict[str, str] = {}
    """By call id or tool name."""
    unanswered: list[str] = []
    """Calls, by id or tool name, that get no result in this round. They get one in the next."""
    say: list[str] = []
    """Parts of a user message that follows the results."""
    summary: str | None = None
    """The host compacts: this message replaces its whole history, the results included."""
    after: Duration = 0
    stop: StrictBool = False
    """The host does not come back in this turn."""


class Expectation(Section):
    status: Literal["completed", "incomplete", "failed", "interrupted", "cancelled", "running"] | None = None
    class_: str | None = Field(None, alias="class")
    """The class of the last fault."""
    rule: str | list[str] | None = None
    """Rules that must have decided something."""
    attempts: Count | None = None
    text: str | None = None
    tools: list[str] | dict[str, str] | None = None
    """Statuses, in order or by call id or tool name."""
    http_status: Count | None = None
    sent: dict[EditPath, JsonValue] | None = None
    """What the last request to the upstream held, by path. `null` means that nothing is there."""
    upstream: Count | None = None
    """Which of the route's upstreams got that request, from 0."""


def _from_json(given: object) -> object:
    return (jsonio.object_in(given) or given) if isinstance(given, str) else given


class HostTurn(Section):
    say: str = "Hello"
    history: list[Annotated[dict[str, Any], BeforeValidator(_from_json)]] = []
    """Entries to add before the message, in the dialect's own form. As JSON text, one can hold broken Unicode."""
    headers: dict[HeaderName, HeaderValue] = {}
    fields: dict[str, Any] = {}
    """Further fields of each request's body."""
    tools: list[str] = ["run_command", "Task"]
    rounds: list[Round] = []
    after: Duration = 0
    leave_after: Duration | None = None
    shutdown_after: Duration | None = None
    """Reknit is restarted this long after the turn begins. Only on the virtual clock."""
    retry_now_after: Duration | None = None
    """A person says "retry now" this long after the turn begins. Only on the virtual clock."""
    give_up_after: Duration | None = None
    """The same for "give up"."""
    retries: Count = 50
    """How often the host sends a request again when it reads the ending as "retry"."""
    notice: list[str] = []
    """Parts of the message that the host adds, after the text it got, when it retries."""
    expect: Expectation | None = None


class Scenario(Section):
    name: str
    about: str = ""
    profile: str | None = None
    set: list[str] = []
    upstream: Literal["sse", "cursor"] = "sse"
    upstream_name: str = ""
    host: Literal["sdk", "codex", "opencode", "claude-code", "gemini-cli"] = "sdk"
    dialect: DialectName | None = None
    """By default, the host's own."""
    envelope: str = ""
    """Another way to carry that dialect, such as a cloud's."""
    model: str = "stand-in"
    stream: StrictBool = True
    signed: StrictBool = False
    """The host signs each request, as for AWS."""
    socket: StrictBool = False
    """The host asks on a WebSocket. A stand-in on a real port takes one whatever this says."""
    upgrade: Literal[101] | Annotated[int, Field(strict=True, ge=200, le=599)] = 101
    """The upstream's answer to a WebSocket's handshake."""
    fallbacks: Annotated[Count, Field(le=100)] = 0
    """How many further upstreams the route has."""
    others_retrying: Count = 0
    """How many other requests are in the middle of a retry."""
    turns: Annotated[list[HostTurn], Field(min_length=1)] = [HostTurn()]
    attempts: Annotated[list[Script], Field(min_length=1)]
    """One script for each attempt. The last one repeats."""
    refuses: list[Objection] = []
    expect: Expectation | None = None
    """For the last turn."""

    @model_validator(mode="after")
    def _can_be_carried(self) -> Self:
        dialect = DIALECTS[self.dialect or HOSTS[self.host].dialect]
        if self.envelope not in (known := [each.envelope for each in dialect.envelopes]) and self.envelope:
            raise ValueError(f"`{dialect.name}` has no envelope `{self.envelope}`; it has {', '.join(known) or 'none'}")
        if self.socket and not (dialect.name == "responses" and self.stream):
            raise ValueError("`socket` needs `dialect: responses`, and a stream")
        return self

    def script_for(self, attempt: int) -> list[Cue]:
        return [each for cue in self.attempts[min(attempt, len(self.attempts)) - 1] for each in cue.repeated()]


class ScenarioFile(Section):
    schema_: Literal["reknit-scenarios/v1"] = Field(alias="schema")
    profile: str = "default"
    """A profile, or a path relative to this file."""
    scenarios: Annotated[list[Scenario], Field(min_length=1)]


def holds_scenarios(path: Path) -> bool:
    """By its looks, so that a broken one is reported too. A pipe is left alone, since it can be read only once."""
    if path.is_file():
        with suppress(OSError), path.open("rb") as file:
            return _MARK.search(file.read(MAX_BYTES).replace(b"\0", b"")) is not None  # it may be UTF-16
    return False


def load_scenarios(path: Path) -> tuple[ScenarioFile, Node]:
    """Raises PolicyError, with the same diagnostics as for a policy."""
    tree, found = parse_yaml(read_text(path, str(path)), str(path))
    refuse_newer(tree, SCHEMA)
    problems = list(found)
    file = validate(ScenarioFile, tree, problems)
    if file is None or problems:
        raise PolicyError(*in_file_order(problems))
    return file, tree
