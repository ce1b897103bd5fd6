"""Tokens that pass the engine by change nothing: not the host's bytes, nor a decision, nor the recording."""

import json
from dataclasses import dataclass, field
from itertools import chain

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from reknit.transcript.encode import Encoder
from reknit.transcript.secrets import Secrets
from reknit.wire.effects import HostData, OpenUpstream
from reknit.wire.engine import Engine
from reknit.wire.inputs import Frame
from reknit.wire.lane import Lane
from reknit.wire.sse import encode
from sse.kit import chunk, error, events, every_dialect, raw
from support import play, policy


@dataclass
class Run:
    """What a driver does, with the lane or with none."""

    engine: Engine
    lane: Lane | None
    sent: list = field(default_factory=list)  # each write to the host, with its time
    done: list = field(default_factory=list)
    told: list = field(default_factory=list)  # the same writes, as a shadow hears of them
    recording: bytes = b""
    passed: int = 0
    encoder: Encoder = field(default_factory=lambda: Encoder(0, Secrets()))

    def step(self, now, given):
        if self.lane and type(given) is Frame and (data := self.lane.take(now, given)):
            self.sent.append((now, data))
            self.passed += 1
            return
        self.catch_up()
        for effects in self.engine.advance(now):
            self.carry_out(None, effects)
        if given is not None:
            self.carry_out(given, self.engine.feed(now, given))

    def catch_up(self):
        if self.lane and (batch := self.lane.catch_up()):
            self.recording += self.encoder.batch(batch)
            self.told += [each for _, _, effects in batch.steps() for each in effects]

    def carry_out(self, given, effects):
        now = self.engine.now
        self.recording += self.encoder.step(now, given, effects)
        self.sent += [(now, each.data) for each in effects if type(each) is HostData]
        self.told += [each for each in effects if type(each) is HostData]
        others = (each for each in effects if type(each) is not HostData)
        self.done += [(now, each.body() if type(each) is OpenUpstream else each) for each in others]
        if self.lane:
            self.lane.follow(given, effects)


def passed_with_no_difference(played, *, every=0, under=None):
    """No timer rings here but for the next input, so the lane itself must know when a deadline has come."""
    engines = [Engine(under or played.simulation.engine.machine.policy) for _ in range(2)]
    plain, quick = Run(engines[0], None), Run(engines[1], Lane(engines[1]))
    inputs = [step for step in played.simulation.steps if step.given is not None]
    for number, step in enumerate([*inputs, played.simulation.steps[-1]], 1):
        for run in (plain, quick):
            run.step(step.at, step.given if number <= len(inputs) else None)
        if every and number % every == 0:
            quick.catch_up()
    assert quick.sent == plain.sent
    assert quick.told == plain.told
    assert quick.done == plain.done
    assert quick.recording == plain.recording
    return quick.passed


odd = st.sampled_from(["", " ", "stand-in", "assistant", '"', "\\", "\n\n", '"content":"x"', "😀", "<tool_call>"])
tokens = st.one_of(st.sampled_from(["a ", "word", " é"]), odd, st.text(max_size=3))
runs = st.builds(
    lambda kind, texts, pause: [cue for text in texts for cue in ({kind: text}, {"wait": pause})],
    st.sampled_from(["text", "text", "reasoning"]),
    st.lists(tokens, min_size=3, max_size=12),
    st.sampled_from(["0ms", "30ms", "4s"]),
)
loop = [{"text": "again and again, ", "times": 90}]
asides = st.sampled_from([["ping"], ["call"], ["unknown_frame"], [{"wait": "11s"}], loop])
endings = st.sampled_from(
    ["finish", {"finish": "limit"}, "eof", "reset", "silence", "cut_call", error(type="overloaded")]
)
attempts = st.builds(lambda parts, end: [*chain(*parts), end], st.lists(runs | runs | asides, max_size=4), endings)
SETTINGS = [(), ("watching.every=64B",), ("limits.step_time=25s",), ("hold.output=reasoning",)]


@every_dialect
@settings(max_examples=40, phases=[Phase.generate])  # shrinking would take minutes
@given(attempts, attempts, st.sampled_from(["default", "seamless"]), st.sampled_from(SETTINGS), st.integers(0, 7))
def test_any_turn_goes_the_same_with_the_lane_and_without(dialect, first, second, profile, changed, every):
    played = play(first, second, ["finish"], dialect=dialect, profile=profile, settings=changed)
    passed_with_no_difference(played, every=every)


@every_dialect
@pytest.mark.parametrize("kind", ["text", "reasoning"])
def test_nearly_all_of_a_healthy_answer_passes(dialect, kind):
    played = play([*({kind: f"w{number} "} for number in range(50)), {"text": "."}, "finish"], dialect=dialect)
    assert passed_with_no_difference(played) >= 46


def test_a_continuation_is_allowed_the_same_tokens():
    turn = {"say": "Go", "fields": {"max_tokens": 100}}
    played = play([*[{"text": "a"}] * 40, "eof"], [{"text": "b"}, "finish"], profile="seamless", turns=[turn])
    assert passed_with_no_difference(played) > 30
    assert json.loads(played.effects(OpenUpstream)[1].body())["max_tokens"] == 60


def test_a_deadline_and_a_watch_rule_act_at_the_same_token():
    slow = [cue for _ in range(30) for cue in ({"text": "a "}, {"wait": "1s"})]
    assert (
        0 < passed_with_no_difference(play([*slow, "finish"]), under=policy("default", "limits.step_time=5500ms")) < 6
    )
    looping = play([{"text": "again and again, ", "times": 4000}, "finish"], host="opencode")
    assert looping.decided("watch")
    assert passed_with_no_difference(looping) > 1000


def spelt(text):
    return {"raw": 'data: {"id": "c1", "choices": [{"index": 0, "delta": {"content": "%s"}}]}\n\n' % text}  # noqa: UP031


@pytest.mark.parametrize(
    ("unlike", "passes"),
    [
        (spelt(r"\ud83d\ude00\u00e9\/"), True),
        (spelt(r"\ud83d"), False),
        (spelt(r"\x"), False),
        (spelt("\t"), False),
        (spelt(""), False),
        (spelt('a", "reasoning": "b'), False),
        (spelt('a"}, "finish_reason": "length", "x": {"y": "'), False),
        (raw(chunk({"content": "a"}, id="c2")), False),
    ],
)
def test_only_the_text_may_differ(unlike, passes):
    played = play([*[spelt("a")] * 3, unlike, raw(chunk({}, "stop")), {"raw": "data: [DONE]\n\n"}])
    assert passed_with_no_difference(played) == passes


def test_padding_and_times_may_differ_too():
    padded = (chunk({"content": "a"}, created=number, obfuscation="x" * number) for number in range(10))
    assert passed_with_no_difference(play([raw(*padded), "eof"], ["finish"])) == 7


def numbered(*kinds):
    """A Responses stream, spelt as Reknit spells what it rewrites. A `None` uses a number up."""
    item, where = {"type": "message", "id": "m", "role": "assistant", "content": []}, {"output_index": 0}
    fields = {
        "created": {"response": {"id": "r"}},
        "output_item.added": where | {"item": item},
        "content_part.added": where | {"item_id": "m", "part": {"type": "output_text", "text": ""}},
        "output_text.delta": where | {"item_id": "m", "content_index": 0, "delta": "a"},
        "completed": {"response": {"id": "r"}},
    }
    named = ((f"response.{kind}", at, fields[kind]) for at, kind in enumerate(kinds) if kind)
    return [{"raw": encode({"type": name, "sequence_number": at} | rest, name).decode()} for name, at, rest in named]


TEXT = [*["output_text.delta"] * 9, "completed"]


@pytest.mark.parametrize(
    "attempt",
    [
        numbered("created", "output_item.added", None, *TEXT),
        [{"wait": "61s"}, *numbered("created", None, "output_item.added", "content_part.added", *TEXT)],
    ],
    ids=["a lost event is supplied", "a keep-alive comes first"],
)
def test_numbers_of_our_own_that_happen_to_be_the_upstreams_are_no_evidence(attempt):
    played = play(attempt, dialect="responses", host="codex")
    numbers = [each["sequence_number"] for each in events(played.responses[0])]
    assert numbers == list(range(len(numbers)))
    assert passed_with_no_difference(played) == 0
