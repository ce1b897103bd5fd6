"""A script as each provider's API would perform it, the ones that Reknit has no codec for included."""

import json

from reknit.standin.beats import End, Respond, Wait
from reknit.standin.sse_beats import sse_beats
from reknit.wire.dialects import dialect_at


def whole(body, status=200):
    return [Respond(status, {"content-type": "application/json"}), json.dumps(body).encode(), End("eof")]


def events_in(data):
    """The JSON of each server-sent event."""
    return [line.removeprefix(b"data: ") for line in data.splitlines() if line.startswith(b"data: {")]


def in_a_dialect(cues, visit):
    return sse_beats(cues, visit.api, visit.json, visit.number)


def on_gemini(cues, visit):
    def event(*parts, **ending):
        body = {"candidates": [{"content": {"role": "model", "parts": parts}, **ending}]}
        body = {"response": body} if "request" in visit.json else body  # a Google login wraps both ways
        return f"data: {json.dumps(body)}\r\n\r\n".encode()

    if error := cues[0].error:
        yield from whole({"error": {"code": error.status, "message": error.message}}, error.status)
        return
    yield Respond(200, {"content-type": "text/event-stream"})
    for cue in cues:
        if cue.text:
            yield event({"text": cue.text})
        elif cue.call:
            yield event({"functionCall": {"name": cue.call.name, "args": cue.call.arguments}})
        elif cue.wait:
            yield Wait(cue.wait)
        elif cue.finish:
            yield event(finishReason="STOP")
    yield End(cues[-1].end or "eof")


BY_PATH = {
    ":streamGenerateContent": on_gemini,
}


def api_at(path):
    """None if no model is asked there."""
    if dialect_at(path):
        return in_a_dialect
    return next((api for end, api in BY_PATH.items() if path.partition("?")[0].endswith(end)), None)
