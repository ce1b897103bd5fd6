"""A value of the wrong type, anywhere in a request or a stream, never raises anything unplanned."""

import json

import pytest

from reknit.wire.dialect import BadRequestError
from reknit.wire.effects import HostEnd, OpenUpstream
from reknit.wire.engine import Engine
from reknit.wire.inputs import Closed, Frame, Head, HostRequest
from sse.kit import events, every_dialect, sent
from support import play, policy

WRONG = (None, 7, "x", [[]], {"a": {}})


def spoilt(value):
    """Copies of `value`, each with one member missing or of another type."""
    yield from WRONG
    if isinstance(value, dict):
        for key, member in value.items():
            yield {name: each for name, each in value.items() if name != key}
            yield from (value | {key: other} for other in spoilt(member))
    elif isinstance(value, list):
        for at, member in enumerate(value):
            yield value[:at] + value[at + 1 :]
            yield from ([*value[:at], other, *value[at + 1 :]] for other in spoilt(member))


def sample(dialect, stream=True):
    answer = [{"reasoning": "Hm"}, {"text": "Hi"}, {"call": {"id": "same"}}, "finish"]
    return play(answer, answer, [{"text": "Done"}, "finish"], dialect=dialect, stream=stream, turns=[{"tools": ["a"]}])


@every_dialect
def test_a_spoilt_request_is_refused_or_sent_on(dialect):
    first, _, last = sent(sample(dialect))
    assert first != last
    for body in (each for each in spoilt(last) if isinstance(each, dict)):
        try:
            effects = Engine(policy()).feed(0, HostRequest(dialect=dialect, body=body, seed="s"))
        except BadRequestError:
            continue
        assert json.loads(next(each for each in effects if isinstance(each, OpenUpstream)).body()).keys() == body.keys()


@pytest.mark.slow
@every_dialect
@pytest.mark.parametrize("stream", [True, False])
def test_a_spoilt_answer_gets_exactly_one_ending(dialect, stream):
    played = sample(dialect, stream)
    seen, request = played.responses[0], sent(played)[0]
    healthy = events(seen) if stream else [json.loads(seen.raw)]
    chosen = policy("default", "budgets.transport=0", "budgets.server=0", "budgets.empty=0")
    kind, prefix = ("sse", b"data: ") if stream else ("body", b"")
    for answer in (each for each in spoilt(healthy) if isinstance(each, list)):
        engine = Engine(chosen)
        frames = [Frame(1, kind, prefix + json.dumps(event).encode()) for event in answer]
        inputs = [HostRequest(dialect=dialect, body=request, seed="s"), Head(1, 200), *frames, Closed(1, "eof")]
        endings = [effect for given in inputs for effect in engine.feed(0, given) if isinstance(effect, HostEnd)]
        assert len(endings) == 1, answer
