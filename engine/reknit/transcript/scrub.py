"""A recording with only what is known to be safe, checked to give the same decisions. See docs/transcripts.md.

The inputs are masked and played through an engine, and what that engine does is recorded. So the new file's causes,
edits and other notes are worked out from masked text, and none is copied.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import NamedTuple

from reknit.basics.jsonio import Json
from reknit.core.interface.notes import Began, Decision
from reknit.core.state import state_as_json, state_from_json
from reknit.policy.compiled import Policy
from reknit.transcript.encode import Encoder
from reknit.transcript.opening import open_bytes
from reknit.transcript.player import Player, Step, policy_of
from reknit.transcript.records import Asked, Record, Recording, RecordingError
from reknit.transcript.scrubbing.policy import masked_policy
from reknit.transcript.scrubbing.records import RecordMasker
from reknit.transcript.scrubbing.state import StateMasker
from reknit.transcript.scrubbing.words import Words
from reknit.transcript.secrets import Secrets
from reknit.wire.effects import OpenUpstream
from reknit.wire.inputs import HostRequest

_NAME = "scrubbed.jsonl"  # the recording's own may say what it is about


@dataclass(frozen=True)
class Scrubbed:
    data: bytes
    recording: Recording  # that data, opened
    kept: dict[str, list[str]]  # the free text that it still holds, under a heading for each kind


class _Ruling(NamedTuple):
    section: str
    rule: str | None
    result: str


def scrubbed(recording: Recording) -> bytes:
    return scrub(recording).data


def scrub(recording: Recording) -> Scrubbed:
    """Raises RecordingError if a rule depends on the text that was removed."""
    originals = list(recording.records())  # read once, since a proxy may be adding to the file
    if not any(isinstance(entry, Asked) for _, entry in originals):
        raise RecordingError(f"{recording.name} holds no request, so there is nothing to scrub")
    recorded_policy = policy_of(recording)
    original_steps = list(Player(replace(recording, records=lambda: iter(originals)), recorded_policy).steps())

    words = Words(recorded_policy)
    policy = masked_policy(recorded_policy, words)
    masker = RecordMasker(policy, words, original_steps)
    records = [(time, masker.entry(entry)) for time, entry in originals]
    state_masker = StateMasker(policy, words, _first_request(originals), _first_request(records))
    state = state_as_json(state_masker.state(state_from_json(recording.state or {})))

    header = recording.policy and {"digest": policy.digest}
    steps = list(Player(replace(recording, records=lambda: iter(records), state=state, policy=header), policy).steps())
    data = b"".join(_lines(Encoder(recording.started, Secrets()), policy, state, steps))

    written = open_bytes(_NAME, data)
    _check_same_decisions(recording.name, original_steps, list(Player(written, policy).steps()))
    return Scrubbed(data, written, {kind: list(texts) for kind, texts in words.kept.items() if texts})


def _lines(encoder: Encoder, policy: Policy, state: Json, steps: list[Step]) -> Iterator[bytes]:
    """Where the original runs out, as a capture of a broken stream does, so must the copy."""
    yield encoder.header(policy, state)
    turn = 0
    for step, following in zip_longest(steps, steps[1:]):
        effects = step.effects
        turn = next((effect.turn for effect in effects if isinstance(effect, Began)), turn)
        if following and following.unknown:
            effects = [effect for effect in effects if not isinstance(effect, OpenUpstream)]  # it was never made
        yield encoder.step(step.at, step.given, effects)
        if step.unknown:
            yield encoder.note(step.at, "status", {"turn": turn, "status": "unknown", "outcome": "unknown"})


def _first_request(records: list[Record]) -> HostRequest:
    return next(entry.request for _, entry in records if isinstance(entry, Asked))


def _check_same_decisions(name: str, original: list[Step], masked: list[Step]) -> None:
    for before, after in zip_longest(_rulings(original), _rulings(masked)):
        if before != after:
            rule = (before and before.rule) or (after and after.rule)
            culprit = f"the rule `{rule}`" if rule else "a decision"
            raise RecordingError(
                f"{name} cannot be scrubbed: {culprit} depends on the text itself, "
                "so a scrubbed copy would not replay to the same decisions"
            )


def _rulings(steps: list[Step]) -> list[_Ruling]:
    effects = (effect for step in steps for effect in step.effects)
    return [_Ruling(each.section, each.rule, each.result) for each in effects if isinstance(each, Decision)]
