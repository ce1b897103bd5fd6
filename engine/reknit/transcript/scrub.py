"""A recording with only what is known to be safe, checked to give the same decisions. See docs/sharing.md."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import cycle

from reknit import jsonio
from reknit.core.notes import Decision, Fault
from reknit.core.state import state_as_json, state_from_json
from reknit.jsonio import Json, as_text
from reknit.policy.compiled import Policy
from reknit.policy.facts import ENDS, HEADER_PREFIX, RESPONSE_HEADER_PREFIX
from reknit.transcript.encode import Encoder
from reknit.transcript.player import Player, Step, policy_of
from reknit.transcript.records import Asked, Opened, Record, Recording, RecordingError
from reknit.transcript.scrubbing.header import StateMasker, masked_policy
from reknit.transcript.scrubbing.masking import Masker
from reknit.transcript.scrubbing.probes import needed_characters
from reknit.transcript.scrubbing.words import MATCHED, Words, strings_in
from reknit.transcript.secrets import Secrets
from reknit.wire.effects import OpenUpstream
from reknit.wire.inputs import Closed, Frame, Head, HostRequest

SCRUBBED_NAME = "scrubbed.jsonl"  # the recording's own may say what it is about
_SEED = re.compile(r"[0-9a-f]{1,32}")
_CONTENT_TYPES = ("text/event-stream", "application/json", "text/html", "application/connect+proto")


@dataclass(frozen=True)
class Scrubbed:
    data: bytes
    kept: dict[str, list[str]]  # the free text that it still holds, under a heading for each kind


def scrubbed(recording: Recording) -> bytes:
    return scrub(recording).data


def scrub(recording: Recording) -> Scrubbed:
    """Raises RecordingError if a rule depends on the text that was removed."""
    recorded = policy_of(recording)
    original, words = list(Player(recording, recorded).steps()), Words(recorded)
    policy = masked_policy(recorded, words)
    records = list(_masked_records(recording, policy, words, original))
    firsts = [request for each in (recording.records(), iter(records)) for request in _first_request(each)]
    state = state_as_json(StateMasker(policy, words, firsts).state(state_from_json(recording.state or {})))
    header: Json | None = recording.policy and {"digest": policy.digest}
    masked = replace(recording, records=lambda: iter(records), state=state, policy=header)
    steps = list(Player(masked, policy).steps())
    before, after = _decisions(original), _decisions(steps)
    if before != after:
        pairs = zip([*before, None], [*after, None], strict=False)
        rule = next((was or now or ("", "", ""))[1] for was, now in pairs if was != now)
        raise RecordingError(f"{recording.name} cannot be scrubbed: the rule `{rule}` depends on the text itself")
    encoder = Encoder(recording.started, Secrets())
    data = encoder.header(policy, state) + b"".join(encoder.step(step.at, step.given, step.effects) for step in steps)
    return Scrubbed(data, {kind: list(texts) for kind, texts in words.kept.items() if texts})


def _decisions(steps: list[Step]) -> list[tuple[str, str | None, str]]:
    effects = (effect for step in steps for effect in step.effects)
    return [(each.section, each.rule, each.result) for each in effects if isinstance(each, Decision)]


def _masked_records(recording: Recording, policy: Policy, words: Words, original: list[Step]) -> Iterator[Record]:
    """Only inputs reach the new file. Its notes, causes and edits are worked out afresh from them."""
    effects = [effect for step in original for effect in step.effects]
    edits = {str(mend.edit): mend.edit for e in effects if isinstance(e, OpenUpstream) for mend in e.command.plan.mends}
    paths = [path for edit in edits.values() for path in (edit.remove or "", *(edit.set or edit.fill or ()))]
    masker, failing, read = Masker(policy, words, paths), set[int](), policy.response_headers_read()
    not_joined = {fault.attempt for fault in effects if isinstance(fault, Fault) and fault.end == "restarted"}
    letters, spared = cycle("yzwv"), dict(_matched_output(original, words))
    for time, entry in recording.records():
        if isinstance(entry, Asked) or (isinstance(entry, Opened) and entry.mode != "resume"):
            masker.start_message()
        if isinstance(entry, Opened):
            masker.spared = spared.get(entry.attempt, {})
            if entry.attempt not in not_joined:  # more of the same filler would read as a repeat of the delivered text
                masker.letter = next(letters) if entry.mode == "continue" else "x"
        elif isinstance(entry, Asked):
            entry = replace(entry, request=_masked_request(entry.request, policy, words, masker))
        elif isinstance(entry, Head):
            failing |= {entry.attempt} if entry.status >= 300 else set()
            headers = {
                name: _response_header(name, text, words) for name, text in entry.headers.items() if name in read
            }
            entry = Head(entry.attempt, entry.status, headers)
        elif isinstance(entry, Frame):
            kind = entry.kind if entry.kind in ("body", "connect", "sdk") else "sse"
            entry = Frame(
                entry.attempt, kind, masker.frame(replace(entry, kind=kind), failing=entry.attempt in failing)
            )
        elif isinstance(entry, Closed):
            how = entry.how if entry.how in ENDS else words.tag(entry.how)
            entry = Closed(entry.attempt, how, words.sentence(entry.detail), entry.unsent, entry.stale)
        yield time, entry


def _matched_output(original: list[Step], words: Words) -> Iterator[tuple[int, dict[int, str]]]:
    """For each attempt that was a fault because of its text, the characters that made it one."""
    for step in original:
        decided = (each for each in step.effects if isinstance(each, Decision))
        text = next((as_text(each.facts.get("output.text")) for each in decided if "output.text" in each.facts), "")
        for fault in (each for each in step.effects if isinstance(each, Fault) and each.end in ("finished", "watched")):
            if needed := needed_characters(text, words.probes("output.text")):
                words.keep(MATCHED, "".join(needed.values()))
                yield fault.attempt, needed


def _masked_request(request: HostRequest, policy: Policy, words: Words, masker: Masker) -> HostRequest:
    """It is built anew, so that a field which requests gain later is left out."""
    classes = set(strings_in(policy.resolved)) if request.health else set()
    return HostRequest(
        dialect=request.dialect,
        body=masker.request(request.body),
        seed=request.seed if _SEED.fullmatch(request.seed) else words.id(request.seed),
        headers=_headers_read_by(policy, request.headers, words),
        upstream=request.upstream,
        upstream_name=words.upstream(request.upstream_name),
        overlapping=request.overlapping,
        models=tuple(model and words.name(model, "model") for model in request.models),
        fallback_names=tuple(map(words.upstream, request.fallback_names)),
        health=tuple(each if each.fault in classes else replace(each, fault="") for each in request.health),
    )


def _headers_read_by(policy: Policy, headers: Mapping[str, str], words: Words) -> dict[str, str]:
    identity = policy.document.identity
    ids = set(map(str.lower, (*identity.thread, *identity.subagent, *identity.turn)))
    read = {*ids, *policy.members_read(HEADER_PREFIX), *map(str.lower, identity.retry_count)}

    def masked(name: str, value: str) -> str:
        return words.id(value) if name in ids else words.setting(value, HEADER_PREFIX + name)

    kept = {name: masked(name, value) for name, value in headers.items() if name in read}
    for name, value in headers.items():
        members = ((key.lower(), each) for key, each in (jsonio.object_in(value) or {}).items())
        fields = {
            key: masked(f"{name}.{key}", str(each))
            for key, each in members
            if f"{name}.{key}" in read and isinstance(each, str | int)
        }
        if fields and name not in kept:
            kept[name] = jsonio.dumps(fields).decode()
    return kept


def _response_header(name: str, value: str, words: Words) -> str:
    kind = value.partition(";")[0]
    return kind if kind in _CONTENT_TYPES else words.setting(value, RESPONSE_HEADER_PREFIX + name)


def _first_request(records: Iterator[Record]) -> list[HostRequest]:
    return next(([entry.request] for _, entry in records if isinstance(entry, Asked)), [])
