"""Plays a finding's moves again, and writes them as an ordinary transcript."""

from pathlib import Path

from reknit.lab.verify.search import Trace
from reknit.lab.verify.world import World
from reknit.policy.compiled import Policy
from reknit.transcript.opening import open_recording
from reknit.transcript.player import Player, transcript_of


def write_witness(policy: Policy, trace: Trace, file: Path) -> int:
    """Returns the step to look at: the last one in which something happens."""
    world = World(policy, trace.matchup, record=True)
    for move in trace.path:
        world.play(move)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(transcript_of(policy, world.steps or []))
    # A replay numbers its own steps.
    steps = Player(open_recording(file), policy).steps()
    return max((number for number, step in enumerate(steps) if step.effects and step.at <= world.engine.now), default=0)
