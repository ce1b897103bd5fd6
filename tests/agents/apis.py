"""A script as each provider's API would perform it."""

import json

from reknit.standin.beats import End, Respond
from reknit.standin.sse_beats import sse_beats
from reknit.wire.dialects import dialect_at


def whole(body, status=200):
    return [Respond(status, {"content-type": "application/json"}), json.dumps(body).encode(), End("eof")]


def events_in(data):
    """The JSON of each server-sent event."""
    return [line.removeprefix(b"data: ") for line in data.splitlines() if line.startswith(b"data: {")]


def in_a_dialect(cues, visit):
    return sse_beats(cues, visit.api, visit.json, visit.number)


def api_at(path):
    """None if no model is asked there."""
    return in_a_dialect if dialect_at(path) else None
