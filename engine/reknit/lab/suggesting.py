"""The edits for a drafted rule. They come from the engine, which is asked what it makes of the recorded refusal."""

import re
from dataclasses import dataclass
from itertools import product

from reknit.basics.jsonio import Json
from reknit.core.interface.plan import Mend
from reknit.lab.baseline import DRAFT_FILE, Baseline
from reknit.policy.compiled import Policy
from reknit.policy.edits import LOSSES, Loss
from reknit.policy.load import policy_from_text
from reknit.transcript.player import Player, policy_of
from reknit.transcript.records import Recording
from reknit.transcript.report import Reporter, Setback, TurnReport

_GENERAL = ({"mend": "as_stated"}, {"mend": "missing"}, {"rename": "named"}, {"as_text": "named"}, {"drop": "named"})
_THREAD_ID = re.compile(r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}")


@dataclass(frozen=True)
class Suggestion:
    arguments: Json  # of the rule
    loses: Loss


def suggested_by(
    recording: Recording, baseline: Baseline, turn: TurnReport, attempt: int, when: Json
) -> Suggestion | None:
    """What the policy would do for an agent, or else the general edit that loses least."""
    identity, own = baseline.fields.get("identity", {}), baseline.fields.get("recover", [])
    as_agent = {"identity": identity | {"hosts": [{"id": "any-host", "host": "agent"}, *identity.get("hosts", [])]}}
    general = [
        {"id": f"general-{number}", "when": when, "do": "amend", "edits": [edit], "may_lose": loss}
        for number, (loss, edit) in enumerate(product(LOSSES, _GENERAL))
    ]
    for changes in (as_agent, *[{"recover": general + own}] * (when["class"] == "refused")):
        policy = policy_from_text(baseline.text(changes), DRAFT_FILE)
        setback = setbacks_under(policy, recording, turn).get(attempt)
        refused, decision, amended = (setback.sent, setback.decision, setback.sent_next) if setback else (None,) * 3
        if refused and amended and decision and decision.result == "amend":
            mends = [mend for mend in amended.mends if mend.rule == decision.rule and mend not in refused.mends]
            written = next(rule for rule in policy.resolved["recover"] if rule["id"] == decision.rule)
            as_written = {key: written[key] for key in ("edits", "may_lose", "lasts") if key in written}
            return _suggestion(mends, baseline, None if all(map(_always_holds, mends)) else as_written)
    return None


def that_worked(recording: Recording, baseline: Baseline, turn: TurnReport, attempt: int) -> Suggestion | None:
    """The edits with which the request that failed at that attempt was taken in the end."""
    setbacks = [each for each in turn.setbacks if each.fault.attempt >= attempt]
    last = next((each for each in setbacks if each.is_made_up_for), None)
    if last is None or not (decision := setbacks[0].decision) or decision.result != "amend":
        return None
    taken, amenders = last.sent_next, policy_of(recording).document.recover
    if taken is None or taken.target:  # a repair is for the route's first upstream
        return None
    mends = [mend for mend in taken.mends if _always_holds(mend) and any(mend.rule == each.id for each in amenders)]
    return _suggestion(mends, baseline)


def setbacks_under(policy: Policy, recording: Recording, turn: TurnReport) -> dict[int, Setback]:
    """Those of that turn under another policy, by attempt. Later turns are not read."""
    reporter = Reporter()
    for step in Player(recording, policy).steps():
        reporter.add(step)
        if reporter.turns and reporter.turns[-1].number > turn.number:
            break
    replayed = (each for each in reporter.turns if each.number == turn.number)
    return {setback.fault.attempt: setback for each in replayed for setback in each.setbacks}


def _always_holds(mend: Mend) -> bool:
    return mend.parts is None and not mend.is_for_turn and not mend.sets_model


def _suggestion(mends: list[Mend], baseline: Baseline, arguments: Json | None = None) -> Suggestion | None:
    if not mends:
        return None
    loses = max((mend.loses for mend in mends), key=LOSSES.index)
    return Suggestion(arguments or {"edits": [_written(mend, baseline) for mend in mends]}, loses)


def _written(mend: Mend, baseline: Baseline) -> Json:
    """This thread's id must not become that of every thread."""
    values = mend.edit.set or mend.edit.fill or {}
    ids = [value for value in values.values() if isinstance(value, str) and _THREAD_ID.fullmatch(value)]
    if ids and len(ids) == len(values) and ids[0] not in baseline.text():
        return {"take": dict.fromkeys(values, "thread")}
    return mend.edit.model_dump(by_alias=True, exclude_defaults=True)
