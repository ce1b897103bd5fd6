"""Which edits a request gets: the policy's repairs, those that the thread remembers, and those on trial."""

from reknit.core.context import Context, Response
from reknit.core.decisions import decide
from reknit.core.notes import Edited
from reknit.core.plan import Mend, Plan, each_once
from reknit.policy.compiled import Rules
from reknit.policy.edits import Edit

ORPHAN_CALL = "orphan_call"


def plan_repairs(context: Context, response: Response) -> None:
    policy, out = context.policy, context.out
    by_defect = Rules("repairs", tuple(entry for entry in policy.repairs if entry.rule.do))
    for defect in context.caller.request.defects:
        if defect == ORPHAN_CALL:
            response.placeholder = decide(policy.placeholders, context.facts, lambda _: "placeholder", out)
        elif rule := decide(by_defect, context.facts | {"defect": defect}, lambda rule: str(rule.do), out, defect):
            response.repairs[defect] = str(rule.do)
    for entry in policy.repairs.matching(context.facts):
        mends: list[Mend] = []
        for edit in entry.rule.edits:
            mends += filter(None, [try_edit(context, edit, mends)])
        if mends:
            decide(Rules("repairs", (entry,)), context.facts, lambda _: "edit", out, described(mends))
            response.up_front += mends


def current_plan(context: Context) -> Plan:
    response, key = context.response, _key(context)
    assert response is not None
    remembered = (*context.state.mends.get(key, ()), *context.turn.mends.get(key, ()))
    return Plan(
        wording=context.settings.wording,
        target=context.target,
        repairs=response.repairs,
        placeholder=response.placeholder,
        mends=each_once((*response.up_front, *remembered, *response.on_trial)),
    )


def try_edit(context: Context, edit: Edit, after: list[Mend], complaint: str = "") -> Mend | None:
    """None if it changes nothing, once the plan's edits and those `after` which it comes are made."""
    editor, plan = context.caller.request.editor, current_plan(context)
    return editor.try_edit(plan.adding(*after), edit, complaint) if editor else None


def described(mends: list[Mend]) -> str:
    return ", ".join(f"{{{mend.edit}}}" for mend in mends)


def report_changes(context: Context, response: Response, plan: Plan) -> None:
    """What the coming attempt sends that the last one at this upstream did not."""
    last, response.last_plan = response.last_plan, plan
    if last is None or last.target != plan.target:
        last = Plan(wording=plan.wording, target=plan.target, repairs={})
    if last != plan and (editor := context.caller.request.editor) and (changes := editor.changes(last, plan)):
        context.out.append(Edited(context.state.attempts, changes, is_amendment=bool(response.on_trial)))


def remember(context: Context, response: Response) -> None:
    """The upstream has taken the request, so the edits on trial have helped."""
    key = _key(context)
    # What suits a model that stands in for one turn says nothing of the host's own.
    is_stand_in = any(mend.sets_model for mend in (*context.turn.mends.get(key, ()), *response.on_trial))
    for mend in response.on_trial:
        memory = context.turn.mends if mend.is_for_turn or is_stand_in else context.state.mends
        memory[key] = each_once((*memory.get(key, ()), mend))
    response.on_trial, response.refusal = [], None


def _key(context: Context) -> str:
    """What one provider demands, another may refuse."""
    return f"{context.target}:{context.caller.request.model}"
