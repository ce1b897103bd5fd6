"""Which edits a request gets: the policy's repairs, those that the thread remembers, and those on trial."""

from dataclasses import replace

from reknit.core.context import Cause, Context, Response
from reknit.core.digests import fresh_uuid, gist
from reknit.core.interface.notes import Edited
from reknit.core.interface.plan import Evidence, Mend, Plan, Trial, each_once
from reknit.core.judging.decisions import decide
from reknit.core.sending.telling import mended_by
from reknit.policy.compiled import Rules
from reknit.policy.edits import ORPHAN_CALL, REPAIRS_FOR, Edit, Loss
from reknit.policy.rules import RecoverRule, RepairRule


def plan_repairs(context: Context, response: Response) -> None:
    policy, out = context.policy, context.out
    if context.facts["request.kind"] == "new":
        _forget_other_conversations(context)
    if context.caller.request.signed:
        return
    by_defect = Rules("repairs", tuple(entry for entry in policy.repairs if entry.rule.do))
    for defect in context.caller.request.defects:
        if defect == ORPHAN_CALL:
            if given := decide(policy.placeholders, context.facts, lambda _: "placeholder", out):
                response.up_front.append(Mend(Edit(answer=given.text, is_error=given.is_error), rule=given.id))
        elif rule := decide(by_defect, context.facts | {"defect": defect}, lambda rule: str(rule.do), out, defect):
            response.up_front += (
                [Mend(Edit.model_validate({rule.do: defect}), rule=rule.id)] if rule.do in REPAIRS_FOR[defect] else []
            )
    for entry in policy.repairs.matching(context.facts):
        made = try_edits(context, entry.rule, Evidence(), "anything") if entry.rule.edits else {}
        if mends := [mend for each in made.values() for mend in each]:
            decide(Rules("repairs", (entry,)), context.facts, lambda _: "edit", out, described(mends))
            response.up_front += mends


def current_plan(context: Context) -> Plan:
    response, key = context.response, _key(context)
    assert response is not None
    if context.caller.request.signed:
        return Plan(wording=context.settings.wording, target=context.target)
    for_thread = () if _has_stand_in(context, response) else context.state.mends.get(key, ())
    return Plan(
        wording=context.settings.wording,
        target=context.target,
        mends=each_once((*response.up_front, *for_thread, *context.turn.mends.get(key, ()), *response.on_trial)),
    )


def try_edits(
    context: Context, rule: RecoverRule | RepairRule, evidence: Evidence, may_lose: Loss
) -> dict[str, list[Mend]]:
    """What each comes to, once the plan's edits and those before it are made."""
    caller, plan, made = context.caller, current_plan(context), dict[str, list[Mend]]()
    thread = fresh_uuid(caller.named_thread or caller.opening)
    trial = Trial(mending=context.settings.mending, thread=thread, evidence=evidence, may_lose=may_lose)
    for edit in rule.edits:
        mends = caller.request.editor.try_edit(plan, edit, trial) if caller.request.editor else []
        mends = [replace(mend, rule=rule.id) for mend in mends]
        plan, made[f"{{{edit}}}"] = plan.adding(*mends), mends
    return made


def was_refused(context: Context, response: Response, mends: list[Mend]) -> bool:
    """Whether these lead back to a request that has been refused, as when one mend undoes another."""
    editor, plan = context.caller.request.editor, current_plan(context)
    assert editor is not None
    response.refused.add(editor.fingerprint(plan))
    return editor.fingerprint(plan.adding(*mends)) in response.refused


def described(mends: list[Mend]) -> str:
    """Without their values, which may come from the request, since this goes in the log."""
    edits = (mend.edit for mend in mends)
    return ", ".join(f"{{{edit.verb}: {edit.subject or ' '.join(edit.paths) or ORPHAN_CALL}}}" for edit in edits)


def report_changes(context: Context, response: Response, plan: Plan) -> None:
    """What the coming attempt sends that the last one at this upstream did not."""
    last, response.last_plan = response.last_plan, plan
    if last is None or last.target != plan.target:
        last, response.mended = Plan(wording=plan.wording, target=plan.target), ()
    if last != plan and (editor := context.caller.request.editor) and (changes := editor.changes(last, plan)):
        response.mended = mended_by(editor, plan, known=None if last.mends else changes)
        context.out.append(Edited(context.state.attempts, changes, bool(response.on_trial), response.mended))


def put_on_trial(response: Response, rule: RecoverRule, mends: list[Mend], cause: Cause) -> None:
    """A guess after which the same error came back has not shown that it is needed.

    The parts that it took out are put back, and any other change lasts only for the turn. If a rule then makes the
    same guess again, it was needed after all.
    """
    complaint = gist(cause.failure.status, str(cause.facts.get("error.text", "")))
    if not any(mend.key in response.guesses for mend in mends):
        doubted = {key for key, answered in response.guesses.items() if answered == complaint}
        kept = (mend for mend in response.on_trial if mend.key not in doubted or mend.parts is None)
        response.on_trial = [replace(mend, is_for_turn=True) if mend.key in doubted else mend for mend in kept]
    if not any(edit.target for edit in rule.edits):
        response.guesses |= {mend.key: complaint for mend in mends}
    response.on_trial += [replace(mend, is_for_turn=rule.lasts == "turn") for mend in mends]
    response.refusal = response.refusal or cause


def put_back_parts(response: Response) -> None:
    """If a server was failing, an answer after a wait would not show that the parts were the cause."""
    if response.refusal and (response.refusal.status or 0) >= 500:
        response.on_trial = [mend for mend in response.on_trial if mend.parts is None]


def end_trial(response: Response) -> None:
    response.on_trial, response.refusal, response.guesses, response.refused = [], None, {}, set()


def remember(context: Context, response: Response) -> None:
    """The upstream has taken the request, so the edits on trial have helped."""
    if response.on_trial:
        key, is_stand_in, refused = _key(context), _has_stand_in(context, response), _refused_history(context)
        for mend in response.on_trial:
            memory = context.turn.mends if mend.is_for_turn or is_stand_in else context.state.mends
            memory[key] = each_once((*memory.get(key, ()), replace(mend, refused=refused)))
    end_trial(response)


def _has_stand_in(context: Context, response: Response) -> bool:
    """What suits a model that stands in for one turn says nothing of the host's own, nor the other way round."""
    return any(mend.sets_model for mend in (*context.turn.mends.get(_key(context), ()), *response.on_trial))


def _refused_history(context: Context) -> tuple[int, str] | None:
    caller, length = context.caller, len(context.caller.request.history)
    return (length, caller.prefix(length)) if _is_known_by_its_opening(context) else None


def _forget_other_conversations(context: Context) -> None:
    """The requests of a batch share their opening, and so their thread. One keeps a mend only if it goes on from it."""
    memory, caller = context.state.mends, context.caller
    for target in range(caller.request.fallbacks + 1):
        mends = memory.get(key := _key(context, target))
        refused = mends[-1].refused if mends and _is_known_by_its_opening(context) else None
        if refused and caller.prefix(refused[0]) != refused[1]:
            del memory[key]


def _is_known_by_its_opening(context: Context) -> bool:
    editor = context.caller.request.editor
    return not context.caller.named_thread and editor is not None and editor.has_whole_history


def _key(context: Context, target: int | None = None) -> str:
    """What one provider demands, another may refuse."""
    return f"{context.target if target is None else target}:{context.caller.request.model}"
