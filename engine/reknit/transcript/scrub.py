"""A recording with only what is known to be safe, checked to give the same decisions. See docs/transcripts.md.

The inputs are masked and played through an engine, and what that engine does is recorded. So the new file's causes,
edits and other notes are worked out from masked text, and none is copied.
"""

from dataclasses import dataclass, replace
from itertools import zip_longest

from reknit.core.interface.notes import Decision
from reknit.core.state import state_as_json, state_from_json
from reknit.transcript.opening import open_bytes
from reknit.transcript.player import Player, Step, policy_of, transcript_of
from reknit.transcript.records import Asked, Record, Recording, RecordingError
from reknit.transcript.scrubbing.policy import masked_policy
from reknit.transcript.scrubbing.records import RecordMasker
from reknit.transcript.scrubbing.state import StateMasker
from reknit.transcript.scrubbing.words import Words
from reknit.wire.inputs import HostRequest

_NAME = "scrubbed.jsonl"  # the recording's own may say what it is about


@dataclass(frozen=True)
class Scrubbed:
    data: bytes
    recording: Recording  # that data, opened
    kept: dict[str, list[str]]  # the free text that it still holds, under a heading for each kind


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
    state = state_as_json(state_masker.rebuilt(state_from_json(recording.state or {})))

    header = recording.policy and {"digest": policy.digest}
    steps = list(Player(replace(recording, records=lambda: iter(records), state=state, policy=header), policy).steps())
    data = transcript_of(policy, steps, recording.started, state)

    written = open_bytes(_NAME, data)
    _check_same_decisions(recording.name, original_steps, list(Player(written, policy).steps()))
    return Scrubbed(data, written, {kind: list(texts) for kind, texts in words.kept.items() if texts})


def _first_request(records: list[Record]) -> HostRequest:
    return next(entry.request for _, entry in records if isinstance(entry, Asked))


def _check_same_decisions(name: str, original: list[Step], masked: list[Step]) -> None:
    for before, after in zip_longest(_rulings(original), _rulings(masked), fillvalue=(None, None)):
        if before != after:
            culprit = f"the rule `{rule}`" if (rule := before[0] or after[0]) else "a decision"
            raise RecordingError(
                f"{name} cannot be scrubbed: {culprit} depends on the text itself, "
                "so a scrubbed copy would not replay to the same decisions"
            )


def _rulings(steps: list[Step]) -> list[tuple[str | None, str, str]]:
    effects = (effect for step in steps for effect in step.effects)
    return [(each.rule, each.section, each.result) for each in effects if isinstance(each, Decision)]
