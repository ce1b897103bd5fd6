"""Tells a model's traffic from other JSON, which may well have a `message`, an `error` or `choices` of its own."""

from reknit.jsonio import Json, as_object, as_objects, as_text

_EVENTS = {"message_start": "message", "content_block_start": "content_block", "content_block_delta": "delta"}
_BESIDE_AN_ERROR = {"error", "type", "request_id", "sequence_number", "user_id", "status", "code", "message", "param"}


def is_output(payload: Json) -> bool:
    kind, thing = as_text(payload.get("type")), as_text(payload.get("object"))
    return (
        thing.startswith("chat.completion")
        or any(choice.keys() & {"delta", "message", "finish_reason"} for choice in as_objects(payload.get("choices")))
        or isinstance(payload.get(_EVENTS.get(kind, "")), dict)
        or (kind == "message" and payload.get("role") == "assistant" and isinstance(payload.get("content"), list))
        or (kind.startswith("response.") and bool(payload.keys() & {"response", "item", "delta", "output_index"}))
        or (thing == "response" and bool(payload.keys() & {"output", "model"}))
    )


def is_api_error(payload: Json) -> bool:
    """A log's line has a level or a time beside its error."""
    has_error = "message" in as_object(payload.get("error")) or "sequence_number" in payload
    return has_error and payload.keys() <= _BESIDE_AN_ERROR


def is_model_request(body: Json) -> bool:
    has_history = any("role" in each for each in as_objects(body.get("messages"))) or "input" in body
    return has_history and bool(body.get("model") or body.get("anthropic_version"))
