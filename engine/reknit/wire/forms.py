"""Forms that an answer takes in more than one dialect."""

from collections import Counter
from collections.abc import Callable

from reknit.basics import jsonio
from reknit.basics.jsonio import Json, as_count, as_object, as_text
from reknit.core.interface.commands import Fail
from reknit.core.interface.events import AttemptEvent, Ended, Failure, Finishing, Usage
from reknit.core.state import Tool


def states_error(holder: Json) -> bool:
    """Some servers put a blank `error` in every answer."""
    error = holder.get("error")
    return any(error.values()) if isinstance(error, dict) else bool(error)


def without_answer(request: Json, field: str) -> list[AttemptEvent]:
    """A body with nothing in `field` is whole all the same. Whether it is an answer is for the policy to say."""
    if request.get("stream"):  # no stream can be made of it
        return [Ended("malformed", Failure(f"the response holds no {field}"))]
    return [Finishing("stop")]


def once_each(calls: list[Tool]) -> Callable[[object, str], bool]:
    """Says yes to an id as often as the calls have it. A copy with no arguments is not the call that has them."""
    left = Counter((call.id, not call.arguments.strip()) for call in calls)

    def is_released(call_id: object, arguments: str) -> bool:
        left[key := (as_text(call_id), not arguments.strip())] -= 1
        return left[key] >= 0

    return is_released


def said_once(arguments: str) -> str | None:
    """The arguments, if they came twice or beside a `{}`. None if they are anything else."""
    rest, said = arguments.strip(), list[tuple[object, str]]()
    while rest:
        try:
            value, end = jsonio.first_value(rest)
        except (ValueError, RecursionError):
            return None
        if value != {} and said and value != said[0][0]:
            return None
        said += [] if value == {} else [(value, rest[:end])]
        rest = rest[end:].lstrip()
    meant = said[0][1] if said else "{}"
    return meant if jsonio.object_in(meant) is not None else None


def openai_error_body(fail: Fail) -> Json:
    kind = fail.type or ("server_error" if fail.status >= 500 else "invalid_request_error")
    if fail.type is None and fail.status == 429:
        kind = "rate_limit_error"
    error = {"message": fail.message, "type": kind, "param": None, "code": fail.code or kind}
    return {"error": error | dict(fail.fields), **fail.outer_fields}


def read_usage(counts: Json, asked: str, answered: str) -> Usage:
    """OpenAI's two APIs differ only in their words for the two sides."""
    return Usage(
        input=as_count(counts.get(f"{asked}_tokens")),
        output=as_count(counts.get(f"{answered}_tokens")),
        cache_read=as_count(as_object(counts.get(f"{asked}_tokens_details")).get("cached_tokens")),
        reasoning=as_count(as_object(counts.get(f"{answered}_tokens_details")).get("reasoning_tokens")),
    )


def written_usage(usage: Usage, asked: str, answered: str) -> Json:
    return {
        f"{asked}_tokens": usage.input,
        f"{answered}_tokens": usage.output,
        "total_tokens": usage.input + usage.output,
        f"{asked}_tokens_details": {"cached_tokens": usage.cache_read},
        f"{answered}_tokens_details": {"reasoning_tokens": usage.reasoning},
    }
