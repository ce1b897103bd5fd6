"""From Chat Completions chunks to the core's events."""

from dataclasses import dataclass
from typing import Any

from reknit.basics.jsonio import Json, as_count, as_object, as_objects, as_text, object_in, omitting
from reknit.core.interface.events import (
    Activity,
    AttemptEvent,
    CallSeen,
    CallStage,
    Ended,
    Finish,
    Finishing,
    Piece,
    PieceKind,
)
from reknit.policy.settings import Reading
from reknit.wire.chat.calls import Calls, Fragment
from reknit.wire.dialect import Reader
from reknit.wire.forms import read_usage, states_error, without_answer
from reknit.wire.grammar import Grammar
from reknit.wire.sse import Event

_CALL_FIELDS = ("tool_calls", "function_call")
_WORST_FIRST = ("limit", "filter", "refusal", "pause", "tool_calls", "stop")


@dataclass(slots=True)
class _Choice:
    number: int
    calls: Calls
    finish: Finish | None = None  # the last that it stated; more output may have followed
    reason: str | None = None
    last_word: Event | None = None
    is_open: bool = True


class ChatReader(Reader):
    def __init__(self, dialect: str, request: Json, reading: Reading) -> None:
        super().__init__(dialect, request, reading)
        self._choices: dict[int, _Choice] = {}
        self._trailing: list[Event] = []
        self._is_finished = self._names_limit = False
        self._has_final_usage = False  # it marks the end, and is no running count
        self._counts_as_it_goes: bool | None = None  # not known until there is output
        self._id: Any = None
        self._id_is_stable = False
        self._is_in_text = False  # the last chunk was plain text for the first choice

    def read(self, event: Event) -> list[AttemptEvent]:
        chunk = event.json
        if text := self._plain_token(chunk):
            return [Piece("text", text, event, len(event.raw))]
        choices, self._is_in_text = as_objects(chunk.get("choices")), False
        ran = [each for choice in choices for each in as_objects(as_object(choice.get("delta")).get("executed_tools"))]
        return [*(Activity("provider_tool", as_text(each.get("type"))) for each in ran), *self._chunk(event, choices)]

    def read_done(self) -> list[AttemptEvent]:
        """Some providers state no finish reason. A gateway may add `[DONE]` to a cut stream, but not the usage."""
        choices = self._choices.values()
        may_be_all = self._has_every_choice() or list(self._choices) == [0]  # a server may ignore `n`
        is_whole = self._has_final_usage or (may_be_all and all(each.finish for each in choices))
        if not self._is_finished and choices and (is_whole or (may_be_all and all(map(_has_whole_calls, choices)))):
            settled = [call for each in choices if each.is_open for call in _settled_calls(each, self.grammar)]
            finishing = self._finishing()
            # It may have been cut between two calls. A policy knows such an ending by this reason.
            return [*settled, finishing if is_whole else Finishing("stop", "[DONE]"), Ended("finished")]
        return [Ended("finished")]

    def read_body(self, body: Json) -> list[AttemptEvent]:
        choices = [
            choice | {"index": number, "delta": _numbered(as_object(choice.get("message")))}
            for number, choice in enumerate(as_objects(body.get("choices")))
        ]
        if not choices:
            return without_answer(self.request, "choices")
        found = self.read(Event(body | {"choices": choices}))
        self._has_final_usage = True  # a body that parses is whole, whether or not it says why it stopped
        return [*found, *self.read_done()[:-1]]

    def _plain_token(self, chunk: Json) -> str | None:
        """Nearly every chunk is more text for the answer under way, and needs none of the checks below."""
        try:
            (choice,) = chunk["choices"]
            delta = choice["delta"]
            if len(delta) != 1 or choice.get("finish_reason") or choice.get("index") or "error" in choice:
                return None
            text = delta["content"]
        except (KeyError, TypeError, ValueError):
            return None
        is_routine = self._is_in_text and self._id_is_stable and chunk.get("id") == self._id
        return text if is_routine and type(text) is str and not chunk.get("usage") and "error" not in chunk else None

    def _chunk(self, event: Event, choices: list[Json]) -> list[AttemptEvent]:
        chunk = event.json
        if states_error(chunk) or event.name == "error":
            has_call = any(as_object(each.get("delta")).get(key) for each in choices for key in _CALL_FIELDS)
            return [self._error(chunk, Event(chunk | {"choices": []}) if has_call else event)]
        if usage := chunk.get("usage"):
            self.gathered.usage = read_usage(as_object(usage), "prompt", "completion")
            self._has_final_usage = not choices or self._counts_as_it_goes is False
        if len(choices) == 1:
            return self._choice(event, choices[0])
        if choices:
            return [found for each in choices for found in self._choice(Event(chunk | {"choices": [each]}), each)]
        if usage and self._choices and not self._is_finished and not self._has_open_choice():
            return [self._finishing(), *self._aside(event)]  # the total shows that no other choice will follow
        return self._aside(event)

    def _choice(self, event: Event, given: Json) -> list[AttemptEvent]:
        delta, reason = as_object(given.get("delta")), as_text(given.get("finish_reason")) or None
        if self._restarted(event.json.get("id"), delta):
            return [Ended("restarted")]
        if states_error(given):
            return [Finishing(None, reason), self._error({"error": given["error"]}, None)]
        if (finish := self._meaning(reason)) is None:
            return self._failed_by(reason)
        number = as_count(given.get("index"))
        choice = self._choices.get(number) or self._choices.setdefault(number, _Choice(number, Calls(number)))
        natives = (self._meaning(as_text(given.get(name))) for name in self.reading.native_reasons)
        self._names_limit = self._names_limit or (reason is not None and "limit" in natives)
        if not reason and _ends_audio(delta):
            return [*self._aside(event), *([] if choice.finish else self._finished(choice, finish, None, None))]
        (kind, text), parts = _content(delta, choice), _call_parts(delta)
        if not kind and not parts:
            return self._finished(choice, finish, reason, event) if reason else self._aside(event)
        found = self._reopen(choice, event)
        # One chunk may hold text, calls and the finish. They are held for different lengths of time.
        carriers = _carriers(event, given, bool(kind), parts)
        if kind:
            found.append(Piece("other" if number else kind, text, carriers.pop(0), len(event.raw)))
        for part, carrier in zip(parts, carriers, strict=True):
            is_alone = (
                carrier is event
                and event.raw
                and delta.get("tool_calls") == [part]
                and event.json["choices"] == [given]
            )
            if is_alone and (call := choice.calls.continued_by(part)):
                more = part["function"]["arguments"]
                found.append(Piece("call", more, call.add_plain(more, event), len(event.raw), call.key))
            else:
                found += self._take_fragment(choice, Fragment(part, carrier), len(event.raw) // len(parts))
        if reason:
            last: Json = omitting(given, "logprobs") | {"delta": {}}
            found += self._finished(choice, finish, reason, Event(event.json | {"choices": [last]}))
        self._is_in_text = kind == "text" and not number and not reason and not self._has_final_usage
        return found

    def _restarted(self, chunk_id: Any, delta: Json) -> bool:
        """A new id with a role is a second generation, unless this backend changes ids with every chunk."""
        if not chunk_id:
            return False
        same, was_stable = chunk_id == self._id, self._id_is_stable
        self._id, self._id_is_stable = chunk_id, same
        return not same and was_stable and bool(delta.get("role"))

    def _take_fragment(self, choice: _Choice, fragment: Fragment, size: int) -> list[AttemptEvent]:
        call = choice.calls.take(fragment)
        if fragment.part.get("index") != call.index:
            fragment.part["index"], fragment.event.raw = call.index, b""
        piece = Piece("call", fragment.text, fragment.event, size, call.key)
        if len(call.fragments) > 1:
            return [piece]
        self.gathered.originals[call.key] = fragment.part
        return [CallSeen(call.key, call.id, call.name, "started", choice=choice.number), piece]

    def _reopen(self, choice: _Choice, event: Event) -> list[AttemptEvent]:
        """Output has come. The first finish reason is not always the end, nor is the first count of usage."""
        has_usage = bool(event.json.get("usage"))
        self._has_final_usage = self._has_final_usage and has_usage
        self._counts_as_it_goes = self._counts_as_it_goes or has_usage
        was_finished, self._is_finished, choice.is_open = self._is_finished, False, True
        return [Finishing(None)] if was_finished else []

    def _aside(self, event: Event) -> list[AttemptEvent]:
        if not self._is_finished:
            return [Piece("frame", payload=event, size=len(event.raw))]
        self._trailing.append(event)
        self.gathered.closing.append(event)
        return [Piece("filler")]

    def _finished(self, choice: _Choice, finish: Finish, reason: str | None, word: Event | None) -> list[AttemptEvent]:
        if not choice.is_open and word and reason == choice.reason and self._is_finished:
            return self._aside(word)  # it is said again, as a rule with the usage
        choice.finish, choice.reason, choice.last_word, choice.is_open = finish, reason, word, False
        is_last = self._has_every_choice() and not self._has_open_choice()
        return [*_settled_calls(choice, self.grammar), self._finishing() if is_last else Piece("filler")]

    def _has_every_choice(self) -> bool:
        return len(self._choices) >= as_count(self.request.get("n"))

    def _has_open_choice(self) -> bool:
        return any(each.is_open for each in self._choices.values())

    def _finishing(self) -> Finishing:
        choices = self._choices.values()
        self._is_finished = True
        self.gathered.closing = [*(each.last_word for each in choices if each.last_word), *self._trailing]
        worst = min(choices, key=lambda each: _WORST_FIRST.index(each.finish or "stop"))
        return Finishing(worst.finish or "stop", worst.reason, self._names_limit)


def _content(delta: Json, choice: _Choice) -> tuple[PieceKind | None, str]:
    if said := delta.get("content") or delta.get("refusal"):
        return ("text", said) if isinstance(said, str) else ("other", "")
    if thought := delta.get("reasoning_content") or delta.get("reasoning"):
        return "reasoning", as_text(thought)
    if delta.get("reasoning_details") or delta.get("thinking_blocks"):
        return "reasoning", ""
    # Audio, images, and whatever is added next. What stands beside a role or a call, or follows the finish, only
    # describes that.
    is_description = delta.get("role") or not choice.is_open
    is_more = not any(delta.get(key) for key in _CALL_FIELDS) and any(
        value and isinstance(value, list | dict) and (key in ("audio", "images") or not is_description)
        for key, value in delta.items()
    )
    return "other" if is_more else None, ""


def _ends_audio(delta: Json) -> bool:
    """A spoken answer ends with the time at which its audio expires, and may state no finish reason."""
    audio = as_object(delta.get("audio"))
    return bool(audio.get("expires_at")) and not (audio.get("data") or audio.get("transcript") or delta.get("content"))


def _call_parts(delta: Json) -> list[Json]:
    legacy = as_object(delta.get("function_call"))
    if not (parts := as_objects(delta.get("tool_calls"))):
        return [{"index": 0, "function": legacy}] if legacy.get("name") or legacy.get("arguments") else []
    return parts


def _carriers(event: Event, choice: Json, has_content: bool, parts: list[Json]) -> list[Event]:
    """A chunk for the content, if there is any, and one for each call. None of them states the finish."""
    if has_content + len(parts) == 1 and not choice.get("finish_reason"):
        return [event]
    delta = as_object(choice.get("delta"))
    rest = {key: value for key, value in delta.items() if not (parts and key in _CALL_FIELDS)}
    calls = [
        {"tool_calls": [part]} if delta.get("tool_calls") else {"function_call": part["function"]} for part in parts
    ]
    deltas = [rest, *calls] if has_content else [rest | calls[0], *calls[1:]]
    chunk = omitting(event.json, "usage") if choice.get("finish_reason") else event.json  # it goes with the finish
    later = omitting(choice, "logprobs")
    return [
        Event(chunk | {"choices": [(later if at else choice) | {"delta": each, "finish_reason": None}]})
        for at, each in enumerate(deltas)
    ]


def _has_whole_calls(choice: _Choice) -> bool:
    """Unlike text, JSON shows that it is whole. Some servers open every call with `{}`, so that shows nothing."""
    calls = choice.calls.all
    return bool(calls) and all(not call.takes_free_text and object_in(call.arguments) for call in calls)


def _settled_calls(choice: _Choice, grammar: Grammar) -> list[AttemptEvent]:
    found: list[AttemptEvent] = []
    for call in choice.calls.all:
        stage: CallStage = "ready" if call.settle(grammar) else "started"
        found.append(CallSeen(call.key, call.id, call.name, stage, call.arguments, choice=choice.number))
    return found


def _numbered(message: Json) -> Json:
    calls = [call | {"index": index} for index, call in enumerate(as_objects(message.get("tool_calls")))]
    return message | {"tool_calls": calls}
