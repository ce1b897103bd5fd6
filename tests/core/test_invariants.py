"""What no policy can switch off, held over random events."""

import copy
import itertools
from collections import Counter

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from reknit import load_policy
from reknit.core.interface import commands as do
from reknit.core.interface import events as ev
from reknit.core.interface.notes import Settled, ToolChanged
from reknit.core.machine import Machine
from reknit.core.state import state_as_json, state_from_json
from support import policy

PROFILES = ("default", "cursor-cli", "endless", "fail-closed", "seamless", "buffered")
ALWAYS_FAIL_OVER = "{schema: reknit/v1, extends: default, recover: [{id: always-fail-over, do: failover}]}"
TEMPTED_TO_FAIL_OVER = "a fault after shown output, with an upstream to spare"
ENDINGS = (do.Complete, do.Fail, do.Drop)
FAULTS = [
    *(ev.Ended(end) for end in ("eof", "reset", "unreachable", "malformed", "oversize")),
    ev.Ended("reset", unsent=9),
    *(ev.Ended("error", ev.Failure(status=status)) for status in (400, 401, 500)),
    ev.Ended("error", ev.Failure(status=429, retry_after=2000)),
    *(ev.Ended("error", ev.Failure(code=code)) for code in ("resource_exhausted", "invalid_argument")),
]
NOISE = [ev.Alive(), ev.Alive(on_stream=False), ev.Load(3, 4), ev.HostBlocked(True), ev.HostBlocked(False)]
ACTIVITY = [
    ev.Activity("exec", "shell", answered=True),
    ev.Activity("exec", "request_context"),
    ev.Activity("unknown_frame"),
    ev.FollowUpRejected(),
    ev.BatchSize(2),
]


def serving(world):
    return world.waiting


def streaming(world):
    return world.attempt is not None


def running(world):
    return world.duplex and world.attempt is not None


class World(RuleBasedStateMachine):
    """Plays a host and an upstream, and keeps its own books on what the machine tells them."""

    def __init__(self, policy, duplex, fallbacks, met):
        super().__init__()
        self.machine, self.duplex, self.fallbacks, self.met = Machine(policy), duplex, fallbacks, met
        self.now, self.serial, self.log = 0, itertools.count(), []
        self.history, self.waiting, self.attempt, self.committed = [], False, None, None
        self.calls, self.released, self.answered, self.owed, self.tools = {}, set(), set(), [], {}
        self.unwritten, self.succeeded, self.tools_ran = 0, True, False
        self.covering = ()  # the checkpoints that came after the last result
        self.target, self.conversations = 0, set()
        self.restarted = False

    @precondition(lambda world: not world.waiting)
    @rule(
        move=st.sampled_from(["go on"] * 4 + ["one result", "speak", "results and speak"]),
        stream=st.sampled_from([True, True, False]),
        agent=st.sampled_from(["sdk", "codex", "claude-cli/2"]),
    )
    def ask(self, move, stream, agent):
        count = {"one result": 1, "speak": 0}.get(move, len(self.owed))
        speaks = "speak" in move or (self.succeeded and not self.owed)
        self.history += [ev.Item("result", "ok", call_id) for call_id in self.owed[:count]]
        self.history += [ev.Item("user", f"message {next(self.serial)}")] * speaks
        self.owed = self.owed[count:]
        self.waiting, self.shown, self.succeeded = True, False, False
        request = ev.Request(
            history=list(self.history),
            seed=str(next(self.serial)),
            upstream="cursor" if self.duplex else "sse",
            duplex=self.duplex,
            stream=stream,
            headers={"user-agent": agent},
            tools=2,
            fallbacks=self.fallbacks,
        )
        self.tell(request)

    @precondition(streaming)
    @rule(kind=st.sampled_from(["text", "text", "reasoning", "other", "bound", "frame", "filler"]))
    def speak(self, kind):
        self.from_upstream(ev.Piece(kind, f"<{next(self.serial)}>", payload=self.attempt, size=3))

    @precondition(streaming)
    @rule(
        stage=st.sampled_from(["ready", "ready", "row", "started"]),
        name=st.sampled_from(["run", "Task"]),
        last=st.booleans(),
    )
    def call(self, stage, name, last):
        key, stage = f"call_{next(self.serial)}", "started" if stage == "row" and not self.duplex else stage
        self.calls[key] = self.attempt, stage
        self.from_upstream(ev.CallSeen(key, key, name, stage, "{}" if stage == "ready" else "{"))
        if not self.duplex:
            self.from_upstream(ev.Piece("call", key=key, payload=self.attempt))
        if last:
            self.from_upstream(ev.BatchSize(1)) if self.duplex else self.finish("tool_calls", True)

    @precondition(streaming)
    @rule(reason=st.sampled_from(["stop", "stop", "limit"]), closes=st.booleans())
    def finish(self, reason, closes):
        self.finished = True
        self.from_upstream(ev.Finishing("stop" if self.duplex else reason))
        if closes:
            self.from_upstream(ev.Ended("finished"))

    @initialize(
        rounds=st.sampled_from([1, 0, 2]), data=st.sampled_from(["aa", None]), fault=st.none() | st.sampled_from(FAULTS)
    )
    def start_some_way_into_a_turn(self, rounds, data, fault):
        """Random events alone seldom get as far as a tool's result, or a fault in mid-text."""
        self.ask("go on", True, "sdk")
        for _ in range(rounds):
            self.call("ready", "Task", last=False)
            self.call("ready", "run", last=True)
            self.ask("go on", True, "sdk")
        if self.duplex:
            self.write_and_checkpoint(data)
        if fault:
            self.fail(fault, backs_off=False, after_text=True)

    @precondition(streaming)
    @rule(fault=st.sampled_from(FAULTS), backs_off=st.booleans(), after_text=st.booleans())
    def fail(self, fault, backs_off, after_text):
        if after_text:
            self.speak("text")
        self.met[TEMPTED_TO_FAIL_OVER] += self.waiting and self.shown and self.target < self.fallbacks
        self.tell(fault)
        while backs_off and self.waiting and self.attempt is None:
            self.pass_time(self.machine.wake_at - self.now)

    @precondition(running)
    @rule(event=st.sampled_from(ACTIVITY))
    def act(self, event):
        self.unwritten += getattr(event, "answered", False)
        self.from_upstream(event)

    @precondition(running)
    @rule(data=st.sampled_from(["aa", "bb", None]))
    def write_and_checkpoint(self, data):
        while self.unwritten:
            self.unwritten -= 1
            self.tell(ev.Written())
        if data:
            self.covering += (data,)
            self.from_upstream(ev.Checkpointed(data))

    @precondition(lambda world: running(world) and world.calls)
    @rule()
    def abort_the_last_call(self):
        self.from_upstream(ev.CallClosed(list(self.calls)[-1], "cancelled"))

    @precondition(serving)
    @rule(event=st.sampled_from([*NOISE, ev.HostLeft()]))
    def disturb(self, event):
        self.tell(event)
        if isinstance(event, ev.HostLeft):
            assert (self.waiting, self.attempt, self.machine.wake_at) == (False, None, None)

    @rule(milliseconds=st.sampled_from([100, 2000, 31_000, 700_000]))
    def pass_time(self, milliseconds):
        until = self.now + max(0, milliseconds)
        while (due := self.machine.wake_at) is not None and due <= until:
            self.now = max(self.now, due)
            self.tell(ev.Tick())
        self.now = until

    @precondition(lambda world: not world.waiting and world.committed)
    @rule()
    def restart(self):
        self.machine, self.attempt = Machine(self.machine.policy, state_from_json(self.committed)), None
        self.restarted = True

    @invariant()
    def every_wait_has_a_deadline_and_nothing_else_has_one(self):
        assert (self.machine.is_serving, self.machine.open_attempt) == (self.waiting, self.attempt)
        assert (self.machine.wake_at is not None) == (self.waiting or self.attempt is not None)

    @invariant()
    def an_ended_turn_has_no_open_tool(self):
        if not self.waiting and self.attempt is None and not self.restarted:
            assert "running" not in self.tools.values()

    def teardown(self):
        # In silence everything ends, with no limit on retries too.
        for _ in range(5000):
            if self.machine.wake_at is None:
                break
            self.pass_time(self.machine.wake_at - self.now)
        assert (self.waiting, self.attempt) == (False, None)
        if not self.restarted:
            again = Machine(self.machine.policy)
            for now, event, told in self.log:
                assert summary(again.handle(now, event)) == told

    def from_upstream(self, event):
        if self.attempt is not None and not self.connected:
            self.connected = True
            self.tell(ev.Connected())
        self.tell(event)

    def tell(self, event):
        outputs = self.machine.handle(self.now, event)
        self.log.append((self.now, event, summary(outputs)))
        for before, output in itertools.pairwise([None, *outputs]):
            self.met[getattr(output, "mode", type(output).__name__)] += 1
            if isinstance(output, ENDINGS):
                assert self.waiting, "a second ending"
                assert isinstance(before, do.Commit), "an ending before the state was stored"
                self.waiting = False
            self.check(output)

    def check(self, output):
        match output:
            case do.Open(mode=mode):
                assert (self.waiting, self.attempt) == (True, None)
                assert not self.shown or mode in ("resume", "continue"), "a fresh answer after delivered text"
                assert mode != "resume" or output.checkpoint in self.covering, "a checkpoint from before a result"
                assert mode != "resend" or not self.tools_ran, "a request sent again after its calls ran"
                self.check_route(output)
                self.attempt, self.connected, self.finished, self.unwritten = output.attempt, False, False, 0
                self.tools_ran = False
            case do.Close(attempt):
                assert attempt == self.attempt
                self.attempt = None
            case do.Deliver(pieces):
                assert self.waiting
                self.shown = self.shown or any(each.kind in ("text", "reasoning", "other") for each in pieces)
                for piece in pieces:
                    assert piece.kind != "call" or (self.finished and self.calls[piece.key][1] == "ready")
            case do.SendResult(key):
                assert self.calls[key] == (self.attempt, "ready"), "a result for another Run's exec"
                assert key not in self.answered
                self.answered.add(key)
                self.unwritten, self.covering = self.unwritten + 1, ()
            case do.FollowUp():
                self.unwritten, self.covering = self.unwritten + 1, ()
            case do.Commit(state):
                self.committed = state_as_json(state)
            case do.Complete(finish, calls):
                self.complete(finish, [call.id for call in calls])
            case do.Fail() | do.Drop():
                assert self.attempt is None
            case ToolChanged():
                self.tools[output.turn, output.serial] = output.status
            case Settled(status=status):
                assert status != "running" or self.attempt is not None

    def check_route(self, opened):
        assert opened.target <= self.fallbacks, "an upstream that the route does not have"
        if opened.mode == "failover":
            assert opened.target > self.target, "a failover that did not move on"
            if self.duplex:
                assert opened.conversation not in self.conversations, "another upstream's conversation"
                assert opened.checkpoint is None, "another upstream's checkpoint"
        self.target = opened.target
        self.conversations.add(opened.conversation)

    def complete(self, finish, ids):
        assert self.finished or (self.duplex and ids), "a cut stream was shown as a success"
        assert (finish == "tool_calls") == bool(ids)
        assert all(self.calls[each][1] == "ready" and each not in self.released for each in ids)
        self.released.update(ids)
        self.succeeded, self.tools_ran = True, bool(ids) and self.duplex
        self.owed += ids
        self.history += [ev.Item("assistant"), *(ev.Item("call", "{}", each, "run") for each in ids)]


def summary(outputs):
    """Commands that refer to the machine's live state are compared by kind, or as they were at the time."""
    return [
        type(each) if isinstance(each, do.Commit) else copy.deepcopy(each) if isinstance(each, do.Complete) else each
        for each in outputs
    ]


def explore(policy, duplex, fallbacks=0):
    """Returns the kinds of command and situation that came up, so that a test can tell that it was not idle."""
    met = Counter()
    seeded = settings(
        max_examples=20,
        stateful_step_count=40,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: World(policy, duplex, fallbacks, met), settings=seeded)
    return set(+met)


every_upstream = pytest.mark.parametrize("duplex", [False, True], ids=["sse", "duplex"])


@every_upstream
@pytest.mark.parametrize("profile", PROFILES)
def test_the_invariants_hold_over_random_events(profile, duplex):
    assert {"Complete", "Fail", "SendResult" if duplex else "Deliver"} <= explore(policy(profile), duplex)


@every_upstream
@pytest.mark.parametrize("profile", ["default", "seamless"])
@pytest.mark.slow
def test_the_invariants_hold_on_a_route_with_fallbacks(profile, duplex):
    assert {"Complete", "failover", TEMPTED_TO_FAIL_OVER} <= explore(policy(profile), duplex, fallbacks=2)


@every_upstream
@pytest.mark.slow
def test_the_invariants_hold_under_a_policy_that_fails_over_on_any_fault(duplex, tmp_path):
    (path := tmp_path / "restless.yaml").write_text(ALWAYS_FAIL_OVER)
    assert {"Complete", "failover", TEMPTED_TO_FAIL_OVER} <= explore(load_policy(path), duplex, fallbacks=3)
