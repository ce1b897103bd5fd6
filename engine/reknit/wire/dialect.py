"""What each host API has to provide."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from reknit.basics import jsonio
from reknit.basics.json_paths import ABSENT, Place, find
from reknit.basics.jsonio import Json
from reknit.core.interface.commands import Fail, Open
from reknit.core.interface.events import AttemptEvent, Ended, Failure, Finish, Finishing, Item, Usage
from reknit.core.state import Tool
from reknit.policy.settings import Reading
from reknit.wire.failures import stream_error
from reknit.wire.framing import SSE, Framing
from reknit.wire.grammar import Grammar, Occasion
from reknit.wire.sse import Event, events_in
from reknit.wire.urls import Urls

Form = Literal["event", "body", "error"]
Speech = Literal["text", "reasoning"]
_NOTES = ("type", "title", "description", "$schema")  # in a tool's schema, these declare no parameter
_NO_PARAMETERS: list[tuple[str, object]] = [("properties", {}), ("required", []), ("additionalProperties", False)]


class BadRequestError(ValueError):
    """The host's request cannot be read. The text says where."""


@dataclass(frozen=True, slots=True)
class ToolSpec:
    name: str
    description: str
    schema: Json
    namespace: str = ""
    custom: bool = False  # it takes free text, not JSON

    @property
    def flat_name(self) -> str:
        return f"{self.namespace.rstrip('_')}__{self.name}" if self.namespace else self.name

    @property
    def takes_nothing(self) -> bool:
        """Any other keyword, such as `$ref` or `anyOf`, may allow an argument."""
        return all(name in _NOTES or (name, value) in _NO_PARAMETERS for name, value in self.schema.items())

    def as_function(self) -> Json:
        return {"name": self.name, "description": self.description, "parameters": self.schema}


@dataclass(slots=True)
class Gathered:
    """What a reader has gathered for the end of the response."""

    relayable: bool = False  # the pieces carry events of the host's own dialect
    closing: list[Event] = field(default_factory=list)
    body: Event | None = None  # an answer that came whole
    status: int = 200  # of that
    usage: Usage = field(default_factory=Usage)
    originals: dict[str, Json] = field(default_factory=dict)  # each call as the upstream spelt it, by key
    response_id: str = ""


class Reader(ABC):
    """Reads one attempt of an upstream that speaks the dialect.

    A run of tokens may come to it, and to the grammar and writer, as one event that holds all of their text.
    """

    def __init__(self, dialect: str, request: Json, reading: Reading) -> None:
        self.gathered = Gathered(relayable=True)
        self.grammar = Grammar(Occasion())  # what is read has been through it
        self.reading = reading
        self.now = 0  # of the frame being read
        self.request = request
        self._meanings = reading.finish_reasons.get(dialect, {})

    @abstractmethod
    def read(self, event: Event) -> list[AttemptEvent]: ...

    @abstractmethod
    def read_body(self, body: Json) -> list[AttemptEvent]:
        """The same for an answer that came whole. The pieces carry no events."""

    def read_done(self) -> list[AttemptEvent]:
        """The stream has ended with `[DONE]`."""
        return [Ended("finished")]

    def _meaning(self, reason: str | None, otherwise: Finish = "stop") -> Finish | None:
        """None if the reason names a fault."""
        meaning = self._meanings.get(reason or "", otherwise)
        return None if meaning == "error" else meaning

    def _failed_by(self, reason: str | None) -> list[AttemptEvent]:
        return [Finishing(None, reason), Ended("error", Failure("the model failed", code=reason))]

    def _error(self, document: Json, event: Event | None) -> Ended:
        return stream_error(self.reading, self.request, document, event, self.now)


class Writer(ABC):
    """Writes one response. It follows what it relays, so that it can take over in mid-stream."""

    def __init__(self, request: Json, tools: list[ToolSpec], token: str, created: int) -> None:
        self.has_gaps = False  # calls were left out, so what follows them needs new numbers
        self.is_renumbering = False  # it has added an event of its own, and counts each that follows
        self._request = request
        self._tools = tools
        self._token = token
        self._created = created
        self._model = jsonio.as_text(request.get("model"))

    @abstractmethod
    def relay(self, event: Event) -> bytes: ...

    @abstractmethod
    def relay_ending(self, closing: list[Event], calls: list[Tool]) -> bytes: ...

    def relay_error(self, events: list[Event]) -> bytes:
        return b"".join(map(self.relay, events))

    @abstractmethod
    def opening(self) -> bytes:
        """The first events, unless they have been written."""

    @abstractmethod
    def say(self, kind: Speech, text: str) -> bytes: ...

    @abstractmethod
    def call(self, call: Tool, original: Json | None = None, *, whole: bool = True) -> bytes:
        """Only a stand-in upstream writes a call that is not `whole`."""

    @abstractmethod
    def ending(self, finish: Finish, usage: Usage, response_id: str = "") -> bytes:
        """`response_id` is the upstream's. It is used only if the host has not yet seen another."""

    @abstractmethod
    def error(self, fail: Fail) -> bytes: ...

    @abstractmethod
    def keep_alive_event(self) -> bytes: ...

    @abstractmethod
    def as_stream(self, body: Json, *, is_cut: bool) -> bytes:
        """An answer that came as one body, with every field. `is_cut` says that a token limit ended it."""

    @abstractmethod
    def as_body(self, events: list[Json], finish: Finish) -> Json:
        """The reverse, for events that this writer has written or relayed."""

    @abstractmethod
    def with_only(self, document: Json, calls: list[Tool]) -> Json:
        """A whole answer, less the calls that are not among these."""

    @abstractmethod
    def at_limit(self, document: Json) -> Json:
        """A closing event or a whole answer, with the token limit as its finish reason."""

    def whole(self, stream: bytes, finish: Finish) -> bytes:
        """What it has written, as the answer to a request that asked for no stream."""
        events = [{"type": event.name} | event.json if event.name else event.json for event in events_in(stream)]
        return jsonio.dumps(self.as_body(events, finish))

    def stored_response(self, whole: Json | None) -> tuple[str, list[Json]] | None:
        """The id and output of what was written, or of a `whole` answer, if a later request may refer to it."""
        return None


@dataclass(frozen=True, slots=True)
class Known:
    """The items of the first entries, as they were read in an earlier request that had the same ones."""

    body: Json
    items: Sequence[Item]

    @property
    def entries(self) -> int:
        return self.items[-1].at[0] + 1 if self.items else 0


NOTHING_KNOWN = Known({}, ())


class ReadHistory(Protocol):
    def __call__(self, body: Json, known: Known = NOTHING_KNOWN) -> Iterator[Item]:
        """What is known saves work, and must not change the result."""


@dataclass(frozen=True, kw_only=True)
class Shapes:
    """Where the parts of a request are, and how a new one is written. Edits know nothing else of its form."""

    parts: Mapping[str, tuple[str, ...]]  # for each kind that an edit can name, the paths at which it may be
    is_a: Callable[[str, Any], bool] = lambda kind, part: True  # for an API whose parts have no type to select them by
    content_field: str = "content"
    text_part: Callable[[str], Json] = lambda text: {"type": "text", "text": text}
    message: Callable[[str, str], Json] = lambda role, text: {"role": role, "content": text}
    result: Callable[[Json, str, bool], Json]  # for this call, with this text, and whether it is an error
    has_results_as_parts: bool = False  # of the user's message; otherwise each is an entry of the history
    has_arguments_as_text: bool = True
    round_is_one_message: bool = False  # so any other message, even the model's or a system one, closes it
    reasoning_needs_follower: bool = False
    has_text_among_results_images: bool = True

    def as_parts(self, content: Any) -> list[Any]:
        if isinstance(content, list) or not content:
            return content or []
        return [content if isinstance(content, dict) else self.text_part(content)]

    def places(self, body: Json, kind: str) -> dict[Place, Any]:
        found = (each for path in self.parts.get(kind, ()) for each in find(body, path))
        return {place: part for place, part in found if part is not ABSENT and self.is_a(kind, part)}


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """All that Reknit knows of one API. Nothing outside its folder asks for it by name."""

    name: str
    envelope: str = ""  # names this way to carry the API, unless it is the usual one
    envelopes: tuple["Dialect", ...] = ()  # the other ways: copies of this, with the parts that differ replaced
    urls: Urls
    framing: Framing = SSE
    unwrap: Callable[[Json], Json] = lambda body: body  # from a request's body to the API's own request
    wrap: Callable[[Json], Json] = lambda request: request  # and back, with nothing lost
    shares_path: bool = False  # other APIs have a route of this name, such as `/v1/threads/ID/messages`
    marker_header: str = ""  # only its clients send it
    credential: tuple[str, str] = ("authorization", "Bearer ")  # the header, and what comes before the key
    history_field: str
    system_field: str = ""
    previous_field: str = ""  # names a stored response that the request goes on from
    conversation_field: str = ""  # names a history that the upstream keeps
    limit_fields: tuple[str, ...]  # the paths of those that limit the tokens of output
    unread_fields: tuple[str, ...] = ()  # in a token's event: they vary, and only the latest value is of any use
    shapes: Shapes
    grammar: type[Grammar] = Grammar
    reader: type[Reader]
    writer: type[Writer]
    form_of: Callable[[Json], Form | None]  # None for all but its own output and errors, whatever else a file holds
    is_request: Callable[[Json], bool]  # for a captured body whose URL leaves a doubt
    entries: Callable[[Json], list[Json]]  # the history field, as a list
    answer_entries: Callable[[Json], list[Json]] = lambda body: []  # of a whole answer, if its reader skips reasoning
    history: ReadHistory
    tools: Callable[[Json], Iterator[ToolSpec]]
    offered: Callable[[Json], list[Json]] = lambda body: jsonio.as_objects(body.get("tools"))  # the provider's too
    as_entry: Callable[[Json], Json] = dict  # of the history, from a plain message with `role` and `content`
    error_body: Callable[[Fail], Json]
    extended: Callable[[list[Json], list[Item]], list[Json]]  # a stand-in host's history, with one speaker's items
    host_fields: Callable[[list[ToolSpec]], Json]  # the rest of what a stand-in host sends
    public_keys: Mapping[str, str] = field(default_factory=dict)  # what it adds to the lists of scrubbing's public.yaml

    @property
    def label(self) -> str:
        return f"{self.name} in {self.envelope}" if self.envelope else self.name

    def request_in(self, url: str, body: Json) -> Json:
        return self.unwrap(body) | (self.urls.read(url) or {})

    def body_of(self, request: Json) -> Json:
        return self.wrap(self.urls.body_of(request))

    def new_reader(self, request: Json, reading: Reading, occasion: Occasion | None = None) -> Reader:
        """With an occasion, the answer is held to the grammar. With none, it is read as it is."""
        reader = self.reader(self.name, request, reading)
        if occasion:
            reader.grammar = self.grammar(occasion)
        return reader

    def items_in(self, body: Json) -> list[Item]:
        """Of a body that edits may have left with no readable history."""
        try:
            return list(self.history(body))
        except BadRequestError:
            return []

    def continuation(self, body: Json, command: Open) -> Json:
        """With the messages that ask the model to go on."""
        said: list[Json]
        if command.method == "user_message":
            said = [{"role": "assistant", "content": command.delivered}, {"role": "user", "content": command.prompt}]
        else:  # providers refuse a prefill that ends in whitespace
            marker = {"prefix": True} if command.method == "prefix" else {}
            said = [{"role": "assistant", "content": command.delivered.rstrip(), **marker}]
        return body | {self.history_field: self.entries(body) + list(map(self.as_entry, said))}

    def limits_in(self, body: Json) -> dict[Place, int]:
        found = (each for path in self.limit_fields for each in find(body, path))
        return {place: limit for place, limit in found if jsonio.as_count(limit)}


def list_of_objects(body: Json, key: str) -> list[Json]:
    value = body.get(key)
    if not isinstance(value, list) or not value:
        raise BadRequestError(f"`{key}` must be a list with at least one entry")
    for index, member in enumerate(value):
        if not isinstance(member, dict):
            raise BadRequestError(f"`{key}[{index}]` must be an object")
    return value


def has_model_and_messages(body: Json) -> bool:
    has_roles = any("role" in each for each in jsonio.as_objects(body.get("messages")))
    return has_roles and bool(body.get("model") or body.get("anthropic_version"))


def content_parts(content: Any, where: str) -> list[Json]:
    """Content as a list of parts, however it was given."""
    if content is None or content == "":
        return []
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    if isinstance(content, dict) and "type" in content:
        return [content]
    if isinstance(content, list) and all(isinstance(part, dict | str) for part in content):
        return [part if isinstance(part, dict) else {"type": "text", "text": part} for part in content]
    raise BadRequestError(f"`{where}` must be text or a list of objects")


def is_whole_json(arguments: str) -> bool:
    """A call that takes no arguments may send none, or `null`, and is not cut."""
    try:
        return not arguments.strip() or not isinstance(jsonio.loads(arguments), int | float)
    except ValueError:
        return False
