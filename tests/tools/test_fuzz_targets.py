"""The fuzzer's seeds reach what they are meant to. These need no atheris."""

import importlib
from pathlib import Path

import pytest

from reknit.transcript.opening import open_bytes
from reknit.transcript.player import Player
from reknit.transcript.report import report
from reknit.wire.effects import OpenUpstream, SendUpstream


@pytest.fixture
def fuzzing(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "tools")
    for part in ("targets", "seeds", "mutations"):
        importlib.import_module(f"fuzzing.{part}")
    return importlib.import_module("fuzzing")


def runs(fuzzing, target, upstream):
    return [fuzzing.targets.Fuzzed(upstream, seed).run() for seed in fuzzing.seeds.seeds(target)]


def effects(run, kind):
    return [each for step in run.steps for each in step.effects if isinstance(each, kind)]


@pytest.mark.slow
@pytest.mark.parametrize("target", ["sse", "socket", "connect", "transcript"])
def test_each_seed_and_a_mutation_of_it_pass(fuzzing, target):
    for number, seed in enumerate(fuzzing.seeds.seeds(target)):
        fuzzing.targets.TARGETS[target](seed)
        fuzzing.targets.TARGETS[target](fuzzing.mutations.mutate(target, lambda data, _: data, seed, 1 << 16, number))


def test_sse_seeds_continue_an_answer_in_every_dialect(fuzzing):
    played = runs(fuzzing, "sse", "sse")
    continued = [run for run in played if any(each.command.mode == "continue" for each in effects(run, OpenUpstream))]
    assert {run.agent.dialect.name for run in continued} == {"chat", "responses", "messages", "gemini"}


def test_socket_seeds_reach_an_answer_after_each_kind_of_fault(fuzzing):
    played = [fuzzing.targets.FuzzedSocket("sse", seed).run() for seed in fuzzing.seeds.seeds("socket")]
    answered = [turn for run in played for turn in report(run.steps) if turn.text.endswith("world.")]
    assert {fault.fault_class for turn in answered for _, fault in turn.faults} >= {"connection", "rate_limit"}


def test_connect_seeds_go_through_tool_rounds_on_one_run(fuzzing):
    held = [run for run in runs(fuzzing, "connect", "cursor") if len(effects(run, OpenUpstream)) == 1]
    answered = [run for run in held if sum(bool(each.label) for each in effects(run, SendUpstream)) >= 2]
    assert any(report(run.steps)[-1].text == "Hello, world." for run in answered)


def test_transcript_seeds_replay_and_cover_every_kind_of_file(fuzzing):
    recordings = [open_bytes("seed", seed) for seed in fuzzing.seeds.seeds("transcript")]
    assert {each.kind for each in recordings} == {"reknit", "sse", "events", "body", "har", "vcr", "t3code"}
    assert any(each.policy for each in recordings)
    assert any("turn" in (each.state or {}) for each in recordings)
    for each in recordings:
        assert report(Player(each, fuzzing.targets.policy()).steps())
        assert not each.warnings
