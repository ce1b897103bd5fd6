"""A request arrives: place it in a turn, then start an attempt or go on with a held one."""

from dataclasses import replace

from reknit.core import endings
from reknit.core.answer import tools
from reknit.core.answer.gate import Gate
from reknit.core.answer.splice import Splice
from reknit.core.context import Attempt, Context, Response
from reknit.core.interface.commands import Open
from reknit.core.interface.events import Ended, Health
from reknit.core.interface.notes import Began
from reknit.core.judging.decisions import Output, decide
from reknit.core.judging.identity import Caller
from reknit.core.judging.output_so_far import OutputSoFar
from reknit.core.recovery import end_attempt
from reknit.core.sending import conversation, mending, route
from reknit.core.sending.held_run import is_left_behind
from reknit.core.state import Run, ThreadState, Tools, Turn
from reknit.policy.compiled import Policy, Rules
from reknit.policy.settings import Settings


def admit(policy: Policy, state: ThreadState, previous: Context | None, caller: Caller, now: int) -> Context:
    held, out = previous.attempt if previous else None, list[Output]()
    is_stale = previous is not None and held is not None and is_left_behind(previous, caller)
    relation = "new" if is_stale else caller.relation(state.turn, now, run_is_held=held is not None)
    caller.facts["request.kind"] = relation
    gate = previous.gate if previous and held else Gate()
    decisions: list[Output] = []
    settings = _settings(policy, caller, decisions)
    known, upstreams = dict(enumerate(caller.request.health)), caller.request.fallbacks + 1
    health = [known.get(target, Health()) for target in range(upstreams)]
    context = Context(policy, state, state.turn or Turn(0), caller, settings, gate, None, held, now, out, health)
    if relation == "new":
        _supersede(context)
        state.turn = context.turn = Turn(context.turn.number + 1, caller.turn_key)
    turn, request = context.turn, caller.request
    if relation != "retry" or turn.step_began is None:
        turn.step_began, turn.retry_tokens, turn.attempts_here, turn.complaints = now, 0, 0, 0
    turn.refusals = caller.facts["request.refusals"] = turn.refusals + turn.was_refused if relation == "retry" else 0
    if relation in ("step", "follow_up"):
        turn.step += 1
        if settings.budgets.scope == "step":
            turn.spent = {}
    out.append(
        Began(
            turn=turn.number,
            step=turn.step,
            kind=relation,
            host=caller.host,
            model=request.model,
            isolated=caller.isolated,
        )
    )
    changed_model, turn.model = turn.model != request.model, request.model
    turn.anchor, turn.exact, turn.sampling = caller.anchor, caller.exact, caller.sampling
    out += [*caller.decisions, *decisions]
    context.response = Response(now)
    if relation == "retry" and turn.outcome == "final" and turn.verdict:
        endings.repeat_verdict(context, turn.verdict)
        return context
    turn.outcome, turn.outcome_at = None, now
    mending.plan_repairs(context, context.response)
    if relation == "step" and caller.has_compacted(turn):
        _leave_compacted_round(context)
    elif relation in ("step", "follow_up") and turn.run:
        if changed_model:
            endings.close_attempt(context)
        _return_to_run(context, turn.run, interrupting=relation == "follow_up")
        return context
    elif relation == "step":
        _close_round(context, "interrupted")
    if turn.checkpoint is None:
        route.choose_start(context)
    context.response.next_mode = conversation.mode_for_retry(context) if relation == "retry" else "send"
    if context.response.next_mode == "rebuild":
        conversation.mint(context)
    turn.not_before = int(min(turn.not_before, context.signature_deadline))
    if turn.not_before <= now:
        start_attempt(context)
    return context


def start_attempt(context: Context) -> None:
    response, state, turn, gate, now = context.response, context.state, context.turn, context.gate, context.now
    assert response is not None and response.next_mode is not None
    mode, response.next_mode = response.next_mode, None
    request = context.caller.request
    state.attempts += 1
    turn.attempts += 1
    turn.attempts_here += 1
    turn.barriers, turn.run = [], None
    if mode != "resume":
        turn.checkpoint = None
    gate.restart(from_checkpoint=mode == "resume")
    gate.hold, gate.flowing = _hold(context), request.stream and not context.settings.hold.opening
    context.attempt = Attempt(state.attempts, mode, now, now, now, now)
    mending.report_changes(context, response, plan := mending.current_plan(context))
    command = Open(attempt=state.attempts, mode=mode, settings=context.settings, target=plan.target, mends=plan.mends)
    command.mended = response.mended
    if mode in ("continue", "redo") or response.note:
        _speak_to_model(context, response, context.attempt, command)
    if context.upstream.keeps_conversation:
        if not state.conversation or state.conversation_target != turn.target:
            conversation.mint(context)
        command.conversation = state.conversation
        command.checkpoint, command.message_from = conversation.starting_point(context, mode)
        if mode == "resume":
            command.repeats = conversation.possible_repeats(context)
    context.out.append(command)


def _speak_to_model(context: Context, response: Response, attempt: Attempt, command: Open) -> None:
    settings, said = context.settings, "".join(context.gate.text)
    if attempt.mode == "continue":
        command.delivered, command.prompt = said, response.prompt or settings.continuation.prompt
        command.method, command.tokens_left = context.continuation_method, context.tokens_left
        attempt.splice, attempt.adds = Splice(said, command.method, settings.continuation), ("text", "call")
    else:
        command.delivered = said if said.strip() else settings.wording.withheld_answer
        command.prompt = response.note or settings.continuation.prompt
        if context.gate.delivered:
            attempt.adds = ("call",) if said.strip() else ("text", "call")
    command.is_joined = bool(attempt.adds)


def _hold(context: Context) -> str:
    return context.settings.hold.output if context.caller.request.stream else "all"


def _settings(policy: Policy, caller: Caller, out: list[Output]) -> Settings:
    matching = list(policy.overrides.matching(caller.facts))
    for entry in matching:
        decide(Rules("overrides", (entry,)), caller.facts, lambda _: "override", out, ", ".join(entry.rule.set))
    return policy.settings_with([entry.rule for entry in matching])


def _supersede(context: Context) -> None:
    """The user has moved on, so close what the last turn left open."""
    endings.close_attempt(context)
    context.gate = Gate()
    if context.turn.outcome in ("called_tools", "abandoned"):
        tools.take_results(context)
        endings.settle(context, "superseded", context.facts)


def _leave_compacted_round(context: Context) -> None:
    """The results went into a summary, so a Run that waits for them can only be replaced."""
    endings.close_attempt(context)
    context.gate = Gate()
    _close_round(context, "completed")
    if context.upstream.keeps_conversation:
        conversation.mint(context)


def _close_round(context: Context, status: str) -> None:
    """With no Run waiting, a call that came back without a result never will have one."""
    tools.take_results(context)
    tools.report_with_turn(context, context.turn.tools, status)
    context.turn.tools = Tools()


def _return_to_run(context: Context, run: Run, *, interrupting: bool) -> None:
    now, attempt = context.now, context.attempt
    tools.take_results(context, interrupting=interrupting)
    if attempt is None:
        lost = Attempt(run.attempt, run.mode, now, now, now, now, status=200, released=run.released)
        context.gate = Gate()
        end_attempt(context, lost, Ended(run.end or "lost", run.failure and replace(run.failure)))
        return
    attempt.last_byte = attempt.last_progress = attempt.last_call_at = now
    attempt.produced = attempt.answered = False
    attempt.batch_size, attempt.written = None, OutputSoFar()
    endings.deliver(context, context.gate.reopen(_hold(context)))
