"""Runs every check on a policy, and gathers the result."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass

from reknit.basics.jsonio import Json
from reknit.lab.verify.dead_rules import dead_rules
from reknit.lab.verify.example_values import examples
from reknit.lab.verify.findings import Finding
from reknit.lab.verify.matchup import Matchup
from reknit.lab.verify.moves import about_faults
from reknit.lab.verify.search import Bounds, Search, Trace
from reknit.lab.verify.undoing import may_be_undone
from reknit.lab.verify.worst_case import WorstCase, ceiling, repeating, worst_case
from reknit.policy.compiled import Policy
from reknit.standin.hosts import HOSTS
from reknit.wire.dialects import DIALECTS

UPSTREAMS = ("sse", "cursor")
ABSTRACTIONS = (
    "States that differ only in times, ids, texts or counts of retries are merged; on Cursor, request kinds too.",
    "One failing attempt is repeated up to its real limit; of mixtures, only pairs of mends with no budget are.",
    "Every fault is tried at the start, after one output and after a failover; later, one stands for its like.",
    "Not explored: parallel calls, isolated requests, slow hosts, unwritten results, restarts.",
)
_ONLY_GROWING = ("attempt.number", "step.duration")
_MAX_MODELS = 4
_BOUNDS = Bounds()


@dataclass
class Result:
    policy: Policy
    bounds: Bounds
    findings: list[tuple[Finding, Trace | None]]
    worst_case: WorstCase
    searches: list[Search]

    @property
    def states(self) -> int:
        return sum(search.states for search in self.searches)

    @property
    def moves(self) -> int:
        return sum(search.played for search in self.searches)

    @property
    def unreached(self) -> list[str]:
        """Rules about faults that decided nothing in the search. That is no finding."""
        decided = set().union(*(search.decided for search in self.searches))
        sections = about_faults(self.policy)
        return [each.rule.id for rules in sections for each in rules if (rules.section, each.rule.id) not in decided]

    @property
    def unguarded_mends(self) -> list[str]:
        """Rules that may change a protected field. The core holds every other edit to its rule's `may_lose`."""
        amending = [each.rule for each in self.policy.recover if each.rule.edits]
        up_front = [each.rule.id for each in self.policy.repairs if each.rule.edits]
        return [rule.id for rule in amending if rule.may_lose == "anything"] + up_front

    @property
    def variables(self) -> list[str]:
        """Environment variables that change the policy, which was verified only as they stood."""
        return list(dict.fromkeys(rule.variable for rule in self.policy.document.environment))

    def as_json(self) -> Json:
        return {
            "name": self.policy.name,
            "version": self.policy.version,
            "digest": self.policy.digest,
            "states": self.states,
            "moves": self.moves,
            "worst_case": asdict(self.worst_case) | {"declared_unbounded": self.policy.document.unbounded},
            "bounds": asdict(self.bounds),
            "abstractions": ABSTRACTIONS,
            "stages": [
                {"stage": str(each.matchup), "states": each.states, "depth": each.depth, "closed": each.closed}
                for each in self.searches
            ],
            "unreached_rules": self.unreached,
            "may_change_protected_fields": self.unguarded_mends,
            "environment_variables": self.variables,
        }


def verify(policy: Policy, bounds: Bounds = _BOUNDS, on_searched: Callable[[int], None] = lambda _: None) -> Result:
    """`on_searched` hears how many states each search has explored."""
    searches: list[Search] = []
    for matchup in _matchups(policy):
        searches.append(Search(policy, matchup, bounds).run())
        on_searched(searches[-1].states)
    shortest: dict[tuple[str, str], tuple[Finding, Trace | None]] = {}
    for finding, trace in sorted((each for search in searches for each in search.found), key=lambda x: len(x[1].path)):
        shortest.setdefault((finding.kind, finding.subject), (finding, trace))
    dead = list(dead_rules(policy))
    sources = {finding.source for finding in dead}
    names = {finding.subject for finding in dead}
    worst = worst_case(policy, {each.rule.id for each in policy.recover if each.source in sources} & names)
    for finding in _unbudgeted(policy, worst, searches):
        shortest.setdefault((finding.kind, finding.subject), (finding, None))
    is_accepted = policy.document.unbounded or worst.step_ms is not None
    kept = [each for each in shortest.values() if each[0].kind != "unbounded-retries" or not is_accepted]
    return Result(policy, bounds, [*kept, *((finding, None) for finding in dead)], worst, searches)


def _matchups(policy: Policy) -> Iterator[Matchup]:
    sections = (*about_faults(policy), policy.signals)
    named = (examples(entry.rule.when or {}).get("model") for rules in sections for entry in rules)
    models = list(dict.fromkeys(filter(None, named)))[:_MAX_MODELS]
    for upstream in UPSTREAMS:
        for name, host in HOSTS.items():
            yield Matchup(upstream, name, host.dialect, thorough=name == "sdk")
        yield from (Matchup(upstream, "sdk", dialect) for dialect in DIALECTS if dialect != HOSTS["sdk"].dialect)
        yield Matchup(upstream, "sdk", "chat", stream=False)
        yield Matchup(upstream, "sdk", "chat", fallbacks=1)
        yield from (Matchup(upstream, "sdk", "chat", model=model) for model in models)
    enveloped = (each for dialect in DIALECTS.values() for each in dialect.envelopes)
    yield from (Matchup("sse", "sdk", each.name, envelope=each.envelope) for each in enveloped)
    yield Matchup("sse", "sdk", "chat", signed=True)


def _unbudgeted(policy: Policy, worst: WorstCase, searches: list[Search]) -> Iterator[Finding]:
    """A rule with no finite budget gets the benefit of the doubt only if something else is there to stop it."""
    ended = set().union(*(search.ended for search in searches))
    uncounted = [entry for entry in policy.recover if entry.rule.id in worst.uncounted_rules]
    for entry in uncounted:
        rule = entry.rule
        if any(ceiling(policy, rule, fact, repeating(rule)) is not None for fact in _ONLY_GROWING):
            continue
        if repeating(rule) == ["amend"]:
            if may_be_undone(rule, [each.rule for each in uncounted]):
                message = f"`{rule.id}` amends with no finite budget, and so does a rule that may undo its edits"
                yield Finding("looping-mend", rule.id, message, entry.source)
        elif rule.id not in ended:
            message = f"`{rule.id}` retries with no finite budget, and nothing else was seen to stop it"
            yield Finding("unbounded-retries", rule.id, message, entry.source)
