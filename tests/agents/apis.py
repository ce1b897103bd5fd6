"""A script as each provider's API would perform it, the ones that Reknit has no codec for included."""

import base64
import json
import struct
import zlib

from reknit.standin.beats import End, Respond, Wait
from reknit.standin.sse_beats import sse_beats
from reknit.wire.dialects import DIALECTS


def whole(body, status=200):
    return [Respond(status, {"content-type": "application/json"}), json.dumps(body).encode(), End("eof")]


def events_in(data):
    """The JSON of each server-sent event."""
    return [line.removeprefix(b"data: ") for line in data.splitlines() if line.startswith(b"data: {")]


def in_a_dialect(cues, visit):
    return sse_beats(cues, DIALECTS[visit.dialect], visit.json, visit.number)


def on_vertex(cues, visit):
    """Messages, with the model and the choice to stream in the path."""
    request = visit.json | {"model": "stand-in", "stream": "stream" in visit.path.rpartition("/")[2]}
    return sse_beats(cues, DIALECTS["messages"], request, visit.number)


def on_bedrock(cues, visit):
    """The same, with each event in a binary frame."""
    for beat in on_vertex(cues, visit):
        if isinstance(beat, Respond) and beat.headers["content-type"] == "text/event-stream":
            yield Respond(200, {"content-type": "application/vnd.amazon.eventstream"})
        elif isinstance(beat, bytes) and (events := events_in(beat)):
            yield b"".join(map(amazon_frame, events))
        else:
            yield beat


def amazon_frame(event):
    def checked(data):
        return data + struct.pack(">I", zlib.crc32(data))

    fields = {b":message-type": b"event", b":event-type": b"chunk", b":content-type": b"application/json"}
    text = 7  # the type of a header's value
    head = b"".join(bytes([len(key), *key, text, 0, len(value), *value]) for key, value in fields.items())
    payload = json.dumps({"bytes": base64.b64encode(event).decode()}).encode()
    return checked(checked(struct.pack(">II", 16 + len(head) + len(payload), len(head))) + head + payload)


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
    **{each.urls.plain: in_a_dialect for each in DIALECTS.values()},
    ":streamRawPredict": on_vertex,
    ":rawPredict": on_vertex,
    "/invoke-with-response-stream": on_bedrock,
    "/invoke": on_bedrock,
    ":streamGenerateContent": on_gemini,
}


def api_at(path):
    """None if no model is asked there."""
    return next((api for end, api in BY_PATH.items() if path.partition("?")[0].endswith(end)), None)
