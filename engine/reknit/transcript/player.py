"""Plays a recording through an engine, under the recorded policy or another.

The recording is walked once, in order. Under another policy the engine may wait longer or shorter
than the recorded one did, so each attempt's records are shifted to the time at which the engine
opens it. A host that left, or a person who gave up, is not shifted: each waits as long as before, from the request.
When the engine wants something that was never recorded, such as the answer to a request with other
edits, the turn is `unknown`.
"""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from itertools import tee, zip_longest

from reknit.basics import jsonio
from reknit.basics.jsonio import Json, as_object, as_objects, as_text
from reknit.core.interface.events import Died, GiveUp, HostLeft
from reknit.core.interface.notes import Began
from reknit.core.interface.plan import Plan
from reknit.core.state import state_from_json
from reknit.policy.compiled import Policy
from reknit.policy.diagnostics import PolicyError
from reknit.policy.load import load_policy, recorded_policy
from reknit.transcript.encode import Encoder
from reknit.transcript.header_policy import unpacked
from reknit.transcript.records import Asked, Entry, HungUp, Noted, Opened, Record, Recording, RecordingError
from reknit.transcript.secrets import Secrets
from reknit.wire.dialect import BadRequestError
from reknit.wire.dialects import Parsed, parse_after
from reknit.wire.effects import Effect, OpenUpstream
from reknit.wire.engine import Engine
from reknit.wire.inputs import Frame, HostRequest, Input, UpstreamInput

_FRESH = ("send", "resend")
_WAITING_FOR_TOOLS = ("called_tools", "abandoned")
_NO_ATTEMPT = "the policy makes an attempt that the recording does not hold"
_NO_RETRY = "the policy asks the host to retry, and the recording does not hold that retry"
_NO_RESULTS = "the policy gives the host tool calls, and the recording does not hold their results"
_AHEAD = "the policy gets further before the host leaves, or the user gives up, than the recorded one did"
_STILL_WAITING = "the policy still waits for the upstream where the recorded request had ended"


@dataclass(slots=True)
class Step:
    """One input and what came of it. A deadline has no input; nor has the point where a recording runs out."""

    at: int
    given: Input | None
    effects: list[Effect]
    unknown: str | None = None
    assumed: str | None = None  # why the recording could not supply this step, which was supposed instead


def transcript_of(policy: Policy, steps: Sequence[Step], started: int = 0, state: Json | None = None) -> bytes:
    """Of steps that hold no real credential. It runs out where they do, as with a capture of a broken stream."""
    encoder, turn = Encoder(started, Secrets()), 0
    lines = [encoder.header(policy, state or {"version": 1})]
    for step, following in zip_longest(steps, steps[1:]):
        effects = step.effects
        turn = next((effect.turn for effect in effects if isinstance(effect, Began)), turn)
        if following and following.unknown:
            effects = [effect for effect in effects if not isinstance(effect, OpenUpstream)]  # it was never made
        lines.append(encoder.step(step.at, step.given, effects))
        if step.unknown:
            lines.append(encoder.note(step.at, "status", {"turn": turn, "status": "unknown", "outcome": "unknown"}))
    return b"".join(lines)


def policy_of(recording: Recording, settings: Iterable[str] = ()) -> Policy:
    """The policy that was in force; for an imported file, `default`. It is shared, so do not change it."""
    try:
        return _compiled(jsonio.dumps(recording.policy), tuple(settings))
    except PolicyError as error:
        if recording.policy is None or any(each.span.file == "--set" for each in error.diagnostics):
            raise
        cause = error.diagnostics[0].message
    except ValueError:
        cause = "it cannot be unpacked"
    raise RecordingError(f"{recording.name}: its policy is damaged ({cause}); choose one with --profile")


@lru_cache(maxsize=32)
def _compiled(header: bytes, settings: tuple[str, ...]) -> Policy:
    """Thousands of recordings share a few policies, and compiling one takes far longer than replaying a turn."""
    if (described := jsonio.loads(header)) is None:
        return load_policy(settings=settings)
    described = unpacked(described)
    sources = as_object(described.get("sources"))
    places = {section: list(map(str, lines)) for section, lines in sources.items() if isinstance(lines, list)}
    policy = recorded_policy(described.get("resolved"), places, settings)
    if not settings:
        # Blanked credentials, or settings added by a later release, do not make it another policy.
        policy.digest = as_text(described.get("digest")) or policy.digest
    return policy


class Player:
    def __init__(self, recording: Recording, policy: Policy) -> None:
        try:
            state = state_from_json(recording.state) if recording.state else None
        except ValueError:
            raise RecordingError(f"{recording.name}, line 1: the thread state is damaged or too new") from None
        self.engine = Engine(policy, state)
        self._recording = recording
        self.is_as_recorded = as_object(recording.policy).get("digest") == policy.digest
        self._records: Iterator[Record] = iter(())
        self._shift = 0
        self._host_shift = 0  # the shift when the request came
        self._leaves_at: int | None = None  # on the engine's clock, once it is known that the host will
        self._departure: HostLeft | GiveUp = HostLeft()
        self._host_is_gone = self._has_read_ahead = False
        self._unmatched: OpenUpstream | None = None  # opened by the engine, not yet met in the recording
        self._matched: tuple[int, int] | None = None  # the attempt's number in the recording and in the engine
        self._last_request: HostRequest | None = None
        self._last_parsed: Parsed | None = None
        self._recorded_changes: list[Json] = []  # noted for the attempt that comes next in the recording
        self._last_plan: Plan | None = None  # of the attempt that stood for the recorded request's last one
        self._recorded_outcome: str | None = state.turn.outcome if state and state.turn else None
        self._skipping = False  # the rest of a turn, which under this policy never happens or cannot be known

    def steps(self) -> Iterator[Step]:
        yield from self.play(self._recording.records())
        yield from self.finish()

    def play(self, records: Iterable[Record]) -> Iterator[Step]:
        """If it `is_as_recorded`, it never reads ahead, so the records may come in several parts."""
        (self._records,) = tee(records, 1)  # a copy of it can read ahead
        for time, entry in self._records:
            matched = self._matched
            if (type(entry) is Frame or isinstance(entry, UpstreamInput)) and matched and entry.attempt == matched[0]:
                # Nearly every record comes this way, so it spares itself the generators when no deadline is due.
                now, due = time + self._shift, self.engine.machine.wake_at
                if (due is not None and due <= now) or self._leaves_at is not None:
                    yield from self._advance(time)
                number = matched[1]
                if number == self.engine.machine.open_attempt:
                    given = entry if entry.attempt == number else replace(entry, attempt=number)
                    yield self._step(given, self.engine.feed(now, given))
            else:
                yield from self._take(time, entry)

    def _take(self, time: int, entry: Entry) -> Iterator[Step]:
        if isinstance(entry, Asked):
            yield from self._request(time, entry)
            self._host_shift, self._leaves_at = self._shift, None
            self._host_is_gone = self._has_read_ahead = False
            self._recorded_outcome, self._last_request = None, entry.request
            self._recorded_changes, self._last_plan = [], None
        elif isinstance(entry, Noted):
            if entry.ends_request:
                self._recorded_outcome = str(entry.fields.get("outcome"))
            elif entry.fields.get("type") == "edit":
                self._recorded_changes = as_objects(entry.fields.get("changes"))
            yield from () if self._skipping else self._advance(time)
        elif self._skipping or self._host_is_gone or isinstance(entry, UpstreamInput):
            return
        elif isinstance(entry, Opened):
            yield from self._attempt(time, entry)
        elif isinstance(entry, HungUp):
            yield from self._hang_up(time, entry)
        elif isinstance(entry, HostLeft | GiveUp):
            self._departure = entry
            yield from self._host_left(time)
        elif isinstance(entry, Died):
            if self.is_as_recorded or self._unmatched is None:
                yield self._feed(time, entry)
        else:
            yield from self._advance(time)
            if self._unmatched is None and self.engine.machine.is_serving:
                yield self._feed(time, entry)

    def _request(self, time: int, asked: Asked) -> Iterator[Step]:
        if self._skipping and asked.kind not in ("new", None):
            return
        self._skipping = False
        yield from self._advance(time)
        repeats = self._last_request is not None and self._last_request.body == asked.request.body
        if self.engine.machine.is_serving and (asked.kind == "retry" or (asked.kind is None and repeats)):
            return  # this policy retries by itself where the host did
        yield from self._check_ending()
        if asked.kind not in ("new", None) and (self._skipping or not self._ended_as_recorded()):
            self._skipping = True
            return
        self._skipping = False
        try:
            self._last_parsed = parse_after(asked.request, self._last_parsed)
            step = self._step(asked.request, self.engine.feed(time + self._shift, self._last_parsed))
        except BadRequestError as error:
            raise RecordingError(f"{self._recording.name} holds a request that cannot be read: {error}") from None
        yield step
        if asked.kind is not None and Asked.of(asked.request, step.effects).writes != asked.writes:
            yield from self._run_out("the policy answers the Run's calls differently, so what followed does not apply")

    def _attempt(self, time: int, opened: Opened) -> Iterator[Step]:
        if not self.is_as_recorded and not self._has_read_ahead and self.engine.machine.open_attempt is None:
            self._leaves_at, self._has_read_ahead = self._next_departure(), True  # this back-off may outlast the host
        yield from self._run_until_open()
        if self._host_is_gone:
            return
        if self._unmatched is None:
            if self._outcome in ("retry", *_WAITING_FOR_TOOLS):
                yield from self._run_out(_NO_RETRY if self._outcome == "retry" else _NO_RESULTS)
            self._skipping = True
            return
        command, self._unmatched = self._unmatched.command, None
        same_mode = command.mode == opened.mode or (command.mode in _FRESH and opened.mode in _FRESH)
        if not same_mode or command.target != opened.target:
            yield from self._run_out(
                f"the policy's next attempt is a `{command.mode}`; the recorded one was a `{opened.mode}`"
            )
            return
        if not self.is_as_recorded and (path := self._edited_otherwise(command.plan, opened)):
            yield from self._run_out(f"the policy's request differs from the recorded one at `{path}`")
            return
        self._recorded_changes, self._last_plan = [], command.plan
        self._matched, self._shift = (opened.attempt, command.attempt), self.engine.now - time

    def _edited_otherwise(self, plan: Plan, opened: Opened) -> str | None:
        """The first place in which the plan's request is not the one that the recorded attempt sent."""
        recorded, before = self._recorded_changes, self._last_plan
        if not (opened.model or recorded):
            # A file that names no model for its attempts is older than `edit` records. Only defects were mended then.
            before = replace(plan, mends=tuple(mend for mend in plan.mends if mend.edit.mends_a_round))
        elif before is None or before.target != plan.target:
            before = Plan(wording=plan.wording, target=plan.target)
        snapshot = self.engine.machine.snapshot()
        editor = snapshot.request.editor if snapshot and before != plan else None
        ours = [asdict(change) for change in editor.changes(before, plan)] if editor else []
        unshared = (each for each in (*ours, *recorded) if each not in ours or each not in recorded)
        return next((str(each.get("path")) for each in unshared), None)

    def _next_departure(self) -> int | None:
        for time, entry in copy(self._records):
            if isinstance(entry, HostLeft | GiveUp):
                self._departure = entry
                return time + self._host_shift
            if isinstance(entry, Asked) or (isinstance(entry, Noted) and entry.ends_request):
                break
        return None

    def _host_left(self, time: int) -> Iterator[Step]:
        self._leaves_at = time + self._host_shift
        yield from self._advance(time)
        machine = self.engine.machine
        if self._unmatched is not None or not machine.is_serving:
            return
        if machine.open_attempt is not None and self._shift < self._host_shift:
            yield from self._run_out(_AHEAD)
        else:
            yield from self._leave(self._leaves_at)

    def _leave(self, now: int) -> Iterator[Step]:
        yield from self._fire_deadlines(now)
        if self._unmatched is None and self.engine.machine.is_serving:
            self._shift, self._matched, self._host_is_gone = self._host_shift, None, True
            yield self._step(self._departure, self.engine.feed(now, self._departure))

    def _hang_up(self, time: int, hung_up: HungUp) -> Iterator[Step]:
        yield from self._advance(time)
        machine = self.engine.machine
        if self._matched != (hung_up.attempt, machine.open_attempt):
            return
        if (snapshot := machine.snapshot()) and snapshot.is_lingering:
            lingering = machine.open_attempt
            while machine.open_attempt == lingering and machine.wake_at is not None:
                yield from self._advance(machine.wake_at - self._shift)  # it only lingers after a finished answer
        else:
            yield from self._run_out("the policy keeps waiting at a point where the recorded one hung up")

    def finish(self) -> Iterator[Step]:
        """The records have run out. Unless it yields something, it changes nothing."""
        machine = self.engine.machine
        if self._recorded_outcome is None and machine.is_serving:
            is_following = self._matched is not None and self._matched[1] == machine.open_attempt
            if self.is_as_recorded or is_following:
                return  # the recording stops in mid-request
        yield from self._check_ending()

    def _check_ending(self) -> Iterator[Step]:
        """The recorded request is over. Has this policy's ended too, in a way the recording can follow?"""
        if self._skipping:
            return
        if self.engine.machine.is_serving:
            yield from self._run_until_open()
            is_waiting = self._unmatched is None and self.engine.machine.open_attempt is not None
            yield from self._run_out(_STILL_WAITING if is_waiting else _NO_ATTEMPT)
        elif self._outcome == "retry" and self._recorded_outcome not in ("retry", None):
            yield from self._run_out(_NO_RETRY)
        elif self._outcome in _WAITING_FOR_TOOLS and self._recorded_outcome not in (*_WAITING_FOR_TOOLS, None):
            yield from self._run_out(_NO_RESULTS)

    def _ended_as_recorded(self) -> bool:
        outcomes = {self._outcome, self._recorded_outcome}
        return len(outcomes) == 1 or outcomes <= set(_WAITING_FOR_TOOLS)

    @property
    def _outcome(self) -> str | None:
        turn = self.engine.machine.state.turn
        return turn.outcome if turn else None

    def _feed(self, time: int, given: Input) -> Step:
        return self._step(given, self.engine.feed(time + self._shift, given))

    def _step(self, given: Input | None, effects: list[Effect]) -> Step:
        if effects and type(effects[-1]) is OpenUpstream:
            self._unmatched = effects[-1]
        return Step(self.engine.now, given, effects)

    def _advance(self, time: int) -> Iterator[Step]:
        if self._leaves_at is not None and self._leaves_at < time + self._shift:
            yield from self._leave(self._leaves_at)
        yield from self._fire_deadlines(time + self._shift)

    def _fire_deadlines(self, now: int) -> Iterator[Step]:
        """The clock stops while the engine has an attempt that the recording has not reached."""
        if self._unmatched is None:
            for effects in self.engine.advance(now):
                yield self._step(None, effects)
                if self._unmatched is not None:
                    return

    def _run_until_open(self) -> Iterator[Step]:
        machine = self.engine.machine
        while machine.is_serving and machine.open_attempt is None and machine.wake_at is not None:
            yield from self._advance(machine.wake_at - self._shift)

    def _run_out(self, reason: str) -> Iterator[Step]:
        self._drop_turn()
        yield Step(self.engine.now, None, [], unknown=reason)

    def _drop_turn(self) -> None:
        self.engine.machine.forget_turn()
        self.engine.forget_request()
        self._unmatched = self._matched = self._leaves_at = None
        self._skipping = True
