"""Writes a Gemini response."""

from collections.abc import Iterator

from reknit.basics import jsonio
from reknit.basics.jsonio import Json, as_count, as_object, as_objects
from reknit.core.interface.commands import Fail
from reknit.core.interface.events import Finish, Usage
from reknit.core.state import Tool
from reknit.wire.dialect import Speech, Writer, is_whole_json
from reknit.wire.gemini.carrying import answer_in, with_fields
from reknit.wire.gemini.reader import Calls, parts_of
from reknit.wire.sse import Event, encode

_REASONS = {"limit": "MAX_TOKENS", "filter": "SAFETY", "refusal": "SAFETY"}
_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    504: "DEADLINE_EXCEEDED",
}
_RETRY_INFO = "type.googleapis.com/google.rpc.RetryInfo"


class GeminiWriter(Writer):
    def relay(self, event: Event) -> bytes:
        return event.raw + b"\n\n" if event.raw else encode(event.json, event.name) if event.json else b""

    def relay_ending(self, closing: list[Event], calls: list[Tool]) -> bytes:
        if self.has_gaps:
            return b"".join(map(encode, _with_only([event.json for event in closing], calls)))
        return b"".join(map(self.relay, closing))

    def opening(self) -> bytes:
        return self.say("text", "")  # the API has none, and clients take an event with no part for a broken answer

    keep_alive_event = opening

    def say(self, kind: Speech, text: str) -> bytes:
        return encode(self._document([{"text": text} if kind == "text" else {"text": text, "thought": True}]))

    def call(self, call: Tool, original: Json | None = None, *, whole: bool = True) -> bytes:
        part = call_part(call.id, call.name, call.arguments)
        if not whole:
            begun = {"willContinue": True, "partialArgs": [{"jsonPath": "$", "stringValue": call.arguments}]}
            part = {"functionCall": {"id": call.id, "name": call.name, **begun}}
        return b"".join(encode(self._document([each])) for each in (original["parts"] if original else [part]))

    def ending(self, finish: Finish, usage: Usage, response_id: str = "") -> bytes:
        return encode(self._last([{"text": ""}] if self._request.get("stream") else [], finish, usage))

    def error(self, fail: Fail) -> bytes:
        return encode(error_body(fail), "error")

    def as_stream(self, body: Json, *, is_cut: bool) -> bytes:
        """A whole answer has the form of an event."""
        finished = [each | {"finishReason": each.get("finishReason") or "STOP"} for each in _candidates(body)]
        return encode(_with_candidates(body, finished))

    def as_body(self, events: list[Json], finish: Finish) -> Json:
        fields, candidates, parts = Json(), dict[int, Json](), dict[int, list[Json]]()
        for event in events:
            fields |= answer_in(event)
            for candidate in _candidates(event):
                number = as_count(candidate.get("index"))
                candidates.setdefault(number, {}).update(candidate)
                parts.setdefault(number, []).extend(parts_of(candidate))
        whole = [_with_parts(candidate, parts[number]) for number, candidate in sorted(candidates.items())]
        return with_fields(self._last([], finish, Usage()), fields | {"candidates": whole})

    def with_only(self, document: Json, calls: list[Tool]) -> Json:
        return next(_with_only([document], calls))

    def at_limit(self, document: Json) -> Json:
        stopped = {"finishReason": _REASONS["limit"]}
        return _with_candidates(
            document, [it | stopped if it.get("finishReason") else it for it in _candidates(document)]
        )

    def _last(self, parts: list[Json], finish: Finish, usage: Usage) -> Json:
        counts = {
            "promptTokenCount": usage.input,
            "cachedContentTokenCount": usage.cache_read,
            "candidatesTokenCount": usage.output - usage.reasoning,
            "thoughtsTokenCount": usage.reasoning,
            "totalTokenCount": usage.input + usage.output,
        }
        return with_fields(self._document(parts, finishReason=_REASONS.get(finish, "STOP")), {"usageMetadata": counts})

    def _document(self, parts: list[Json], **ending: str) -> Json:
        candidate = {"content": {"role": "model", "parts": parts}, **ending}
        return {"candidates": [candidate], "modelVersion": self._model, "responseId": self._token}


class LoginWriter(GeminiWriter):
    def _document(self, parts: list[Json], **ending: str) -> Json:
        return {"response": super()._document(parts, **ending)}


def call_part(call_id: str, name: str, arguments: str) -> Json:
    given = (jsonio.object_in(arguments) or {}) if is_whole_json(arguments) else arguments
    return {"functionCall": {"name": name, "args": given} | ({"id": call_id} if call_id else {})}


def error_body(fail: Fail) -> Json:
    status = _STATUSES.get(fail.status, "UNAVAILABLE" if fail.status >= 500 else "INVALID_ARGUMENT")
    error: Json = {"code": fail.status, "message": fail.message, "status": status, **fail.fields}
    if fail.type:
        error["type"] = fail.type
    if fail.retry_after and "details" not in error:  # Google's clients read no Retry-After
        error["details"] = [{"@type": _RETRY_INFO, "retryDelay": f"{fail.retry_after / 1000:.12g}s"}]
    return {"error": error}


def _with_only(documents: list[Json], calls: list[Tool]) -> Iterator[Json]:
    """A call may have no id, so each is known by its place, as it was to the reader."""
    keys, seen = {call.key for call in calls}, Calls()

    def stripped(candidate: Json) -> Json:
        kept = [part for part in parts_of(candidate) if not (call := seen.take(candidate, part)) or call.key in keys]
        return candidate if kept == parts_of(candidate) else _with_parts(candidate, kept or [{"text": ""}])

    return (_with_candidates(each, list(map(stripped, _candidates(each)))) for each in documents)


def _candidates(document: Json) -> list[Json]:
    return as_objects(answer_in(document).get("candidates"))


def _with_candidates(document: Json, candidates: list[Json]) -> Json:
    return with_fields(document, {"candidates": candidates}) if candidates else document


def _with_parts(candidate: Json, parts: list[Json]) -> Json:
    return candidate | {"content": {"role": "model"} | as_object(candidate.get("content")) | {"parts": parts}}
