"""A recording without its prompts, output and tool data, checked to give the same decisions."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import cycle

from reknit import jsonio
from reknit.core.identity import Caller
from reknit.core.notes import Decision, Fault
from reknit.core.plan import Mend, Plan
from reknit.core.state import state_as_json, state_from_json
from reknit.jsonio import Json
from reknit.policy.compiled import Policy
from reknit.policy.facts import HEADER_PREFIX
from reknit.transcript.encode import Encoder
from reknit.transcript.masking import Masker, masked_checkpoint
from reknit.transcript.player import Player, Step, policy_of
from reknit.transcript.records import Asked, Opened, Record, Recording, RecordingError
from reknit.transcript.secrets import Secrets
from reknit.wire.dialects import parse
from reknit.wire.inputs import Frame, Head, HostRequest


def scrubbed(recording: Recording) -> bytes:
    """The text of a transcript. Raises RecordingError if a rule depends on the text that was removed."""
    policy = policy_of(recording)
    original = list(Player(recording, policy).steps())
    records = list(_masked_records(recording, policy, original))
    state = _masked_state(recording, records, policy)
    steps = list(Player(replace(recording, records=lambda: iter(records), state=state), policy).steps())
    before, after = _decisions(original), _decisions(steps)
    if before != after:
        pairs = zip([*before, None], [*after, None], strict=False)
        rule = next((was or now or ("", "", ""))[1] for was, now in pairs if was != now)
        raise RecordingError(f"{recording.name} cannot be scrubbed: the rule `{rule}` depends on the text itself")
    encoder = Encoder(recording.started, Secrets())
    return encoder.header(policy, state) + b"".join(encoder.step(step.at, step.given, step.effects) for step in steps)


def _decisions(steps: list[Step]) -> list[tuple[str, str | None, str]]:
    effects = (effect for step in steps for effect in step.effects)
    return [(each.section, each.rule, each.result) for each in effects if isinstance(each, Decision)]


def _masked_records(recording: Recording, policy: Policy, original: list[Step]) -> Iterator[Record]:
    masker, failing, read = Masker(policy), set[int](), policy.response_headers_read()
    faults = (effect for step in original for effect in step.effects if isinstance(effect, Fault))
    not_joined, letters = {fault.attempt for fault in faults if fault.end == "restarted"}, cycle("yzwv")
    for time, entry in recording.records():
        if isinstance(entry, Asked) or (isinstance(entry, Opened) and entry.mode != "resume"):
            masker.start_message()
        if isinstance(entry, Opened) and entry.attempt not in not_joined:
            # More of the same filler would read as a repeat of the delivered text.
            masker.letter = next(letters) if entry.mode == "continue" else "x"
        elif isinstance(entry, Asked):
            headers = _headers_read_by(policy, entry.request.headers)
            body = masker.request(entry.request.body)
            entry = replace(entry, request=replace(entry.request, body=body, headers=headers, project=""))
        elif isinstance(entry, Head):
            failing |= {entry.attempt} if entry.status >= 300 else set()
            entry = replace(entry, headers={name: value for name, value in entry.headers.items() if name in read})
        elif isinstance(entry, Frame):
            entry = replace(
                entry, data=masker.frame(entry.attempt, entry.kind, entry.data, failing=entry.attempt in failing)
            )
        yield time, entry


def _headers_read_by(policy: Policy, headers: Mapping[str, str]) -> dict[str, str]:
    identity = policy.document.identity
    read = {*policy.members_read(HEADER_PREFIX), *map(str.lower, (*identity.turn, *identity.retry_count))}
    kept = {name: "named" for name in map(str.lower, identity.thread) if headers.get(name)}  # only that it is matters
    kept |= {name: value for name, value in headers.items() if name in read}
    for name, value in headers.items():
        fields = {key: each for key, each in (jsonio.object_in(value) or {}).items() if f"{name}.{key.lower()}" in read}
        if fields and name not in kept:
            kept[name] = jsonio.dumps(fields).decode()
    return kept


def _masked_state(recording: Recording, records: list[Record], policy: Policy) -> Json:
    """The state knows the last request by its digests, so those of a repeat must be worked out again."""
    state = state_from_json(recording.state or {})
    turn = state.turn
    for checkpoint in filter(None, [state.checkpoint, turn.checkpoint if turn else None]):
        checkpoint.data = masked_checkpoint(bytes.fromhex(checkpoint.data)).hex()
    firsts = [_first_request(iter(each)) for each in (recording.records(), records)]
    if turn and firsts[0] and firsts[1]:
        before, after = (Caller(policy, parse(request).request) for request in (firsts[0], firsts[1]))
        turn.anchor = after.anchor if turn.anchor == before.anchor else ""
        turn.exact = after.exact if turn.exact == before.exact else ""
        turn.sampling = after.sampling if turn.sampling == before.sampling else turn.sampling
    if turn and turn.verdict and "output.text" in turn.verdict.facts:
        turn.verdict.facts["output.text"] = "x"
    for memory in (state.mends, turn.mends if turn else {}):
        for key, mends in memory.items():
            memory[key] = tuple(_masked_mend(mend, firsts, policy) for mend in mends)
    for tool in turn.tools if turn else ():
        tool.arguments = ""
    return state_as_json(state)


def _masked_mend(mend: Mend, firsts: list[HostRequest | None], policy: Policy) -> Mend:
    """It knows its parts by their digests. Those of the same parts in the masked request take their place."""
    if mend.parts is None:
        return mend
    plan = Plan(wording=policy.document.wording, target=0, repairs={})
    made = (request and parse(request).editor.try_edit(plan, mend.edit, "") for request in firsts)
    before, after = ((each and each.parts) or () for each in made)
    return replace(mend, parts=tuple(new for old, new in zip(before, after, strict=False) if old in mend.parts))


def _first_request(records: Iterator[Record]) -> HostRequest | None:
    return next((entry.request for _, entry in records if isinstance(entry, Asked)), None)
