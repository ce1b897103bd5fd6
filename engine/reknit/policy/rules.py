"""The kinds of rule that a policy holds, and the document that holds them."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BeforeValidator, Field, GetPydanticSchema, StrictBool
from pydantic_core import core_schema

from reknit.policy.actions import ACTIONS, GROUPS, forbidden_by
from reknit.policy.edits import Edit, Loss, Repair
from reknit.policy.facts import Method, Status
from reknit.policy.settings import (
    Backoff,
    Deadline,
    Duration,
    HeaderName,
    HeaderValue,
    Pattern,
    Retries,
    Section,
    Settings,
    holding,
)

SCHEMA = "reknit/v1"

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w.-]*$", max_length=100)]
HttpError = Annotated[int, Field(strict=True, ge=400, le=599)]


def _one_or_more_of(*names: str) -> GetPydanticSchema:
    def listed(value: object) -> object:
        return value if isinstance(value, list) else [value]

    choice = core_schema.literal_schema(list(names))
    schema = core_schema.no_info_before_validator_function(listed, core_schema.list_schema(choice, min_length=1))
    shown = {"anyOf": [{"enum": list(names)}, {"type": "array", "items": {"enum": list(names)}}]}
    return GetPydanticSchema(lambda *_: schema, lambda *_: dict(shown))


Actions = Annotated[list[str], _one_or_more_of(*ACTIONS)]
ActionsOrGroups = Annotated[list[str], _one_or_more_of(*ACTIONS, *GROUPS)]


class Rule(Section):
    id: Name
    """Names the rule in logs and replays, and lets a policy that extends this one replace it."""
    why: str = ""
    """The reason, in the author's words. It is shown with each decision."""
    when: Any = None
    """The condition. A rule without one always matches."""


class HostRule(Rule):
    host: Name
    """The value of the `host` fact."""
    keep_alive: Literal["comment", "event"] = "comment"
    """An SSE comment, or a real event for hosts whose idle timer ignores comments."""


class PartRule(Rule):
    is_: Literal["notice", "reminder", "summary"] = Field(alias="is")
    """A notice marks a retry that we asked for. A reminder never starts a turn. A summary follows a compaction."""


class StoppedRule(Rule):
    status: Status
    """The status of a tool whose result says that the user stopped it."""


class OverrideRule(Rule):
    set: dict[str, Any]
    """Settings to use for matching requests. For each key, the first matching rule wins."""


class EnvironmentRule(Section):
    id: Name
    why: str = ""
    variable: str
    """The environment variable, read when the policy is loaded."""
    values: list[str]
    """The values that switch the rule on, in any letter case."""
    set: dict[str, Any]
    """Settings to use then. `--set` still wins."""


class ClassifyRule(Rule):
    class_: Name = Field(alias="class")
    """The fault's class. Any name will do; later rules match on it."""
    http_status: HttpError | None = None
    """The status that stands for this fault when the upstream gave none."""


class GuardRule(Rule):
    forbids: ActionsOrGroups
    """The [actions or groups](#actions) that are vetoed."""
    allows: Actions = []
    """Exceptions to `forbids`."""

    @cached_property
    def forbidden(self) -> frozenset[str]:
        return forbidden_by(self.forbids) - set(self.allows)


class BarrierRule(GuardRule):
    until: list[Literal["checkpoint", "result", "rejection"]] = []
    """What lifts it: an eligible checkpoint, a result from the host, or the upstream rejecting a follow-up."""


class RemintRule(Rule):
    limit: Retries
    """After this many remints in a row the id is still replaced, but nothing is retried."""


class WatchRule(Rule):
    class_: Name = Field(alias="class")
    """The class of the fault with which the attempt is ended."""
    only_to_retry: StrictBool = False
    """Let the answer run on if `recover` would not try again."""


class RestRule(Rule):
    faults: Annotated[int, Field(strict=True, ge=1)] = 1
    """How many faults in a row it takes. Those that match any `rests` rule count, from all of the account's threads."""
    for_: Deadline = Field(alias="for")
    """How long the rest lasts, unless the upstream stated a wait."""


class RecoverRule(Rule):
    do: Actions
    """The action, or a list of which the first that is not vetoed is taken."""
    budget: Name | None = None
    """The budget that pays for the retry. Without one it is not counted."""
    wait: Duration | None = None
    """The wait before the retry, in place of the back-off. A longer one that the upstream asks for still wins."""
    backoff: Backoff | None = None
    """Used in place of the `backoff` settings. It takes all three of their keys."""
    edits: list[Edit] = []
    """For `amend`: what to change in the request."""
    may_lose: Loss = "anything"
    """For `amend`: an edit that would lose more is not made. `settings` change what is asked, but nothing protected."""
    formerly: list[Name] = []
    """The ids of rules that this one has replaced. A policy may still be placed by one, or remove it to no effect."""
    lasts: Literal["thread", "turn"] = "thread"
    """For `amend`: how long the edits are made again, once they have helped. A change of model lasts for the turn."""
    method: Method | None = None
    """For `continue`: used in place of `continuation.method`, for the rest of the response."""
    say: Annotated[str, holding("tool", "size")] = ""
    """For `continue` and `redo`: what the model is told. It may hold the cut call's `{tool}` and `{size}`."""


class PlaceholderRule(Rule):
    text: str
    """The result given to a call that has none."""
    is_error: StrictBool = True
    """Mark the result as an error, where the protocol can."""


class RepairRule(Rule):
    do: Repair | None = None
    """What to do about the `defect`. For each defect, the first matching rule decides."""
    edits: list[Edit] = []
    """In place of `do`: edits to make before sending. Every matching rule makes its own."""


class InterruptRule(Rule):
    do: Literal["spare", "abort"]
    """What a user message does to a call that is still running."""
    text: str = ""
    """The error result that an aborted call gets."""
    status: Status = "cancelled"
    """The status of an aborted call."""


class StatusRule(Rule):
    status: Status
    """The status to report."""


class SignalRule(Rule):
    relay: StrictBool = False
    """Pass on the upstream's own error unchanged. Before headers, that is its status and body."""
    keep_body: StrictBool = False
    """Relay only an HTTP error, and only before headers. Unlike `relay`, it is still our verdict on the request."""
    status: HttpError | None = None
    """The HTTP status, before headers. Without one, the fault's own."""
    headers: dict[HeaderName, HeaderValue] = {}
    """Headers to add to the error response."""
    type: str | None = None
    """The error's type. Without one, the upstream's."""
    code: str | None = None
    """The error's code. Without one, the upstream's."""
    message: Annotated[str, holding("cause", "class", "rule", "attempts", "wait")] = "{cause}"
    """The error's text. It may hold `{cause}`, `{class}`, `{rule}`, `{attempts}` and `{wait}`."""
    avoid: Pattern | None = None
    """A pattern that must not appear in the error. Values that match it are left out."""
    abort: StrictBool = False
    """After headers, cut the connection and send no error event."""
    close_text: StrictBool = False
    """After headers, on Messages, close a text block before the error."""


class ProjectPlace(Section):
    header: HeaderName | None = None
    """The header to look in. Without one, the system prompt and the user's first messages."""
    pattern: Pattern = ".+"
    """Picks the project out of that text, with its first group."""


class Identity(Section):
    thread: list[HeaderName]
    """Headers that name the thread. The first one present is used."""
    subagent: list[HeaderName]
    """Headers that tell a sub-agent from its parent."""
    turn: list[HeaderName]
    """Headers that name the user turn."""
    retry_count: list[HeaderName]
    """Headers in which a host counts its own retries. A host that names no thread needs one to be seen retrying."""
    ignored_fields: list[str]
    """Fields of a request that may differ in its retry. Any other difference makes it another request."""
    retry_window: Duration
    """How long a repeated request still belongs to the turn that did not succeed."""
    verdict_window: Duration
    """How long our final verdict is repeated to the same request, with no new attempt."""
    refusal_window: Duration = 0
    """How long after the upstream's own error was relayed a known host's repeat is a retry, and no new turn."""
    project: dict[str, ProjectPlace] = {}
    """Where hosts name the folder that they work in. The first found is shown and recorded; no rule reads it."""
    hosts: list[HostRule] = []
    """Which host this is."""
    isolated: list[Rule] = []
    """Helper requests that must not read or change their thread."""
    parts: list[PartRule] = []
    """Parts of a user message that the host wrote, not the user."""
    stopped: list[StoppedRule] = []
    """Tool results that mean the user stopped the tool."""


class Terminal(Section):
    signals: list[SignalRule] = []
    """How "retry" and "final" are said to each host."""
    turn: list[StatusRule] = []
    """The status of a turn."""
    tools: list[StatusRule] = []
    """The status of tools that are still open when the turn ends."""


def _one_or_more_names(given: object) -> object:
    if given is not None and not all(isinstance(each, str) for each in (given if isinstance(given, list) else [given])):
        raise ValueError("expected a profile or a path, or a list of them")
    return given


class Document(Settings):
    schema_: Literal["reknit/v1"] = Field(alias="schema")
    """The version of the language."""
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w.,-]*$", max_length=100)]
    """The name in logs, transcripts and the `x-reknit-profile` header. The file's name if left out."""
    version: str = "0"
    """The version of this policy."""
    description: str = ""
    """One line for `reknit policy list`."""
    extends: Annotated[str | list[str] | None, BeforeValidator(_one_or_more_names)] = None
    """A profile, or a path relative to this file. Several combine, and the later wins where they differ."""
    include: list[str] = []
    """Files of further settings and rules, relative to this one. Each is laid over those before it."""
    unbounded: StrictBool = False
    """Declares that retries without a bound are intended."""
    retired: dict[Literal["class", "host", "barriers", "budgets"], list[str]] = {}
    """Names that are still mentioned after their rule was removed. `reknit policy show` writes it."""
    classes: dict[str, str] = {}
    """What each class of fault means, in a sentence. The debuggers show it where the class appears."""
    identity: Identity
    overrides: list[OverrideRule] = []
    """Settings for some upstreams, models or hosts."""
    environment: list[EnvironmentRule] = []
    """Settings that an environment variable switches on."""
    placeholders: list[PlaceholderRule] = []
    """Results for calls in the history that have none."""
    repairs: list[RepairRule] = []
    """Other changes to the request before it is sent, on SSE upstreams."""
    interrupts: list[InterruptRule] = []
    """What a user message in mid-turn does to running calls."""
    barriers: list[BarrierRule] = []
    """Activity in an attempt that makes repeating it unsafe."""
    watch: list[WatchRule] = []
    """Judged while an answer streams, each time `watching.every` more of it has come. A match ends the attempt."""
    classify: list[ClassifyRule] = []
    """Gives the end of an attempt a class. A whole answer that matches no rule is a success."""
    remint: list[RemintRule] = []
    """Faults after which the thread gets a new conversation id."""
    rests: list[RestRule] = []
    """Faults after which a route's upstream is passed over for a time, for that account."""
    guards: list[GuardRule] = []
    """Limits that hold whatever the budgets say. Every matching guard applies."""
    recover: list[RecoverRule] = []
    """What to do about a fault."""
    terminal: Terminal = Terminal()


def keys_of(section: type[Section], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The path and type of each key, in the section and in those that it holds."""
    for name, field in section.model_fields.items():
        if isinstance(kind := field.annotation, type) and issubclass(kind, Section):
            yield from keys_of(kind, f"{prefix}{name}.")
        else:
            yield prefix + name, kind


_LISTS = {path: get_args(kind)[0] for path, kind in keys_of(Document) if get_origin(kind) is list}
RULE_SECTIONS = {path: each for path, each in _LISTS.items() if isinstance(each, type) and issubclass(each, Section)}
