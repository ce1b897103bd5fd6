"""Tells a model's traffic from other JSON, which may well have a `message`, an `error` or `choices` of its own."""

from reknit.jsonio import Json, as_object, as_objects, as_text

# For each type of event, the member that holds its object.
_EVENTS = {
    "message_start": "message",
    "message_delta": "delta",
    "content_block_start": "content_block",
    "content_block_delta": "delta",
    "response.created": "response",
    "response.queued": "response",
    "response.in_progress": "response",
    "response.completed": "response",
    "response.incomplete": "response",
    "response.failed": "response",
}
_BESIDE_AN_ERROR = {"error", "type", "request_id", "sequence_number", "user_id", "status", "code", "message", "param"}


def is_stream_event(payload: Json) -> bool:
    kind = as_text(payload.get("type"))
    return (
        payload.get("object") == "chat.completion.chunk"
        or payload.get("choices") == []  # as in a chunk of usage
        or "prompt_filter_results" in payload
        or any(isinstance(choice.get("delta"), dict) for choice in as_objects(payload.get("choices")))
        or (kind in _EVENTS and isinstance(payload.get(_EVENTS[kind]), dict))
        or (kind.startswith("response.") and not payload.keys().isdisjoint(["item", "delta", "output_index"]))
    )


def is_whole_answer(payload: Json) -> bool:
    """The body of a response that was not streamed."""
    is_message = (payload.get("type"), payload.get("role")) == ("message", "assistant")
    return (
        payload.get("object") == "chat.completion"
        or any(isinstance(choice.get("message"), dict) for choice in as_objects(payload.get("choices")))
        or (payload.get("object") == "response" and not payload.keys().isdisjoint(["output", "model"]))
        or (is_message and isinstance(payload.get("content"), list))
    )


def has_error(payload: Json) -> bool:
    return bool(payload.get("error")) or (payload.get("type") == "error" and "sequence_number" in payload)


def is_only_an_error(payload: Json) -> bool:
    """A log's line has a level or a time beside its error."""
    return has_error(payload) and payload.keys() <= _BESIDE_AN_ERROR


def is_chat_request(body: Json) -> bool:
    has_roles = any("role" in each for each in as_objects(body.get("messages")))
    return has_roles and bool(body.get("model") or body.get("anthropic_version"))


def is_responses_request(body: Json) -> bool:
    """Requests for embeddings and for speech look the same, so this means something only on the Responses path."""
    has_stored_prompt = "id" in as_object(body.get("prompt"))
    has_history = "input" in body or "previous_response_id" in body
    return has_stored_prompt or (has_history and bool(body.get("model")))
