"""Runs scenario files on the virtual clock, and compares what happened with what they expect."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from reknit.basics import jsonio
from reknit.basics.json_paths import ABSENT, find
from reknit.core.interface.notes import Began, Decision
from reknit.policy.compiled import Policy
from reknit.policy.diagnostics import Diagnostic, PolicyError, Span, suggest
from reknit.policy.load import load_policy, profile_names, with_paths
from reknit.policy.tree import Node
from reknit.standin.hosts import Seen
from reknit.standin.script import Expectation, Scenario, holds_scenarios, load_scenarios
from reknit.standin.virtual import Simulation
from reknit.transcript.report import TurnReport, report
from reknit.wire.dialect import BadRequestError

RuleKey = tuple[str, str, str]  # its section, id and source


@dataclass(frozen=True)
class Mismatch:
    turn: int
    key: str
    expected: object
    actual: object
    step: int


@dataclass
class Result:
    name: str
    place: str
    policy: Policy
    mismatches: list[Mismatch]
    transcript: Callable[[], bytes]


@dataclass
class Coverage:
    """Of the rules written in the files under test. A policy does not answer for those it inherits."""

    written: dict[RuleKey, None] = field(default_factory=dict)
    used: set[RuleKey] = field(default_factory=set)

    @property
    def unused(self) -> list[RuleKey]:
        return [rule for rule in self.written if rule not in self.used]

    def watch(self, policy: Policy) -> None:
        own_file = policy.tree.fields["name"].span.file
        own_folder = f"{own_file.removesuffix('.yaml')}/"  # where a policy keeps the files that it includes
        for section, rules in policy.sections.items():
            own = (entry for entry in rules if entry.source.startswith((f"{own_file}:", own_folder)))
            self.written |= {(section, entry.rule.id, entry.source): None for entry in own}


def scenario_files(path: Path) -> list[Path]:
    """In a folder, policies and other YAML lie beside the scenarios and are passed over."""
    if not path.is_dir():
        return [path]
    shown = (each for each in path.rglob("*.y*ml") if not any(part[0] == "." for part in each.relative_to(path).parts))
    return sorted(filter(holds_scenarios, shown))


def run_file(
    path: Path, coverage: Coverage, *, profile: str | None = None, settings: Sequence[str] = ()
) -> list[Result]:
    """Raises PolicyError, with every problem in the file."""
    file, tree = load_scenarios(path)
    results, problems, policies = [], list[Diagnostic](), dict[tuple[str, ...], Policy]()
    for scenario, node in zip(file.scenarios, tree.rules("scenarios"), strict=True):
        named = scenario.profile or file.profile
        source = profile or with_paths(named, path.parent.joinpath, path.parent)
        wanted = (source, *scenario.set, *settings)
        try:
            policy = policies[wanted] = policies.get(wanted) or load_policy(source, settings=wanted[1:])
            simulation = Simulation(scenario, policy).run()
        except PolicyError as error:
            problems += (_placed(each, node, tree) for each in error.diagnostics)
            continue
        except BadRequestError as error:
            fix = "write `history` as the dialect's own messages"
            problems.append(Diagnostic("bad-request", f"the host's request is malformed: {error}", node.span, fix))
            continue
        coverage.watch(policy)
        decisions = (each for step in simulation.steps for each in step.effects if isinstance(each, Decision))
        coverage.used |= {(each.section, each.rule or "", each.source) for each in decisions}
        results.append(
            Result(scenario.name, str(node.span), policy, mismatches(scenario, simulation), simulation.transcript)
        )
    if problems:
        raise PolicyError(*dict.fromkeys(problems))
    return results


def mismatches(scenario: Scenario, simulation: Simulation) -> list[Mismatch]:
    reports = {turn.number: turn for turn in report(simulation.steps)}
    numbers = (each.turn for step in simulation.steps for each in step.effects if isinstance(each, Began))
    found = []
    for index, (turn, responses) in enumerate(zip(scenario.turns, simulation.agent.responses, strict=False), 1):
        # A message that follows tool results starts a turn of its own on an SSE upstream.
        touched = [reports[number] for number in dict.fromkeys(next(numbers) for _ in range(max(1, len(responses))))]
        for expected in filter(None, [turn.expect, scenario.expect if index == len(scenario.turns) else None]):
            step = touched[-1].faults[-1][0] if touched[-1].faults else touched[-1].last_step
            found += [
                Mismatch(index, *each, step) for each in _compare(expected, touched, responses) if each[1] != each[2]
            ]
    if len(simulation.agent.responses) < len(scenario.turns):
        last = len(simulation.steps) - 1
        found.append(Mismatch(len(simulation.agent.responses), "status", "an ending", "running", last))
    return found


def _compare(
    expected: Expectation, turns: list[TurnReport], responses: list[Seen]
) -> Iterator[tuple[str, object, object]]:
    last, tools = turns[-1], [tool for turn in turns for tool in turn.tools]
    actual: dict[str, object] = {
        "status": last.status,
        "class": last.faults[-1][1].fault_class if last.faults else "no fault",
        "attempts": last.attempts,
        "text": last.text,
        "http_status": responses[-1].status if responses else None,
        "tools": [tool.status for tool in tools],
    }
    if opened := last.last_opened:
        body = jsonio.object_in(opened.body()) if expected.sent else None
        found = {path: next((value for _, value in find(body, path)), None) for path in expected.sent or {}}
        actual["sent"] = {path: None if value is ABSENT else value for path, value in found.items()}
        actual["upstream"] = opened.command.target
    if isinstance(expected.tools, dict):
        named = {key: tool.status for tool in tools for key in (tool.name, tool.id)}
        actual["tools"] = {key: named.get(key, "no such call") for key in expected.tools}
    for key, value in expected.model_dump(by_alias=True, exclude_none=True, exclude={"rule"}).items():
        yield key, value, actual.get(key, "no attempt")
    decisions = [decision for turn in turns for _, decision in turn.decisions]
    for rule in [expected.rule] if isinstance(expected.rule, str) else expected.rule or []:
        if all(decision.rule != rule for decision in decisions):
            deciding = [
                each.rule or "no rule" for each in decisions if each.section in ("classify", "remint", "recover")
            ]
            yield "rule", rule, ", ".join(dict.fromkeys(deciding)) or "no fault"


def _placed(problem: Diagnostic, scenario: Node, file: Node) -> Diagnostic:
    """A problem with the choice of policy, or with `set`, is pointed at in the scenario file."""
    span: Span = problem.span
    if span.file == "--set" and "set" in scenario.fields:
        given = scenario.fields["set"]
        span = next((each.span for each in given.members if each.value == span.text), span)
    elif not span.line and (named := scenario.fields.get("profile") or file.fields.get("profile")):
        for part in (str(named.value), *map(str.strip, str(named.value).split(","))):
            if part and span.file.endswith(part):
                fix = f"a path is relative to this file; for a profile, {suggest(part, profile_names())}"
                return Diagnostic(problem.code, f"`{part}` cannot be loaded: {problem.message}", named.span, fix)
    return Diagnostic(problem.code, problem.message, span, problem.fix)
