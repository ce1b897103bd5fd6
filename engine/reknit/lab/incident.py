"""Turns a recording into a scenario that expects what happened."""

import io
import json
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import PurePath

from ruamel.yaml import YAML

from reknit.basics.jsonio import Json, at_path
from reknit.core.interface.commands import Close
from reknit.core.interface.events import HostLeft
from reknit.core.interface.notes import Began, Decision, Edited, Fault, Settled
from reknit.core.judging.identity import Caller
from reknit.core.state import state_from_json
from reknit.lab.baseline import profile_name_under, recorded_settings
from reknit.lab.scripts import ScriptWriter
from reknit.lab.supposing import SupposingPlayer
from reknit.lab.testing import Mismatch, mismatches
from reknit.policy.compiled import Policy
from reknit.policy.facts import FIELD_PREFIX, HEADER_PREFIX
from reknit.standin.hosts import HOSTS
from reknit.standin.script import SCHEMA, Scenario
from reknit.standin.virtual import TIMED, Simulation
from reknit.transcript.filler import broken_unicode_in
from reknit.transcript.player import Player, Step, policy_of
from reknit.transcript.records import Recording, RecordingError
from reknit.transcript.report import TurnReport, report
from reknit.wire.dialects import Parsed, parse
from reknit.wire.effects import HostEnd, OpenUpstream, SaveState
from reknit.wire.inputs import Frame, HostRequest, UpstreamInput


def scenario_from(recording: Recording, profile: str | None = None) -> tuple[str, list[Mismatch]]:
    """The scenario file's text, and where playing it under the recorded policy departs from the recording."""
    policy = policy_of(recording)
    steps = list(Player(recording, policy).steps())
    settings = [] if profile else recorded_settings(policy)
    versions = (_fields(recording, steps, policy, settings, verbatim=each) for each in (False, True))
    fields, departures = _first_faithful(versions, policy)
    return _file(fields, profile or profile_name_under(policy)), departures


def pinning_scenario(
    recording: Recording, position: int, before: Policy, edited: Policy, policy_file: str
) -> tuple[str, str]:
    """A scenario that expects of one turn what the edit makes of it, and a warning unless only the edit passes."""

    def versions() -> Iterator[Json]:
        for player in (SupposingPlayer, Player):  # a host may not come back as was supposed, as after a long wait
            yield from _pinning(recording, list(player(recording, edited).steps()), position, before, edited)

    fields, departures = _first_faithful(versions(), edited)
    warning = ""
    if departures:
        first = departures[0]
        warning = f"The scenario fails under the edit: {first.key} is {first.actual}, not {first.expected}."
    elif not _departures(fields, before):
        warning = "The scenario pins nothing, since it passes without the edit too."
    return _file(fields, policy_file), warning


def _pinning(recording: Recording, steps: list[Step], position: int, before: Policy, edited: Policy) -> Iterator[Json]:
    turns = report(steps)
    turn = turns[min(position, len(turns) - 1)]
    decided = {(each.section, each.rule): None for _, each in turn.decisions if each.rule}
    changed = [key[1] for key in decided if edited.rule_as_written(*key) != before.rule_as_written(*key)]
    for verbatim, start in product((False, True), (turn.first_step, 0)):  # it may depend on the turns before it
        fields = _fields(recording, steps[start : turn.last_step + 1], edited, [], verbatim=verbatim)
        if changed:
            fields["turns"][-1].setdefault("expect", {})["rule"] = changed
        if turn.assumed:
            fields = {"name": fields["name"], "about": "The last attempt is assumed; it was never recorded."} | fields
        yield fields
        if turn.host not in (*HOSTS, "unknown"):  # an agent with no stand-in, whose rules may not be for programs
            yield fields | {"host": "opencode"}


def _first_faithful(versions: Iterable[Json], policy: Policy) -> tuple[Json, list[Mismatch]]:
    """They come plainest first. If none goes as it expects, that one is returned with its departures."""
    tried = []
    for fields in versions:
        tried.append((fields, _departures(fields, policy)))
        if not tried[-1][1]:
            return tried[-1]
    return tried[0]


def _fields(recording: Recording, steps: list[Step], policy: Policy, settings: list[str], *, verbatim: bool) -> Json:
    """With `verbatim`, events are copied whole, for a fault that lies in what the other cues cannot say."""
    reports = report(steps)
    if not reports:
        raise RecordingError(f"{recording.name} holds no request")
    if any(isinstance(step.given, Frame) and step.given.kind == "sdk" for step in steps):
        raise RecordingError(f"{recording.name} holds SDK events, which a stand-in cannot play")
    first = parse(next(step.given for step in steps if isinstance(step.given, HostRequest)))
    is_name_read = first.request.defects or any(each.result == "edit" for _, each in reports[-1].decisions)
    fields = {
        "name": PurePath(recording.name).stem,
        "set": settings,
        "upstream": first.request.upstream,
        **({"upstream_name": name} if (name := first.request.upstream_name) and is_name_read else {}),
        "host": reports[0].host if reports[0].host in HOSTS else "sdk",
        "dialect": first.dialect.name,
        **({"envelope": first.dialect.envelope} if first.dialect.envelope else {}),
        "model": first.request.model,
        "stream": first.request.stream,
        **({"signed": True} if first.request.signed else {}),
        **({"fallbacks": first.request.fallbacks} if first.request.fallbacks else {}),
        "turns": [_turn(turn, steps, policy) for turn in reports],
        "attempts": _attempts(steps, first, policy, verbatim=verbatim) or [["silence"]],
    }
    return dict(json.loads(json.dumps(fields, ensure_ascii=False).encode(errors="replace")))  # YAML holds no half pairs


def _file(fields: Json, profile: str) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.default_flow_style, yaml.width = None, 110
    yaml.dump({"schema": SCHEMA, "profile": profile, "scenarios": [fields]}, text)
    return text.getvalue()


def _departures(fields: Json, policy: Policy) -> list[Mismatch]:
    scenario = Scenario.model_validate(fields)
    return mismatches(scenario, Simulation(scenario, policy).run())


def _attempts(steps: list[Step], first: Parsed, policy: Policy, *, verbatim: bool) -> list[list[Json | str]]:
    writers: list[ScriptWriter] = []
    for step in steps:
        if writers and isinstance(step.given, UpstreamInput):
            writers[-1].take(step.at, step.given)
        kept_alive = any(isinstance(effect, Fault) and effect.end == "progress_timeout" for effect in step.effects)
        for effect in step.effects:
            if isinstance(effect, OpenUpstream):
                reader = first.dialect.new_reader(first.source.body, effect.command.settings.reading)
                writers.append(ScriptWriter(reader, policy.response_headers_read(), step.at, verbatim=verbatim))
            elif isinstance(effect, Close) and writers:
                writers[-1].end("pings" if kept_alive else "silence")
    return [writer.cues for writer in writers if writer.cues]


def _turn(turn: TurnReport, every_step: list[Step], policy: Policy) -> Json:
    before, steps = every_step[: turn.first_step], every_step[turn.first_step : turn.last_step + 1]
    endings = [step.at for step in before if any(isinstance(effect, HostEnd) for effect in step.effects)]
    fields: Json = {}
    rounds: list[Json] = []
    asked_at = ended_at = steps[0].at
    retries, outcome = 0, ""
    for step in steps:
        began = next((effect for effect in step.effects if isinstance(effect, Began)), None)
        if began and isinstance(step.given, HostRequest):
            parsed, asked_at = parse(step.given), step.at
            caller = Caller(policy, parsed.request)
            said = [item.text for item in caller.said_after_tools() if item.kind == "user"]
            retries = retries + 1 if began.kind == "retry" else 0
            if not fields:
                fields = _opening(parsed, said, policy, is_first=not endings)
                if endings and parsed.request.fallbacks:  # a rest may have ended since
                    fields["after"] = f"{step.at - endings[-1]}ms"
            elif began.kind != "retry":
                results = {result.call_id: result.text for result in caller.results}
                called = {item.call_id for item in parsed.request.history if item.kind == "call"}
                answered = {item.call_id for item in parsed.request.history if item.kind == "result"}
                plan = {
                    "after": f"{step.at - ended_at}ms",
                    "results": results,
                    "unanswered": sorted(called - answered),
                    "say": said,
                }
                rounds.append({key: value for key, value in plan.items() if value})
        elif isinstance(step.given, HostLeft) and step.effects:
            fields["leave_after"] = f"{max(1, step.at - asked_at)}ms"
        elif (key := TIMED.get(type(step.given))) and step.effects:
            fields[key] = f"{step.at - steps[0].at}ms"
        is_repaired = any(isinstance(effect, Decision) and effect.result == "edit" for effect in step.effects)
        for edited in (effect for effect in step.effects if isinstance(effect, Edited)):
            fields |= _flaws(parsed, edited, fields) if edited.is_amendment or is_repaired else {}
        ended_at = step.at if any(isinstance(effect, HostEnd) for effect in step.effects) else ended_at
        outcome = next((each.outcome for each in reversed(step.effects) if isinstance(each, Settled)), outcome)
    rounds += [{"stop": True}] if outcome in ("called_tools", "abandoned") else []
    if outcome == "retry" or _was_refused(steps):
        fields["retries"] = retries  # it was the host that gave up
    fields |= {"rounds": rounds} if rounds else {}
    return fields | ({"expect": _expectation(turn)} if turn.status not in ("unknown", "running") else {})


def _was_refused(steps: list[Step]) -> bool:
    saved = [effect.state for step in steps for effect in step.effects if isinstance(effect, SaveState)]
    return bool(saved and (turn := state_from_json(saved[-1]).turn) and turn.was_refused)


def _opening(parsed: Parsed, said: list[str], policy: Policy, *, is_first: bool) -> Json:
    fields: Json = {"say": said[-1] if said else "Go on", "tools": [tool.flat_name for tool in parsed.tools]}
    paths = (path for path in policy.members_read(FIELD_PREFIX) if at_path(parsed.request.fields, path) is not None)
    read = {path.partition(".")[0] for path in (*paths, *parsed.dialect.limit_fields)}
    if asked := {name: value for name, value in parsed.request.fields.items() if name in read}:
        fields["fields"] = asked
    if parsed.request.defects and is_first:  # otherwise the past has no bearing on any decision
        fields["history"] = _history(parsed)
    return fields


def _flaws(parsed: Parsed, edited: Edited, turn: Json) -> Json:
    """What the host must send for the edits to find something to change."""
    body, dialect = parsed.source.body, parsed.dialect
    names = dict.fromkeys(change.path.partition(".")[0] for change in edited.changes)
    # A stand-in host always has the last word, so a history that ends on the model is given as a field.
    as_history = dialect.history_field in names and all(
        item.kind != "assistant" for item in parsed.request.history[-1:]
    )
    fields = {name: body[name] for name in names if name in body and not (as_history and name == dialect.history_field)}
    flaws: Json = {"fields": turn.get("fields", {}) | fields} if fields else {}
    paths = {change.path for change in edited.changes}
    headers = {name: value for name, value in parsed.source.headers.items() if HEADER_PREFIX + name in paths}
    flaws |= {"headers": turn.get("headers", {}) | headers} if headers else {}
    return flaws | ({"history": _history(parsed)} if as_history else {})


def _history(parsed: Parsed) -> list[Json | str]:
    """Without a plain last message, which is the turn's `say`. Only as JSON text can an entry hold broken Unicode."""
    entries = parsed.dialect.entries(parsed.source.body)
    last = [item for item in parsed.request.history[-1:] if item.kind == "user"]
    if last and entries[-1:] == parsed.dialect.extended([], last):
        entries = entries[:-1]
    return [json.dumps(each) if broken_unicode_in(json.dumps(each, ensure_ascii=False)) else each for each in entries]


def _expectation(turn: TurnReport) -> Json:
    rules = [each.rule for _, each in turn.decisions if each.section == "recover" and each.rule]
    fields = {
        "status": turn.status,
        "class": turn.faults[-1][1].fault_class if turn.faults else None,
        "rule": rules[-1] if rules else None,
        "attempts": turn.attempts,
        "tools": [tool.status for tool in turn.tools] or None,
        "upstream": (turn.last_opened and turn.last_opened.command.target) or None,
    }
    return {key: value for key, value in fields.items() if value is not None}
