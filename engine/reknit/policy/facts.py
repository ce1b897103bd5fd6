"""Everything a condition can ask about, and the sections in which it is known."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from reknit.basics import jsonio

Value = str | int | bool | tuple[str, ...] | None
Facts = Mapping[str, Value]
FactType = Literal["text", "number", "duration", "flag", "names", "value"]

HEADER_PREFIX = "header."
FIELD_PREFIX = "request.field."
RESPONSE_HEADER_PREFIX = "response.header."
ERROR_BODY_PREFIX = "error.body."
SPENT_PREFIX = "spent."
_STORED_AS = {"text": str, "number": int, "duration": int, "flag": bool, "names": tuple, "value": str}
LONGEST_VALUE = 8000
_SECRET = re.compile(r"auth|cookie|secret|passw|credential|signature|assertion|jwt|token(?!s)|key($|[-_])")

# Each stage knows the facts of the stages it builds on.
_ARRIVAL = frozenset({"arrival"})
_REQUEST = _ARRIVAL | {"host", "request"}
_OUTPUT = _REQUEST | {"output"}
_ATTEMPT = _OUTPUT | {"attempt"}
_FAULT = _ATTEMPT | {"fault"}
STAGES_KNOWN_IN: dict[str, frozenset[str]] = {
    "identity.hosts": _ARRIVAL,
    "identity.isolated": _ARRIVAL | {"host"},
    "identity.parts": _ARRIVAL | {"host", "part"},
    "identity.stopped": _ARRIVAL | {"host", "result", "tool"},
    "overrides": _REQUEST,
    "placeholders": _REQUEST,
    "repairs": _REQUEST | {"defect"},
    "interrupts": _REQUEST | {"tool"},
    "barriers": _REQUEST | {"activity"},
    "watch": _OUTPUT,
    "classify": _ATTEMPT,
    "remint": _FAULT,
    "rests": _FAULT,
    "guards": _FAULT | {"route"},
    "recover": _FAULT | {"route", "recovery"},
    "terminal.signals": _FAULT | {"route", "recovery", "outcome"},
    "terminal.turn": _FAULT | {"route", "recovery", "outcome", "settling"},
    "terminal.tools": frozenset({"tool", "status"}),
}

CONNECTION_FAILURES = {
    "refused": "the connection was refused",
    "unresolved": "the name could not be resolved",
    "timeout": "no connection was made in time",
    "certificate": "the certificate is untrusted, expired or for another name",
    "tls": "the other side speaks no TLS that Reknit can use",
    "proxy_login": "the proxy on the way asks for a login",
    "proxy_ban": "the proxy on the way forbids this upstream",
    "other": "no connection could be made",
}

ENDS = {
    "finished": "the upstream stated a finish reason",
    "error": "the upstream sent an error, as an HTTP status or inside the stream",
    "eof": "the stream closed cleanly with no finish reason",
    "reset": "the connection or stream was reset, or its framing was cut",
    "unreachable": "no connection could be made, so nothing was sent",
    "malformed": "the upstream sent something undecodable, such as an HTML page or a torn frame",
    "oversize": "a frame, or the output held back, passed its size limit",
    "restarted": "a second generation began inside the first, or a continuation did not join on",
    "headers_timeout": "no response headers came within `timeouts.headers`",
    "idle_timeout": "the stream was silent for `timeouts.read_idle`",
    "progress_timeout": "no content came for `timeouts.progress`",
    "transport_timeout": "the connection was silent for `timeouts.transport`",
    "tool_timeout": "the Run still waited for a tool result after `timeouts.tool_wait`",
    "lost": "a held Run expired, was evicted, or did not survive a restart",
    "step_timeout": "the step took longer than `limits.step_time`",
    "watched": "a `watch` rule ended the attempt",
    "shutdown": "Reknit is shutting down",
    "given_up": "the user chose to give up",
}
OUTCOMES = {
    "answered": "the model finished with no tool call",
    "called_tools": "the host was given tool calls; the turn reopens when results arrive",
    "retry": "the host was asked to retry; the turn reopens if it does",
    "final": "the host was told to stop",
    "host_left": "the host hung up, or stopped reading",
    "superseded": "a new turn began while this one waited for tool results",
    "abandoned": "a held Run ended before the host came back, or the proxy died; the turn reopens if the host returns",
}
DialectName = Literal["chat", "responses", "messages", "gemini"]  # each has a folder of that name in `wire`
DIALECT_NAMES: tuple[str, ...] = get_args(DialectName)
PART_KINDS = ("reasoning", "image", "call_id", "tool_name", "schema")
Method = Literal["user_message", "prefill", "prefix"]
Status = Literal["completed", "incomplete", "failed", "interrupted", "cancelled"]
TURN_STATUSES: tuple[str, ...] = get_args(Status)


@dataclass(frozen=True)
class Fact:
    stage: str
    type: FactType
    doc: str
    values: tuple[str, ...] = ()


FACTS: dict[str, Fact] = {
    "upstream": Fact("arrival", "text", "The kind of upstream.", ("sse", "cursor")),
    "upstream.name": Fact(
        "arrival", "text", "The upstream's name, or else its host and port. Before an attempt, the route's first."
    ),
    "upstream.keeps_conversation": Fact(
        "arrival", "flag", "It holds the history, and offers checkpoints to go on from."
    ),
    "dialect": Fact("arrival", "text", "The API that the host speaks.", DIALECT_NAMES),
    "model": Fact("arrival", "text", "The model that the host asked for."),
    "request.stream": Fact("arrival", "flag", "The host asked for a stream."),
    "request.signed": Fact("arrival", "flag", "The request has an AWS signature, so it can only be sent as it came."),
    "request.tools": Fact("arrival", "number", "How many tools the host offered."),
    "request.tool_kinds": Fact(
        "arrival", "names", "The types of those tools, and where one says that it runs: `function`, `shell:local`."
    ),
    "request.size": Fact("arrival", "number", "The bytes of the request's JSON."),
    "request.system": Fact("arrival", "text", "The first 2,000 characters of the system prompt."),
    "request.prompts": Fact("arrival", "text", "The system prompt, and the user's messages before the first answer."),
    "host": Fact("host", "text", "The name given by `identity.hosts`, or `unknown`."),
    "request.isolated": Fact("request", "flag", "A helper request, kept apart from its thread."),
    "request.names_thread": Fact("request", "flag", "The host names its thread, in a header of `identity.thread`."),
    "request.kind": Fact(
        "request", "text", "How the request relates to the turn.", ("new", "step", "retry", "follow_up")
    ),
    "request.refusals": Fact("request", "number", "How often the host has repeated it after a relayed error."),
    "request.results": Fact("request", "number", "Tool results after the last assistant message."),
    "part.text": Fact("part", "text", "One text part of a user message; past a million characters, its two ends."),
    "result.text": Fact("result", "text", "The text of a tool result."),
    "result.is_error": Fact("result", "flag", "The host marked the result as an error."),
    "tool.name": Fact("tool", "text", "The tool's name."),
    "defect": Fact(
        "defect",
        "text",
        "A flaw in the history that providers refuse.",
        ("stray_result", "misplaced_result", "duplicate_id", "unsigned_thinking", "dangling_reasoning"),
    ),
    "activity": Fact(
        "activity",
        "text",
        "What happened in an attempt. `provider_tool` is a tool that an SSE upstream runs; the rest are a Run's.",
        ("provider_tool", "host_tool", "exec", "exec_control", "tool_started", "query", "unknown_frame", "follow_up"),
    ),
    "activity.name": Fact("activity", "text", "Which exec, query, tool or frame it was."),
    "output.text": Fact(
        "output", "text", "The attempt's text. Past 8,000 characters, its first and last 4,000, with `…` between."
    ),
    "output.kind": Fact("output", "text", "What the model wrote last.", ("text", "reasoning", "arguments")),
    "output.size": Fact("output", "number", "The characters of the attempt's text, reasoning and arguments."),
    "output.repeated": Fact(
        "output", "number", "How many characters at the output's end repeat one piece. Under 256 counts as none."
    ),
    "output.repeats": Fact("output", "number", "How often that piece is repeated."),
    "output.delivered": Fact("output", "flag", "Text or reasoning has reached the host in this response."),
    "usage.input": Fact("output", "number", "Input tokens, cached ones included, once the upstream has counted them."),
    "usage.cached": Fact("output", "number", "Those that were read from the prompt cache."),
    "usage.output": Fact("output", "number", "Output tokens, reasoning included."),
    "usage.reasoning": Fact("output", "number", "Those that were reasoning."),
    "step.duration": Fact("output", "duration", "The time since the host first sent this request."),
    "attempt.number": Fact("attempt", "number", "The attempt's place in the turn, from 1."),
    "attempt.mode": Fact(
        "attempt",
        "text",
        "How the attempt began.",
        ("send", "resend", "amend", "resume", "rebuild", "continue", "redo", "failover", "failback"),
    ),
    "attempt.method": Fact("attempt", "text", "How a continuation was asked for.", get_args(Method)),
    "end": Fact("attempt", "text", "How the attempt ended.", tuple(ENDS)),
    "finish": Fact(
        "attempt", "text", "The stated finish reason.", ("stop", "tool_calls", "limit", "filter", "refusal", "pause")
    ),
    "finish.raw": Fact("attempt", "text", "The finish reason in the upstream's own spelling."),
    "ending.passable": Fact("attempt", "flag", "A whole answer, or an error, that the host could have as it came."),
    "connection.stale": Fact("attempt", "flag", "A connection from Reknit's pool broke before any response."),
    "connection.failure": Fact("attempt", "text", "Why the upstream was `unreachable`.", tuple(CONNECTION_FAILURES)),
    "proxy.stopping": Fact("attempt", "flag", "Reknit is shutting down."),
    "http.status": Fact("attempt", "number", "The upstream's HTTP status."),
    "error.status": Fact("attempt", "number", "A failing HTTP status, or the status named inside an error."),
    "error.type": Fact("attempt", "text", "The error's type."),
    "error.code": Fact("attempt", "text", "The error's code; on Cursor, the Connect code."),
    "error.reason": Fact("attempt", "text", "A finer cause: Cursor's ErrorDetails name, or a gateway's own type."),
    "error.names": Fact("attempt", "names", "Type, code and reason together, since providers mix them up."),
    "error.message": Fact("attempt", "text", "The error's text, with `…` for what it quotes of the request."),
    "error.text": Fact(
        "attempt",
        "text",
        "Every text in the error, a line each, even what a gateway wrapped, less quotations. Bounded as `output.text`.",
    ),
    "error.points_at": Fact(
        "attempt", "names", "The places of the request that it names, such as `input.*.status` or `header.NAME`."
    ),
    "error.about": Fact(
        "attempt", "names", "Where those places are.", ("history", "tools", "setting", "header", *PART_KINDS)
    ),
    "error.states": Fact("attempt", "names", "The values, bounds and names that it gives as the right ones."),
    "error.repeats": Fact(
        "attempt", "number", "How many of the step's attempts in a row ended with this error, numbers and ids aside."
    ),
    "error.retryable": Fact("attempt", "flag", "The upstream's own word on retrying, if it gave one."),
    "retry_after": Fact("attempt", "duration", "The wait that the upstream asked for."),
    "headers.sent": Fact("attempt", "flag", "The host already has a 200."),
    "output.produced": Fact("attempt", "flag", "The model produced anything, even if it is held or a partial row."),
    "output.answer": Fact("attempt", "flag", "The model produced more than reasoning."),
    "output.names_tool": Fact("attempt", "flag", "`output.text` has the name of a tool that the host offered."),
    "output.plain": Fact("attempt", "flag", "The delivered output ends in text, and holds nothing else but reasoning."),
    "output.tokens_left": Fact(
        "attempt", "number", "The request's token limit, less an estimate of what was delivered."
    ),
    "tools.open": Fact("attempt", "number", "Calls announced but not released to the host."),
    "tools.started": Fact("attempt", "number", "Open calls that are more than a partial row."),
    "tools.cut": Fact("attempt", "number", "Started calls whose arguments are not whole."),
    "tools.released": Fact("attempt", "number", "Calls that this Run gave to the host."),
    "tools.unanswered": Fact("attempt", "number", "Released calls with no result."),
    "tools.stopped": Fact("attempt", "number", "Calls of the last round that the user stopped."),
    "barriers": Fact("attempt", "names", "The ids of the barriers that stand."),
    "checkpoint.eligible": Fact("attempt", "flag", "A checkpoint arrived after the last result was written."),
    "checkpoint.behind": Fact("attempt", "flag", "Output has come since the last checkpoint."),
    "checkpoint.seen": Fact("attempt", "flag", "The conversation has had a checkpoint."),
    "upload.ambiguous": Fact("attempt", "flag", "A result or message may or may not have reached the upstream."),
    "resumes.fruitless": Fact("attempt", "number", "Resumes in a row that brought no new checkpoint."),
    "stall.duration": Fact("attempt", "duration", "The total silence of the attempts that timed out in a row."),
    "upstream.attempts": Fact("attempt", "number", "The step's attempts in a row at this upstream."),
    "route.fallbacks": Fact("attempt", "number", "How many further upstreams `failover` could move to."),
    "load.retrying": Fact("attempt", "number", "How many requests across the proxy are in the middle of a retry."),
    "load.retrying_percent": Fact("attempt", "number", "Those as a share of all requests under way."),
    "class": Fact("fault", "text", "The class given by `watch` or `classify`, or `unclassified`."),
    "upstream.resting": Fact("route", "flag", "The upstream is resting, perhaps because of this fault."),
    "route.back": Fact("route", "text", "The class of the last fault at the upstream that `failback` would move to."),
    "route.back_in": Fact("route", "duration", "What is left of that upstream's rest."),
    "route.back_resets_first": Fact("route", "flag", "It stated a reset time, and this upstream none or a later one."),
    "reminted": Fact("recovery", "flag", "A `remint` rule replaced the conversation id."),
    "budget.spent": Fact("recovery", "flag", "An earlier rule was vetoed because its budget is spent."),
    "outcome": Fact("outcome", "text", "How the request, or the wait after it, ended.", tuple(OUTCOMES)),
    "tools.running": Fact(
        "settling", "number", "Tools that the host or the upstream had begun to run, with no result."
    ),
    "turn.status": Fact("status", "text", "The status given by `terminal.turn`.", TURN_STATUSES),
}
# Facts whose names go on after a prefix.
FAMILIES: dict[str, Fact] = {
    "header.NAME": Fact("arrival", "text", "A request header; `header.NAME.FIELD` reads a field of a JSON header."),
    "request.field.PATH": Fact("arrival", "value", "A field of the request besides its history, such as `max_tokens`."),
    "spent.NAME": Fact("output", "number", "How many retries the budget of that name has paid for."),
    "response.header.NAME": Fact("attempt", "value", "A header of the upstream's response, unless it is a credential."),
    "error.body.PATH": Fact("attempt", "value", "A field of the error's JSON, such as `error.body.error.param`."),
}


def prefix_of(family: str) -> str:
    return family.rpartition(".")[0] + "."


def find_fact(name: str) -> Fact | None:
    families = (fact for family, fact in FAMILIES.items() if name.startswith(prefix_of(family)) and name[-1] != ".")
    return FACTS.get(name) or next(families, None)


def is_secret(header: str) -> bool:
    """Such a header is no fact, and no edit can change it."""
    return _SECRET.search(header) is not None


def canonical(name: str) -> str:
    """Header names have no letter case; paths do."""
    return name.lower() if name.startswith((HEADER_PREFIX, RESPONSE_HEADER_PREFIX)) else name


def as_value(given: Any) -> str | None:
    """A JSON value as a fact holds it: text as it is, and anything else as JSON."""
    if given is None:
        return None
    return (given if isinstance(given, str) else jsonio.dumps(given).decode())[:LONGEST_VALUE]


def bounded(text: str) -> str:
    """Both ends are kept, so that `^` and `$` mean what they seem to."""
    half = LONGEST_VALUE // 2
    return text if len(text) <= LONGEST_VALUE else f"{text[:half]}…{text[-half:]}"


def is_valid(name: str, value: Value) -> bool:
    """Whether a stored value can be matched. A fact that this release does not know is never read."""
    fact = find_fact(name)
    return fact is None or type(value) is _STORED_AS[fact.type]
