"""What each action is. The core's vetoes, `forbids`, the schema, the reference and the verifier follow from this."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from reknit.policy.match import Condition, compile_condition


@dataclass(frozen=True)
class Veto:
    """A refusal that no policy can lift. It is a condition like any rule's, so the verifier can reason about it."""

    reason: str
    when: Mapping[str, Any]

    @cached_property
    def condition(self) -> Condition:
        return compile_condition(self.when)


_TIMING = ("wait", "backoff")
_STOPPING = Veto("Reknit is shutting down", {"proxy.stopping": True})
_GIVEN_UP = Veto("the user gave up", {"end": "given_up"})
_SIGNED = Veto("the request is signed, so it can only be sent as it came", {"request.signed": True})
_NO_RUN = Veto("this upstream keeps no conversation", {"upstream.keeps_conversation": False})
_SEEN = Veto("the host has seen output, and a fresh answer is never appended to it", {"output.delivered": True})
_NO_RESULT = Veto("a released call has no result, so it could run twice", {"tools.unanswered": {"at_least": 1}})
_RELEASED = Veto("this attempt released calls, which could run twice", {"tools.released": {"at_least": 1}})
_LAST_UPSTREAM = Veto("the route has no further upstream", {"route.fallbacks": 0})
_FIRST_UPSTREAM = Veto("the route has no earlier upstream to go back to", {"route.back": {"exists": False}})
_NO_CHECKPOINT = Veto("there is no eligible checkpoint", {"checkpoint.eligible": False})
_PAST_CHECKPOINT = Veto(
    "the host has seen output that came after the checkpoint", {"output.delivered": True, "checkpoint.behind": True}
)
_HAS_RUN = Veto("this upstream resumes instead", {"upstream.keeps_conversation": True})
_NO_TEXT = Veto(
    "only delivered plain text can be continued", {"any": [{"output.delivered": False}, {"output.plain": False}]}
)
_NO_ANSWER = Veto("there is no finished answer to put right", {"finish": {"exists": False}})
_NO_TOKENS = Veto("nothing is left of the request's token limit", {"output.tokens_left": 0})
_CUT_CALL = Veto("a tool call is cut", {"tools.cut": {"at_least": 1}})
_NO_ENDING = Veto("the answer is cut, or has no ending that the host could read", {"ending.passable": False})


@dataclass(frozen=True, kw_only=True)
class Action:
    """The traits have no defaults: whoever adds an action must say what it risks, and its vetoes follow."""

    effect: str
    tried_again_by: Literal["reknit", "host"] | None
    starts_fresh: bool  # the model begins its answer again, within the same response
    may_repeat_calls: bool  # the model may ask for a call that it has asked for before
    sends_same_request: bool  # so a Run loses the results that were written to it
    needs_run: bool
    waits: bool
    arguments: tuple[str, ...] = ()  # the keys of a `recover` rule that it reads, besides those of timing
    own_vetoes: tuple[Veto, ...] = ()
    keeps_signature: bool = False  # it sends the very same bytes to the same upstream
    is_a_resend: bool = False  # by another name, so whatever forbids `resend` forbids it too

    @cached_property
    def vetoes(self) -> tuple[Veto, ...]:
        implied = (
            (self.tried_again_by == "reknit", _STOPPING),
            (self.tried_again_by is not None, _GIVEN_UP),
            (self.needs_run, _NO_RUN),
            (self.tried_again_by == "reknit" and not self.keeps_signature, _SIGNED),
            (self.starts_fresh, _SEEN),
            (self.may_repeat_calls, _NO_RESULT),
            (self.sends_same_request, _RELEASED),
        )
        return (*(veto for applies, veto in implied if applies), *self.own_vetoes)

    def takes(self, argument: str) -> bool:
        return self.waits if argument in _TIMING else argument in self.arguments


ACTIONS: dict[str, Action] = {
    "resend": Action(
        effect="Sends the same request again",
        tried_again_by="reknit",
        starts_fresh=True,
        may_repeat_calls=True,
        sends_same_request=True,
        needs_run=False,
        waits=True,
        keeps_signature=True,
    ),
    "amend": Action(
        effect="Sends the request again with the rule's `edits`, which the thread keeps if they help",
        tried_again_by="reknit",
        starts_fresh=True,
        may_repeat_calls=True,
        sends_same_request=True,
        needs_run=False,
        waits=False,
        arguments=("edits", "lasts", "may_lose"),
        is_a_resend=True,
    ),
    "resume": Action(
        effect="Starts a Cursor Run from the latest checkpoint",
        tried_again_by="reknit",
        starts_fresh=False,
        may_repeat_calls=False,
        sends_same_request=False,
        needs_run=True,
        waits=True,
        own_vetoes=(_NO_CHECKPOINT, _PAST_CHECKPOINT),
    ),
    "rebuild": Action(
        effect="Starts a new Cursor conversation from the host's history",
        tried_again_by="reknit",
        starts_fresh=True,
        may_repeat_calls=True,
        sends_same_request=False,
        needs_run=True,
        waits=True,
    ),
    "continue": Action(
        effect="Has the model go on from the delivered text, in the same response",
        tried_again_by="reknit",
        starts_fresh=False,
        may_repeat_calls=False,
        sends_same_request=False,
        needs_run=False,
        waits=True,
        arguments=("method", "say"),
        own_vetoes=(_HAS_RUN, _NO_TEXT, _NO_TOKENS),
    ),
    "redo": Action(
        effect="Tells the model what went wrong and has it answer again. After shown text, only its calls are added",
        tried_again_by="reknit",
        starts_fresh=False,
        may_repeat_calls=True,
        sends_same_request=False,
        needs_run=False,
        waits=False,
        arguments=("say",),
        own_vetoes=(_HAS_RUN, _NO_ANSWER),
        is_a_resend=True,
    ),
    "failover": Action(
        effect="Moves the turn to the route's next upstream that is not resting",
        tried_again_by="reknit",
        starts_fresh=True,
        may_repeat_calls=True,
        sends_same_request=False,
        needs_run=False,
        waits=False,
        own_vetoes=(_LAST_UPSTREAM,),
    ),
    "failback": Action(
        effect="Moves the turn back to an earlier upstream of the route",
        tried_again_by="reknit",
        starts_fresh=True,
        may_repeat_calls=True,
        sends_same_request=False,
        needs_run=False,
        waits=True,
        own_vetoes=(_FIRST_UPSTREAM,),
        is_a_resend=True,
    ),
    "host_retry": Action(
        effect='Ends the request with the host\'s "retry" signal',
        tried_again_by="host",
        starts_fresh=False,
        may_repeat_calls=True,
        sends_same_request=False,
        needs_run=False,
        waits=True,
    ),
    "pass": Action(
        effect="Gives the host the upstream's own ending, with its status, headers and fields",
        tried_again_by=None,
        starts_fresh=False,
        may_repeat_calls=False,
        sends_same_request=False,
        needs_run=False,
        waits=False,
        own_vetoes=(_CUT_CALL, _NO_ENDING),
    ),
    "fail": Action(
        effect='Ends the turn with the host\'s "final" signal',
        tried_again_by=None,
        starts_fresh=False,
        may_repeat_calls=False,
        sends_same_request=False,
        needs_run=False,
        waits=False,
    ),
}
ARGUMENTS = (*_TIMING, *dict.fromkeys(name for action in ACTIONS.values() for name in action.arguments))
GROUPS: dict[str, tuple[str, ...]] = {
    "retries": tuple(name for name, action in ACTIONS.items() if action.tried_again_by),
    "attempts": tuple(name for name, action in ACTIONS.items() if action.tried_again_by == "reknit"),
    "fresh_answers": tuple(name for name, action in ACTIONS.items() if action.starts_fresh),
}
_FORBIDDEN_WITH = GROUPS | {"resend": ("resend", *(name for name, action in ACTIONS.items() if action.is_a_resend))}


def forbidden_by(names: Iterable[str]) -> frozenset[str]:
    return frozenset(action for name in names for action in _FORBIDDEN_WITH.get(name, (name,)))
