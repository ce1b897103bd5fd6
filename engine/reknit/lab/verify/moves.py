"""What the upstream and the host can do next."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, Literal

from reknit.basics.json_paths import changed
from reknit.basics.jsonio import Json
from reknit.core.interface.events import Item
from reknit.lab.verify.example_values import examples, text_capturing
from reknit.policy.compiled import Policy, Rules
from reknit.policy.facts import ERROR_BODY_PREFIX, RESPONSE_HEADER_PREFIX, as_value
from reknit.policy.rules import RecoverRule, Rule
from reknit.standin.script import Call, Cue, Error
from reknit.wire.cursor.errors import REASONS
from reknit.wire.dialect import Dialect
from reknit.wire.dialects import DIALECTS
from reknit.wire.headers import is_writable

Kind = Literal["output", "pause", "finish", "fault", "silence", "host"]

_CUT = Call(arguments='{"command": "rm -')
_ERROR_FACTS = ("error.", "http.status", "retry_after", RESPONSE_HEADER_PREFIX)
_WRITTEN_FACTS = ("output.text", "output.kind", "output.size", "output.repeated", "output.repeats")
_MEDIA_TYPE = re.compile(r'"(\w+/\w+)"')
_PHRASE = " and so on"
_LONGEST_OUTPUT = 1 << 20


@dataclass(frozen=True)
class Move:
    name: str
    kind: Kind
    cues: tuple[Cue, ...] = field(default=(), compare=False)


TEXT = Move("text", "output", (Cue(text="Here is the first part of the answer. "),))
CALL = Move("tool call", "output", (Cue(call=Call()),))
CUT_CALL = Move("half a tool call", "output", (Cue(cut_call=_CUT),))
PAUSE = Move("pause until headers are sent", "pause")
FINISH = Move("finish", "finish", (Cue(finish="stop"),))
LIMIT = Move("token limit", "finish", (Cue(finish="limit"),))
RESET = Move("reset", "fault", (Cue(end="reset"),))
SILENCE = Move("silence", "silence")
PINGS = Move("only pings", "silence")
DEAD = Move("dead connection", "silence")
UNREACHABLE = Move("unreachable", "fault", (Cue(unreachable="other"),))

LEAVE = Move("host leaves", "host")
WAIT = Move("wait", "host")
RETRY = Move("host retries", "host")
RESULTS = Move("tool results", "host")
STOPPED = Move("user stops the tool", "host")
INTERRUPT = Move("user interrupts", "host")
NEXT_TURN = Move("next turn", "host")

COMMON_OUTPUT = (TEXT, PAUSE, CALL)
FURTHER_OUTPUT = {
    "sse": (CUT_CALL, Move("reasoning", "output", (Cue(reasoning="Let me think."),))),
    "cursor": (
        CUT_CALL,
        Move("checkpoint", "output", (Cue(checkpoint="state"),)),
        Move("partial row", "output", (Cue(row=_CUT),)),
        Move("native exec", "output", (Cue(send="native_exec"),)),
    ),
}


def about_faults(policy: Policy) -> tuple[Rules[Rule], ...]:
    return policy.watch, policy.classify, policy.rests, policy.guards, policy.remint, policy.recover


def faults_for(policy: Policy, upstream: str, dialect: str) -> list[Move]:
    """The faults that any upstream has, then some for each rule that asks about an error or about the output."""
    errors = [
        *(Error(status=status, message="Failed") for status in (400, 401, 429, 500)),
        Error(status=429, message="Slow down", retry_after="2s"),
        Error(code="unavailable", message="Service unavailable, try again later"),
    ]
    if upstream == "cursor":
        errors += [Error(code="resource_exhausted"), Error(code="internal", message="Conversation not found")]
    answers: list[Move] = []
    for rule in (entry.rule for rules in about_faults(policy) for entry in rules):
        for wanted in _cases(rule, policy):
            if wanted.get("upstream", upstream) != upstream:
                continue
            if _asks_about_error(wanted):
                errors += (_error_with(wanted, upstream, part) for part in _parts_to_name(rule, dialect))
            elif any(rule is each.rule for each in policy.watch):
                answers += _answers_with(wanted, policy.document.watching.every)
            elif wanted.keys() & _WRITTEN_FACTS:
                answers += _answers_with(wanted, 0)
    moves = [
        RESET,
        Move("eof", "fault", (Cue(end="eof"),)),
        Move("garbage", "fault", (Cue(raw="ff" if upstream == "cursor" else "data: {torn\n\n"),)),
        UNREACHABLE,
        SILENCE,
        PINGS,
        *([DEAD] if upstream == "cursor" else []),
        *(Move(_name(error), "fault", (Cue(error=error),)) for error in errors),
        *answers,
    ]
    return list(dict.fromkeys(moves))


def _asks_about_error(wanted: dict[str, Any]) -> bool:
    return any(name.startswith(_ERROR_FACTS) for name in wanted)


def _cases(rule: Rule, policy: Policy) -> list[dict[str, Any]]:
    """An error that a rule asks about must also get the class that it asks for."""
    wanted = examples(rule.when or {})
    givers = [each.rule for each in policy.classify if each.rule.class_ == wanted.get("class")]
    return [examples(each.when or {}) | wanted for each in givers] if givers and _asks_about_error(wanted) else [wanted]


def flawed_history(dialect: Dialect) -> list[Json]:
    """Every edit finds something to change in it, so that all of them can be tried."""
    call = Item("call", '{"command": "', "functions.run:0", "run_command")
    result = Item("result", "41 passed \ud83c", call.call_id)
    said = [
        [Item("attachment", media=("old",)), Item("user", " ")],
        *([Item("reasoning", "Hm"), call], [result]),
        *([Item("reasoning", "Hm", is_unsigned=True), call], [result]),
        [Item("assistant", "Done"), Item("reasoning", "Hm")],
        [Item("attachment", media=("new",))],
    ]
    return reduce(dialect.extended, said, [])


def _parts_to_name(rule: Rule, dialect: str) -> list[str]:
    """An edit with `at` or `from` changes nothing unless the error names a part, in the words of its pattern."""
    if not isinstance(rule, RecoverRule) or not any(edit.target for edit in rule.edits):
        return [""]
    history, field = flawed_history(DIALECTS[dialect]), DIALECTS[dialect].history_field
    names = [f"{field}.0", f"{field}.{len(history) - 1}", *_MEDIA_TYPE.findall(json.dumps(history))]
    worded = (text_capturing(edit.target, name) for edit in rule.edits if edit.target for name in names)
    return [f" {text}" for text in [*filter(None, worded)] or names]


def _answers_with(wanted: dict[str, Any], judged_after: int) -> Iterator[Move]:
    """Whole answers, so that one which no rule stops comes to an end."""
    repeated = max(wanted.get("output.repeated", 0), wanted.get("output.repeats", 0) * len(_PHRASE))
    size = min(max(repeated, wanted.get("output.size", 0), judged_after), _LONGEST_OUTPUT)
    start = wanted.get("output.text", "")
    text = start + _PHRASE * (size and size // len(_PHRASE) + 32)  # repetition counts from 256 characters
    cues = {
        "text": Cue(text=text),
        "reasoning": Cue(reasoning=text),
        "arguments": Cue(cut_call=Call(arguments='{"command": "' + text)),
    }
    for kind in [wanted["output.kind"]] if "output.kind" in wanted else ["text"] if start else cues:
        name = f"{kind} ({', '.join(filter(None, [start, f'{len(text):,} characters']))})"
        yield Move(name, "finish", (cues.get(kind, cues["text"]), *FINISH.cues))


def _error_with(wanted: dict[str, Any], upstream: str, part: str) -> Error:
    status = wanted.get("error.status", wanted.get("http.status"))
    headers = {name.lower(): str(as_value(value)) for name, value in _members(wanted, RESPONSE_HEADER_PREFIX).items()}
    body = changed({}, {tuple(path.split(".")): value for path, value in _members(wanted, ERROR_BODY_PREFIX).items()})
    if status is None or not 300 <= status < 600:
        # On SSE only a response's headers can give this advice.
        status = (
            503
            if upstream == "sse" and (headers or body or wanted.keys() & {"retry_after", "error.retryable"})
            else None
        )
    reason = wanted.get("error.reason", "")
    return Error(
        status=status,
        type=wanted.get("error.type"),
        code=wanted.get("error.code", wanted.get("error.names")),
        message=" ".join(wanted[name] for name in ("error.message", "error.text") if name in wanted) + part,
        reason=next((number for number, name in REASONS.items() if reason and reason in name), None),
        headers={name: value for name, value in headers.items() if is_writable(name, value) and value.isascii()},
        body=as_value(body or None),
        retryable=wanted.get("error.retryable"),
        retry_after=f"{max(0, wanted['retry_after'])}ms" if "retry_after" in wanted else None,
    )


def _members(wanted: dict[str, Any], prefix: str) -> dict[str, Any]:
    return {name.removeprefix(prefix): value for name, value in wanted.items() if name.startswith(prefix)}


def _name(error: Error) -> str:
    stated = ", ".join(f"{name} {value}" for name, value in error.model_dump(exclude_defaults=True).items())
    return f"error ({stated})"
