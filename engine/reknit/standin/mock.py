"""A scenario or a recording, served as an upstream for somebody else's client."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from reknit.basics import jsonio
from reknit.basics.errors import UsageError
from reknit.policy.diagnostics import suggest
from reknit.standin.beats import Beat, End, Respond
from reknit.standin.live import NOT_FOUND
from reknit.standin.recorded import recorded_attempts
from reknit.standin.script import Scenario, holds_scenarios, load_scenarios
from reknit.standin.sockets import StandIn, Visit
from reknit.standin.upstream import Provider
from reknit.transcript.opening import open_recording
from reknit.transcript.records import RecordingError
from reknit.wire.dialect import Dialect


@dataclass
class Mock:
    dialects: list[Dialect | None]  # for each attempt, the one API that it can answer; None if any
    is_cursor: bool
    beats: Callable[[Visit, int], Iterable[Beat]]
    warnings: list[str] = field(default_factory=list)
    upgrade: int = 101

    def stand_in(self, on_attempt: Callable[[int], None] = lambda _: None) -> StandIn:
        """Each model request gets the next attempt, and the last one repeats."""
        played = 0

        def perform(visit: Visit) -> Iterable[Beat]:
            nonlocal played
            server.visits.clear()  # it may run for days
            if not visit.number or self.is_cursor == bool(visit.dialect):
                return NOT_FOUND
            wanted = self.dialects[min(played, len(self.dialects) - 1)]
            if wanted and wanted is not visit.api:
                error = {"message": f"this recording answers only POST /v1{wanted.urls.plain}"}
                return [Respond(404, {"content-type": "application/json"}), jsonio.dumps({"error": error}), End("eof")]
            played += 1
            on_attempt(played)
            return self.beats(visit, played)

        server = StandIn(perform, http2=self.is_cursor, upgrade=self.upgrade)
        return server


def open_mock(path: Path, scenario: str | None = None) -> Mock:
    """Raises PolicyError for a bad scenario file, RecordingError for any other, or UsageError."""
    if holds_scenarios(path):
        return _scripted(_chosen(load_scenarios(path)[0].scenarios, scenario, path))
    recording = open_recording(path)
    if scenario is not None:
        raise UsageError(f"{path} is a recording, so it has no scenarios to choose from")
    attempts = recorded_attempts(recording)
    if not attempts:
        raise RecordingError(f"{path} holds no upstream attempt to serve")
    return Mock(
        [attempt.dialect for attempt in attempts],
        attempts[0].dialect is None,
        lambda _, number: attempts[min(number, len(attempts)) - 1].beats(),
        recording.warnings,
    )


def _chosen(scenarios: list[Scenario], name: str | None, path: Path) -> Scenario:
    names = [scenario.name for scenario in scenarios]
    if name is None and len(names) > 1:
        raise UsageError(f"{path} holds {len(names)} scenarios; choose one with --scenario: {', '.join(names)}")
    if name is not None and name not in names:
        raise UsageError(f"{path} has no scenario `{name}`; {suggest(name, names)}")
    return scenarios[0 if name is None else names.index(name)]


def _scripted(scenario: Scenario) -> Mock:
    provider = Provider(scenario)
    return Mock(
        [None] * len(scenario.attempts),
        scenario.upstream == "cursor",
        lambda visit, number: provider.beats(visit.api, visit.json, number),
        upgrade=scenario.upgrade,
    )
