"""The working state as those outside the core may see it: a copy, which cannot change the machine."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from reknit.core.context import Context
from reknit.core.interface.events import Request
from reknit.core.lifecycle import Phase
from reknit.policy.facts import Facts
from reknit.policy.settings import Settings


@dataclass(frozen=True, slots=True, kw_only=True)
class Snapshot:
    phase: Phase
    request: Request
    facts: Facts  # those known when the request arrived
    settings: Settings
    mode: str | None  # of the open attempt
    is_lingering: bool
    open_stages: frozenset[str]  # of the calls that the host does not have yet
    content_at: int | None  # when the open attempt began, or last brought content
    has_content: bool
    not_before: int  # when a back-off ends
    silent_since: Mapping[str, int]  # by timeout: the moment from which it is counted
    situation: Hashable  # all that the next decision rests on, less times, ids, texts and counts


def take_snapshot(context: Context) -> Snapshot:
    attempt, response, gate = context.attempt, context.response, context.gate
    return Snapshot(
        phase=context.phase,
        request=context.caller.request,
        facts=dict(context.facts),
        settings=context.settings,
        mode=attempt.mode if attempt else None,
        is_lingering=attempt is not None and attempt.is_lingering,
        open_stages=context.turn.tools.open_stages,
        content_at=attempt.last_progress if attempt else None,
        has_content=attempt is not None and attempt.produced,
        not_before=context.turn.not_before,
        silent_since=_silent_since(context),
        situation=(
            response and (response.headers_sent, response.next_mode, gate.delivered, gate.last_output),
            attempt and (attempt.mode == "resume" or attempt.is_our_request, attempt.produced, attempt.answered),
            attempt and (attempt.released > 0, gate.output_since_checkpoint),
        ),
    )


def _silent_since(context: Context) -> dict[str, int]:
    attempt, response = context.attempt, context.response
    if attempt is None or response is None or response.blocked_since is not None or attempt.finish:
        return {}
    if not context.upstream_streams:
        return {"progress": attempt.last_progress}
    if attempt.status is None:
        return {"headers": attempt.started_at}
    return {"read_idle": attempt.last_byte, "progress": attempt.last_progress}
