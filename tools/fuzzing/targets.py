"""What each input is put through, and what must hold afterwards.

An input for `sse`, `socket` or `connect` starts with two bytes, which pick the request, the profile and the host's
ways. The rest is what the upstream sends, divided by the marks below. For `socket` it is one message on each line, and
the first is the host's.
"""

import contextlib
from collections.abc import Callable, Iterator
from functools import cache

from reknit import load_policy
from reknit.basics.jsonio import as_object
from reknit.policy.compiled import Policy
from reknit.standin.beats import AwaitWrites, Beat, End, Respond
from reknit.standin.script import Scenario
from reknit.standin.virtual import Simulation
from reknit.transcript.opening import open_bytes
from reknit.transcript.player import Player, policy_of
from reknit.transcript.records import RecordingError
from reknit.transcript.report import report
from reknit.wire.dialect import BadRequestError, Dialect
from reknit.wire.dialects import in_every_envelope
from reknit.wire.effects import HostEnd, HostHead, OpenUpstream
from reknit.wire.framing import Packer
from reknit.wire.inputs import HostRequest
from reknit.wire.responses import socket as messages
from reknit.wire.responses.history import input_items

NEXT_ATTEMPT = b"\n#attempt\n"
AWAIT_RESULT = b"\n#result\n"
SHAPES = [(dialect, stream) for stream in (True, False) for dialect in in_every_envelope()]
PROFILES = ("seamless", "default", "buffered", "cursor-cli")
ROUNDS: tuple[dict[str, object], ...] = ({}, {"say": ["And hurry."]}, {"unanswered": ["Task"]}, {"stop": True})
_IMPATIENT = ("backoff.initial=1ms", "backoff.max=1ms", "budgets.transport=2", "budgets.server=1")


@cache
def policy(profile: str = "seamless") -> Policy:
    return load_policy(profile, settings=_IMPATIENT)


def scenario(*attempts: object, **fields: object) -> Scenario:
    return Scenario.model_validate({"name": "fuzz", "attempts": attempts, **fields})


def shaped(dialect: Dialect, stream: bool) -> dict[str, object]:
    return {"dialect": dialect.name, "envelope": dialect.envelope, "stream": stream}


class Fuzzed(Simulation):
    """The stand-in host, which answers calls and retries, against an upstream that sends the input."""

    def __init__(self, upstream: str, data: bytes) -> None:
        first, second = data[:2].ljust(2, b"\0")
        plan = ROUNDS[second // len(PROFILES) % len(ROUNDS)]
        turns = [{"retries": 1, "rounds": [plan]}, *([{"say": "Again", "retries": 0}] if "stop" in plan else [])]
        played = scenario([], upstream=upstream, **self._shape(first), turns=turns)
        super().__init__(played, policy(PROFILES[second % len(PROFILES)]))
        self._answers = data[2:].split(NEXT_ATTEMPT)[:8]
        self._read_size = (1 << 16, 197)[first >> 7]

    def _shape(self, first: int) -> dict[str, object]:
        return shaped(*SHAPES[first % len(SHAPES)])

    def beats(self, request: HostRequest, opened: OpenUpstream, attempt: int) -> Iterator[Beat]:
        assert attempt < 100, "the attempts have no end"
        assert opened.body()
        yield Respond(200, {})
        answer = self._answers[attempt - 1] if attempt <= len(self._answers) else b""
        if request.upstream == "sse" and answer.startswith(b"event:"):  # no mutation would get past a checksum
            answer = Packer(self.agent.dialect.framing).write(answer)
        for number, stretch in enumerate(answer.split(AWAIT_RESULT)):
            if number and request.upstream == "cursor":
                yield AwaitWrites(1)
            yield from (stretch[at : at + self._read_size] for at in range(0, len(stretch), self._read_size))
        yield End("eof")


class FuzzedSocket(Fuzzed):
    def _shape(self, first: int) -> dict[str, object]:
        return {"dialect": "responses", "socket": True, "host": ("sdk", "codex")[first % 2]}

    def beats(self, request: HostRequest, opened: OpenUpstream, attempt: int) -> Iterator[Beat]:
        assert attempt < 100, "the attempts have no end"
        yield from self._answers[attempt - 1].split(b"\n")[attempt == 1 :] if attempt <= len(self._answers) else ()
        yield End("eof")


def converse(data: bytes) -> None:
    """As `respond`. And whatever is left out of a message, an upstream that heard the same puts back."""
    respond(FuzzedSocket("sse", data))
    message, *events = map(messages.event_in, data[2:].split(b"\n"))
    messages.headers_in(message)
    with contextlib.suppress(BadRequestError):
        (latest := messages.Latest()).begin(latest.whole(message))
        for event in events:
            latest.follow(event)
            step = message | {"previous_response_id": as_object(event.get("response")).get("id")}
            whole = latest.whole(step)
            assert input_items(latest.whole(latest.message(whole, step))) == input_items(whole)


def respond(played: Fuzzed) -> None:
    """Each request gets one head and one ending, and the recording replays to the same turns."""
    played.run()
    requests = sum(isinstance(step.given, HostRequest) for step in played.steps)
    marks = [type(each) for step in played.steps for each in step.effects if isinstance(each, HostHead | HostEnd)]
    assert marks == [HostHead, HostEnd] * requests
    replayed = report(Player(open_bytes("fuzz", played.transcript()), played.engine.machine.policy).steps())
    assert [turn.as_json() for turn in replayed] == [turn.as_json() for turn in report(played.steps)]


def replay(data: bytes) -> None:
    """A file is refused with a RecordingError, or replays under another policy and under its own."""
    with contextlib.suppress(RecordingError):
        recording = open_bytes("fuzz", data)
        report(Player(recording, policy()).steps())
        if recording.policy is not None:
            report(Player(recording, policy_of(recording)).steps())


TARGETS: dict[str, Callable[[bytes], None]] = {
    "sse": lambda data: respond(Fuzzed("sse", data)),
    "socket": converse,
    "connect": lambda data: respond(Fuzzed("cursor", data)),
    "transcript": replay,
}
