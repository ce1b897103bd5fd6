"""From Gemini's events to the core's events."""

from dataclasses import dataclass, field

from reknit.basics import jsonio
from reknit.basics.jsonio import Json, as_count, as_object, as_objects, as_text
from reknit.core.interface.events import AttemptEvent, CallSeen, Finish, Finishing, Piece, PieceKind, Usage
from reknit.policy.settings import Reading
from reknit.wire.dialect import Reader
from reknit.wire.forms import states_error, without_answer
from reknit.wire.gemini.carrying import answer_in
from reknit.wire.gemini.history import id_of
from reknit.wire.sse import Event

NO_EVENT = Event({})  # for a piece whose event travels with another piece, or with the ending
_ABOUT_A_PART = ("text", "thought", "thoughtSignature", "partMetadata")
_UNSTATED = ("", "FINISH_REASON_UNSPECIFIED", "BLOCK_REASON_UNSPECIFIED", "BLOCKED_REASON_UNSPECIFIED")
_WORST_FIRST = ("filter", "refusal", "limit", "pause", "tool_calls", "stop")


def parts_of(candidate: Json) -> list[Json]:
    return as_objects(as_object(candidate.get("content")).get("parts"))


@dataclass(slots=True)
class Call:
    key: str
    parts: list[Json] = field(default_factory=list)

    @property
    def is_open(self) -> bool:
        return bool(self.parts[-1]["functionCall"].get("willContinue"))


class Calls:
    """A call is one part as a rule. Vertex can be asked to stream it, as parts of which only the first has a name."""

    def __init__(self) -> None:
        self.count = 0
        self.latest: dict[int, Call] = {}  # by candidate

    def take(self, candidate: Json, part: Json) -> Call | None:
        """The call that the part belongs to."""
        if not isinstance(part.get("functionCall"), dict):
            return None
        call = self.latest.get(number := as_count(candidate.get("index")))
        if call is None or not call.is_open or part["functionCall"].get("name"):
            self.count += 1
            call = self.latest[number] = Call(str(self.count))
        call.parts.append(part)
        return call


class GeminiReader(Reader):
    """One event may hold text, calls and the finish. None is split: from the first call on, all wait for the ending."""

    def __init__(self, dialect: str, request: Json, reading: Reading) -> None:
        super().__init__(dialect, request, reading)
        self._calls = Calls()
        self._reasons: dict[int, str] = {}  # by candidate; empty while it goes on
        self._is_finished = False

    def read(self, event: Event) -> list[AttemptEvent]:
        answer = answer_in(event.json)
        if states_error(event.json):
            return [self._error(event.json, event)]
        if usage := as_object(answer.get("usageMetadata")):
            self.gathered.usage = _usage(usage)
        found = [each for candidate in as_objects(answer.get("candidates")) for each in self._candidate(candidate)]
        if failed := next((each for each in self._reasons.values() if self._meaning(each) is None), None):
            return self._failed_by(failed)
        blocked = _stated(as_object(answer.get("promptFeedback")).get("blockReason"))
        finishing = Finishing("filter", blocked) if blocked else self._finishing()
        was_finished, self._is_finished = self._is_finished, finishing.finish is not None
        return [*self._carried(event, found), *([finishing] if was_finished or self._is_finished else [])]

    def read_body(self, body: Json) -> list[AttemptEvent]:
        found = self.read(Event(body))
        if self._is_finished:
            return found
        return [*found, Finishing("stop")] if self._reasons else without_answer(self.request, "candidates")

    def _candidate(self, candidate: Json) -> list[AttemptEvent]:
        number, found = as_count(candidate.get("index")), list[AttemptEvent]()
        for part in parts_of(candidate):
            if call := self._calls.take(candidate, part):
                self.gathered.originals[call.key] = {"parts": call.parts}
                found += _seen(call, number)
            elif kind := _kind(part):
                found.append(Piece("other" if number else kind, as_text(part.get("text")), NO_EVENT))
        # The first finish reason is not always the end: some models state one in every event.
        reason = _stated(candidate.get("finishReason"))
        self._reasons[number] = reason or ("" if found else self._reasons.get(number, ""))
        return found

    def _carried(self, event: Event, found: list[AttemptEvent]) -> list[AttemptEvent]:
        pieces, closing = [each for each in found if isinstance(each, Piece)], self.gathered.closing
        if self._calls.count:
            closing.append(event)
            # The calls come first, so that the text beside them is held too.
            ordered = sorted(found, key=lambda each: isinstance(each, Piece) and each.kind != "call")
            return [*ordered, Piece("frame", size=len(event.raw))]
        if self._is_finished and not pieces:
            closing.append(event)
            return [Piece("filler")]
        earlier = [Piece("frame", payload=each, size=len(each.raw)) for each in closing]
        closing.clear()
        carrier = pieces[-1] if pieces else Piece("frame")
        carrier.payload, carrier.size = event, len(event.raw)
        return [*earlier, *pieces[:-1], carrier]

    def _finishing(self) -> Finishing:
        if not self._reasons or not all(self._reasons.values()):
            return Finishing(None)
        # A filter that stopped one candidate casts no doubt on another's calls.
        reasons = [self._reasons[number] for number in self._calls.latest or self._reasons]
        meanings: dict[str, Finish] = {each: self._meaning(each) or "stop" for each in reasons}
        reason = min(meanings, key=lambda each: _WORST_FIRST.index(meanings[each]))
        return Finishing("tool_calls" if meanings[reason] == "stop" and self._calls.count else meanings[reason], reason)


def _stated(reason: object) -> str:
    return "" if not reason or reason in _UNSTATED else str(reason)


def _kind(part: Json) -> PieceKind | None:
    if any(value and name not in _ABOUT_A_PART for name, value in part.items()):
        return "other"
    return ("reasoning" if part.get("thought") else "text") if as_text(part.get("text")) else None


def _seen(call: Call, choice: int) -> list[AttemptEvent]:
    first, last = call.parts[0]["functionCall"], call.parts[-1]["functionCall"]
    call_id, name, given = id_of(first), as_text(first.get("name")), first.get("args") or {}
    begun = CallSeen(call.key, call_id, name, "started", choice=choice)
    if call.is_open or not isinstance(given, dict):
        text = as_text(given) + "".join(
            as_text(each.get("stringValue")) for each in as_objects(last.get("partialArgs"))
        )
        return [*([begun] if first is last else []), Piece("call", text, key=call.key)]
    streamed = [each for part in call.parts for each in as_objects(part["functionCall"].get("partialArgs"))]
    arguments = jsonio.dumps({"partialArgs": streamed} if streamed else given).decode()
    return [
        CallSeen(call.key, call_id, name, "ready", arguments, choice=choice),
        Piece("call", arguments, key=call.key),
    ]


def _usage(usage: Json) -> Usage:
    thoughts = as_count(usage.get("thoughtsTokenCount"))
    return Usage(
        input=as_count(usage.get("promptTokenCount")),
        output=as_count(usage.get("candidatesTokenCount")) + thoughts,
        cache_read=as_count(usage.get("cachedContentTokenCount")),
        reasoning=thoughts,
    )
