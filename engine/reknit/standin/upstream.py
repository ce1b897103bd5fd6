"""A scripted upstream of either kind. Where a `dialect` is None, the upstream is Cursor."""

from collections.abc import Iterator

from reknit.basics.jsonio import Json
from reknit.policy.facts import CONNECTION_FAILURES
from reknit.standin.beats import Beat, End, Respond, Stall
from reknit.standin.cursor_beats import cursor_beats
from reknit.standin.script import Cue, Scenario
from reknit.standin.sse_beats import sse_beats
from reknit.wire.dialect import Dialect
from reknit.wire.dialects import dialect_named
from reknit.wire.framing import ConnectFramer, HttpFramer
from reknit.wire.inputs import Closed, Head, HostRequest, UpstreamInput
from reknit.wire.responses.socket import SocketFramer


def upstream_dialect(request: HostRequest) -> Dialect | None:
    return None if request.upstream == "cursor" else dialect_named(request.dialect, request.envelope)


def beats_of(script: list[Cue], dialect: Dialect | None, body: Json, attempt: int) -> Iterator[Beat]:
    return sse_beats(script, dialect, body, attempt) if dialect else cursor_beats(script, attempt)


def inputs_of(script: list[Cue], dialect: Dialect | None, body: Json, attempt: int) -> list[UpstreamInput]:
    """All that the script sends, as if its waits took no time."""
    receiver = Receiver(dialect, attempt)
    return [given for beat in beats_of(script, dialect, body, attempt) for given in receiver.take(beat)]


class Provider:
    """Picks the script for each request that a scenario's upstream gets."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._refused = 0

    def beats(self, dialect: Dialect | None, body: Json, attempt: int) -> Iterator[Beat]:
        refusal = next((each for each in self._scenario.refuses if dialect and each.applies_to(body)), None)
        self._refused += refusal is not None
        script = [Cue(error=refusal.error)] if refusal else self._scenario.script_for(attempt - self._refused)
        return beats_of(script, dialect, body, attempt)


class Receiver:
    """Turns one attempt's beats into an engine's inputs, as the proxy does with what comes from a socket."""

    def __init__(self, dialect: Dialect | None, attempt: int, socket: SocketFramer | None = None) -> None:
        self.attempt = attempt
        self._framer = socket or (HttpFramer(attempt, 200, dialect.framing) if dialect else ConnectFramer(attempt))

    def take(self, beat: Beat) -> list[UpstreamInput]:
        match beat:
            case Respond(status, headers):
                self._framer = self._framer if status == 200 else HttpFramer(self.attempt, status)
                return [Head(self.attempt, status, {name.lower(): value for name, value in headers.items()})]
            case bytes():
                return self._framer.feed(beat)
            case Stall(ping) if ping:
                return self._framer.feed(ping)
            case End(unreachable=why) if why:
                return [Closed(self.attempt, "unreachable", CONNECTION_FAILURES[why], why=why)]
            case End(how, stale):
                return [Closed(self.attempt, how, stale=True)] if stale else self._framer.close(how)
        return []
