"""The settings of a policy. They have no defaults here: the values are in the `default` profile."""

import re
from typing import Annotated, Any, Literal

import re2
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    StrictBool,
    WithJsonSchema,
)

from reknit.basics.json_paths import steps_of
from reknit.policy.diagnostics import MistakeError, suggest
from reknit.policy.facts import DIALECT_NAMES, Method
from reknit.policy.match import compile_pattern
from reknit.policy.units import DURATION_PATTERN, SIZE_PATTERN, parse_duration, parse_size


def _longer_than_zero(milliseconds: int) -> int:
    if not milliseconds:
        raise ValueError("expected a duration above zero, such as `30s`")
    return milliseconds


def _retries(value: object) -> int | None:
    if value == "unlimited":
        return None
    if type(value) is not int or value < 0:
        raise ValueError("expected a whole number, or `unlimited`")
    return value


def _place(text: str) -> str:
    if not re.fullmatch(r"message|status|header\.[A-Za-z0-9_.-]+|body(\.[^.]+)+", text):
        raise ValueError("expected `header.NAME`, `body.PATH`, `status` or `message`")
    return text.lower() if text.startswith("header.") else text


def valid_pattern(text: str) -> str:
    try:
        compile_pattern(text)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        fix = "patterns are RE2: no look-around or back-references, and `\\` before a literal bracket"
        raise MistakeError("bad-pattern", f"the pattern does not compile: {cause}", fix) from None
    return text


def _dialect(name: str) -> str:
    if name not in DIALECT_NAMES:
        raise MistakeError("unknown-key", f"`{name}` is no dialect", suggest(name, DIALECT_NAMES))
    return name


def _path(text: str) -> str:
    steps_of(text)
    return text


def holding(*fields: str) -> AfterValidator:
    def check(template: str) -> str:
        if unknown := set(_FIELD.findall(template)) - set(fields):
            name = min(unknown)
            raise MistakeError("unknown-value", f"there is no field {{{name}}} here", suggest(name, fields))
        return template

    return AfterValidator(check)


def fill(template: str, **fields: str) -> str:
    """In one pass, so that braces in the values stay text."""
    return _FIELD.sub(lambda found: fields[found[1]], template)


_FIELD = re.compile(r"\{(\w+)\}")
Duration = Annotated[
    int, BeforeValidator(parse_duration), WithJsonSchema({"type": "string", "pattern": DURATION_PATTERN})
]
Deadline = Annotated[Duration, AfterValidator(_longer_than_zero)]
Size = Annotated[int, BeforeValidator(parse_size), WithJsonSchema({"type": "string", "pattern": SIZE_PATTERN})]
Count = Annotated[int, Field(strict=True, ge=0)]
Retries = Annotated[
    int | None,
    BeforeValidator(_retries),
    WithJsonSchema({"anyOf": [{"type": "integer", "minimum": 0}, {"const": "unlimited"}]}),
]
Place = Annotated[str, AfterValidator(_place)]
Pattern = Annotated[str, AfterValidator(valid_pattern)]
Path = Annotated[str, AfterValidator(_path)]
Values = Annotated[dict[Path, JsonValue], Field(min_length=1)]
TimeLimit = Annotated[
    int | None,
    BeforeValidator(lambda given: None if given == "unlimited" else _longer_than_zero(parse_duration(given))),
    WithJsonSchema({"anyOf": [{"type": "string", "pattern": DURATION_PATTERN}, {"const": "unlimited"}]}),
]
Meaning = Literal["stop", "tool_calls", "limit", "filter", "refusal", "pause", "error"]
HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]+$")]
HeaderValue = Annotated[str, Field(pattern=r"^[ -~]*$")]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, coerce_numbers_to_str=True, defer_build=True
    )


class Timeouts(Section):
    headers: Deadline
    """From the start of an attempt to the upstream's response headers."""
    read_idle: Deadline
    """Silence on the stream. Any inbound byte or frame renews it."""
    progress: Deadline
    """Time without content. Pings and empty deltas do not renew it."""
    linger: Deadline
    """How long to keep reading after a finish reason, for usage, late calls and checkpoints."""
    host_read: Deadline
    """How long a host may leave its response unread before it counts as gone."""
    transport: Deadline
    """Cursor: silence on the whole connection, ping replies included. It also runs while a Run is held."""
    held_run: Deadline
    """Cursor: how long a Run is kept while the host runs tools."""
    tool_wait: Deadline
    """Cursor: how long a request waits without content while the Run still waits for a result."""


class Backoff(Section):
    initial: Duration
    """The wait before a budget's first retry. It doubles with each further one."""
    max: Duration
    """The longest wait, before jitter. A `Retry-After` may exceed it."""
    jitter: Annotated[float, Field(strict=True, ge=0, le=1)]
    """Each wait grows by a random share of itself, up to this."""


class Budgets(Section):
    """Every key but `scope` names a budget and gives its number of retries."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Retries] = Field(init=False)

    scope: Literal["turn", "step"]
    """Budgets refill with each turn, or with each batch of tool results."""

    def limit(self, name: str) -> int | None:
        return self.__pydantic_extra__[name]

    @property
    def names(self) -> list[str]:
        return list(self.__pydantic_extra__)


class Limits(Section):
    """For one step: a request of the host's, with all the retries of it."""

    step_time: TimeLimit
    """Then its attempt is ended. No retry is made that could not begin before then."""
    retry_tokens: Retries
    """The most tokens that retries may spend again. Each is charged for the attempt that it replaces."""
    signature_age: Deadline
    """How long after its arrival a signed request may still be sent. Later retries are the host's, which signs anew."""
    socket_failures: Retries = None
    """After this many of an upstream's WebSockets have failed in a row, it is asked by POST."""


class Watching(Section):
    every: Annotated[Size, Field(ge=64)]
    """How much more output, in characters, comes before `watch` rules are judged again."""
    window: Annotated[Size, Field(ge=1024)]
    """How much of the output's end is searched for repetition."""


class Hold(Section):
    output: Literal["none", "reasoning", "all"]
    """What waits besides tool calls: nothing, reasoning until text begins, or the whole answer."""
    opening: StrictBool
    """Whether a stream's opening events wait for its first output. Once they are sent, no retry is invisible."""
    headers: Duration
    """How long response headers wait for the first output. Keep-alives flow after that."""
    keep_alive: Deadline
    """The longest silence towards the host, once it has headers."""
    batch: Duration
    """Cursor: the quiet time after which a batch of calls counts as complete."""
    max_size: Size
    """The most output held back for one response."""


class Continuation(Section):
    method: Method
    """Ask in a user message, end on the assistant's text, or do that and mark it `prefix: true`."""
    prompt: str
    """The user message for the first method."""
    min_overlap: Count
    """The fewest repeated characters that are trimmed as overlap."""
    restart_length: Count
    """A continuation that repeats this many characters of the answer's start and then departs from it is refused."""
    characters_per_token: Annotated[int, Field(strict=True, ge=1)]
    """For the estimate of how much of the token limit the delivered output has used."""


class Cursor(Section):
    history: Literal["steps", "text"]
    """Past tool calls go as tool steps and text, or as text alone."""
    after_results: Literal["resume", "message"]
    """How a new Run goes on from tool results: `resume_action`, or `continue_prompt` as a message."""
    continue_prompt: str
    """The message for `after_results: message`."""
    system_prompt: Literal["root", "rule", "both"]
    """The system prompt goes as a history root, as a global rule, or as both."""
    results_role: Literal["user", "assistant"]
    """Whose message carries past tool results."""
    model_field: Literal["details", "requested", "both"]
    """Which field of the request names the model."""
    images: Literal["inline", "blob"]
    """Images go as plain data, or as a blob id with its data."""
    max_roots: Annotated[int, Field(strict=True, ge=2)]
    """Older history is merged so that a Run has at most this many roots."""
    refusal: str
    """The answer to native execs and queries. `{tools}` stands for the host's tools."""
    heartbeat: Deadline
    """How often we send heartbeats and pings."""
    headers: dict[HeaderName, HeaderValue]
    """Client headers, sent with every call."""


class ErrorParts(Section):
    object: list[Place]
    """Where the error is, as an object or as its text; if nowhere, it is the whole body. Below, it is `body.error`."""
    message: list[Place]
    """Where `error.message` is. For each part, the first place that holds something wins."""
    type: list[Place]
    """Where `error.type` is."""
    code: list[Place]
    """Where `error.code` is. A code from 400 to 599 is also `error.status`."""
    reason: list[Place]
    """Where `error.reason` is."""
    retryable: list[Place]
    """Where `error.retryable` is."""


class StatedWait(Section):
    at: Place
    """Where the wait is: a number, a duration such as `1m30s` or `2 seconds`, a date, or a Unix time."""
    pattern: Pattern | None = None
    """Picks the wait out of a longer text, with its first group."""
    unit: Literal["s", "ms"] = "s"
    """The unit of a bare number."""
    zone: Annotated[str, Field(pattern=r"^[+-](0\d|1[0-4]):[0-5]\d$")] = "+00:00"
    """The offset of a date that names none."""
    only_if: dict[Place, Pattern] = {}
    """What other places must hold. Providers state when every limit resets, and not only the spent one."""


class Reading(Section):
    """How to read what upstreams say. A place is `header.NAME`, `body.PATH` or, for a wait, `status` or `message`."""

    finish_reasons: dict[Annotated[str, AfterValidator(_dialect)], dict[str, Meaning]]
    """For each dialect, what a finish reason means. Any other means `stop`, or `limit` in an incomplete response."""
    native_reasons: list[str]
    """Fields beside a Chat finish reason in which a gateway keeps the provider's own. They are read for a `limit`."""
    strict_hosts: list[str] = []
    """Request headers, in lower case, that mark a host which rejects even the odd forms that agents put up with."""
    errors: ErrorParts
    """Where an error's parts are."""
    socket_errors: list[str] = []
    """Error codes which say that a used WebSocket has expired or lost its history. They count as its breaking."""
    echoes: list[str]
    """Fields of an error that quote the request or the answer. `error.text` leaves them out."""
    waits: dict[str, StatedWait]
    """Where `retry_after` is stated, under names of your choice. The first that gives a wait wins."""
    longest_wait: Duration
    """A stated wait beyond this is ignored, as is a time in the past."""

    @property
    def headers(self) -> list[str]:
        places = [*(place for _, places in self.errors for place in places), *(each.at for each in self.waits.values())]
        places += [place for each in self.waits.values() for place in each.only_if]
        return [place.removeprefix("header.") for place in places if place.startswith("header.")]


class Wording(Section):
    """What the model reads where a part of the history has to become plain text."""

    stray_result: Annotated[str, holding("text")]
    """A result whose call is gone: its `{text}`."""
    image: Annotated[str, holding()]
    """An image that an edit has taken out."""
    broken_arguments: str
    """The field that holds a past call's arguments, once an edit has wrapped them."""
    withheld_answer: str
    """For `redo`: the answer that went wrong, if the host saw none of its text."""
    unknown_part: Annotated[str, holding("type", "text")]
    """An entry or a part that `flatten` has replaced: its `{type}`, and the `{text}` of all that it held."""
    bridge: str
    """What the model is made to have said between a tool's result and the user's next message."""
    missing_question: str
    """What the user is made to have said, where a history must begin or end with the user."""
    call: Annotated[str, holding("id", "name", "arguments")]
    """Cursor: a past call, with its `{id}`, `{name}` and `{arguments}`."""
    result: Annotated[str, holding("id", "text")]
    """Cursor: a past result, with its `{id}` and `{text}`."""
    failed_result: Annotated[str, holding("id", "text")]
    """Cursor: the same for a result that is marked as an error."""
    merged_message: Annotated[str, holding("role", "text")]
    """Cursor: each old message that `max_roots` merges, with its `{role}` and `{text}`."""
    linked_attachment: Annotated[str, holding("url")]
    """Cursor: an attachment that cannot be sent, but has a `{url}`."""
    lost_attachment: Annotated[str, holding()]
    """A `file` that an edit has taken out. On Cursor, any other attachment that cannot be sent."""


class Cues(Section):
    """The words by which a refusal's sentences are understood."""

    advice: Pattern
    """Where a sentence turns from what is wrong to what would be right."""
    noise: Pattern
    """What says nothing of the request, such as a position or a status."""
    successor: Pattern
    """The advice names a field or a value to use in its place."""
    values: Pattern
    """The advice lists the values that are allowed."""
    bound: Pattern
    """Its numbers are limits on the value."""
    above: Pattern
    """Of two fields, the first must be the larger."""
    exclusive: Pattern
    """The bound itself is not allowed."""
    window: Pattern
    """Picks out the size of the context window, with its first group."""
    total: Pattern
    """A number above that size is the prompt and the token limit together."""
    exact_length: Pattern
    """A name must have just the stated length."""
    unknown_field: Pattern
    """The field itself is refused, whatever it holds and wherever it stands."""
    missing: Pattern
    """Something has been left out."""
    wants_text: Pattern
    """Content may have to be one text."""
    top_level: Pattern
    """A schema's keyword is refused only at its top."""
    conflict: Pattern
    """Fields are refused only together, so one of them is enough to drop."""
    thread_header: Pattern
    """A header of such a name is given the thread's id, if the error misses it."""


class Mending(Section):
    """For the general edits, such as `drop: named`, and for `may_lose`."""

    pointers: list[str]
    """Fields of an error that hold a path into the request."""
    common_words: list[str]
    """These name a field or a header only if they are quoted."""
    cues: Cues
    """The words by which a refusal's sentences are understood."""
    least_output: Count
    """To make room for the prompt, a token limit is lowered no further than this."""
    aliases: dict[str, str]
    """For a name in an error that the request does not have, the name that it may have there."""
    synonyms: dict[str, str]
    """For a field that is unknown to the upstream, the name to try."""
    stand_ins: dict[str, list[str]]
    """For a value that is refused, those to try. The first that the error allows is taken."""
    empty_forms: dict[str, Values]
    """For a word that an error misses, the fields to fill and their values."""
    defaults: dict[str, Pattern]
    """Values that are the same as no value. Here and below, patterns for `PATH=VALUE`, under names of your choice."""
    protected: dict[str, Pattern]
    """Fields that only a rule with `may_lose: anything` changes."""
    settings: dict[str, Pattern]
    """Fields that change what is asked, as do all others of the body that no pattern matches."""
    bookkeeping: dict[str, Pattern]
    """Fields whose loss changes nothing in the answer."""


class Settings(Section):
    """The settings that `overrides` can vary from one request to the next."""

    timeouts: Timeouts
    backoff: Backoff
    budgets: Budgets
    limits: Limits
    hold: Hold
    watching: Watching
    continuation: Continuation
    cursor: Cursor
    reading: Reading
    mending: Mending
    wording: Wording


def overlay(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        below = merged.get(key)
        if value is None and isinstance(below, dict):
            continue  # a section whose entries are all commented out
        merged[key] = overlay(below, value) if isinstance(value, dict) and isinstance(below, dict) else value
    return merged
