"""Breadth-first search of one matchup."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import cycle, islice

from reknit.core.interface.notes import Decision
from reknit.lab.verify import moves
from reknit.lab.verify.findings import Finding
from reknit.lab.verify.logic import named_bounds
from reknit.lab.verify.matchup import Matchup
from reknit.lab.verify.moves import Move
from reknit.lab.verify.world import World
from reknit.policy.actions import ACTIONS
from reknit.policy.compiled import Policy
from reknit.policy.facts import SPENT_PREFIX
from reknit.standin.hosts import HOSTS

Path = tuple[Move, ...]


@dataclass(frozen=True)
class Bounds:
    depth: int = 16  # moves in a row, on a thorough matchup
    brief_depth: int = 2  # on the others
    repeats: int = 200  # of one failing attempt

    def depth_of(self, matchup: Matchup) -> int:
        """It takes a fault, a wait, an answer and a new turn to meet an upstream that rests."""
        return (
            self.depth
            if matchup.thorough
            else self.brief_depth * (2 if matchup.fallbacks and matchup.upstream == "sse" else 1)
        )


@dataclass(frozen=True)
class Trace:
    matchup: Matchup
    path: Path


@dataclass
class Search:
    policy: Policy
    matchup: Matchup
    bounds: Bounds
    states: int = 1
    played: int = 0
    depth: int = 0
    closed: bool = False  # no new state was left to try
    found: list[tuple[Finding, Trace]] = field(default_factory=list)
    decided: set[tuple[str, str | None]] = field(default_factory=set)
    ended: set[str] = field(default_factory=set)  # rules whose repeated retries were seen to stop
    _repeated: set[Hashable] = field(default_factory=set)

    def run(self) -> "Search":
        start = World(self.policy, self.matchup)
        self.found += [(finding, Trace(self.matchup, ())) for finding in start.checker.findings]
        faults = moves.faults_for(self.policy, self.matchup.upstream, self.matchup.dialect)
        typical: dict[Hashable, Move] = {}
        frontier: list[tuple[Callable[[], World], Path]] = [] if self.found else [(start.copier(), ())]
        known = {start.key()} if frontier else set()
        while frontier and self.depth < self.bounds.depth_of(self.matchup):
            self.depth += 1
            level, frontier = frontier, []
            for copy, path in level:
                is_early = len(path) < 2 and all(move.kind in ("output", "pause") for move in path)
                here = copy()
                has_just_moved = len(path) == 2 and here.turn.target > 0
                for move in list(self._options(here, faults if is_early or has_just_moved else list(typical.values()))):
                    world, longer = copy(), (*path, move)
                    if not self._play(world, longer):
                        continue
                    if not path and move in faults:
                        typical.setdefault(_treatment(world), move)
                    retry, key = _retry(world), world.key()
                    if key not in known:
                        known.add(key)
                        frontier.append((world.copier(), longer))
                    if not path and _is_free_mend(world):
                        self._alternate(world.copier(), longer, faults)
                    if retry:
                        self._repeat(world, longer, retry, [world.since_open])
        self.states, self.closed = len(known), not frontier
        return self

    def _play(self, world: World, path: Path) -> bool:
        """Make the path's last move. False if nothing after it can be trusted."""
        world.play(path[-1])
        self.played += 1
        checker = world.checker
        self.decided.update((each.section, each.rule) for each in checker.decisions)
        self.found += [(finding, Trace(self.matchup, path)) for finding in checker.findings]
        return all(finding.kind != "invariant" for finding in checker.findings)

    def _options(self, world: World, faults: list[Move]) -> Iterator[Move]:
        checker, matchup = world.checker, self.matchup
        if not checker.waiting:
            yield from self._host_options(world)
            return
        yield moves.LEAVE
        if checker.attempt is None:
            yield moves.WAIT
            return
        snapshot = world.snapshot
        stages = snapshot.open_stages
        if snapshot.request.abilities.waits_for_results and stages == {"ready"}:
            yield from (moves.WAIT, moves.RESET)  # the batch is released, or breaks first
            return
        outputs = [*moves.COMMON_OUTPUT, *(moves.FURTHER_OUTPUT[matchup.upstream] if matchup.thorough else ())]
        if not stages:
            yield from (move for move in outputs if move != moves.PAUSE or (matchup.stream and not checker.seen.status))
        yield from (moves.FINISH, moves.LIMIT)
        yield from (move for move in faults if move != moves.UNREACHABLE or not world.script)

    def _host_options(self, world: World) -> Iterator[Move]:
        checker = world.checker
        if checker.seen.succeeded and checker.seen.calls:
            yield from (moves.RESULTS, moves.STOPPED, moves.INTERRUPT)
            yield from (moves.WAIT, moves.RESET) if checker.attempt is not None else ()
            return
        if not checker.seen.succeeded:
            yield moves.RETRY
        yield moves.NEXT_TURN

    def _alternate(self, copy: Callable[[], World], path: Path, faults: list[Move]) -> None:
        """One mend may undo another, which no single fault shows if each answers its own."""
        waited = copy()
        self._play(waited, (*path, moves.WAIT))
        copy = waited.copier()
        for fault in faults:
            world, longer = copy(), (*path, moves.WAIT, fault)
            if self._play(world, longer) and _is_free_mend(world) and (retry := _retry(world)):
                self._repeat(world, longer, retry, [path, (fault,)])

    def _repeat(self, world: World, path: Path, retry: Decision, attempts: list[Path]) -> None:
        """Merging forgets counts, so play failing attempts by turns until their real limit, or a cycle."""
        if any(move.kind == "host" for attempt in attempts for move in attempt):
            return  # a cycle through a tool round is progress, and the host's own choice
        # With no budget, what stops a retry may depend on the very fault. The route's end stops a failover.
        fault = retry.facts["class"] if retry.result == "failover" else _is_counted(world, retry) or tuple(attempts)
        if retry.result == "amend" and len(path) == 1:
            fault = tuple(attempts)  # its words decide which mends are tried when the first has not helped
        about = (retry.rule, retry.result, retry.facts["headers.sent"], fault)
        if about in self._repeated or (retry.rule, "endless") in self._repeated:
            return
        self._repeated.add(about)
        visited = set[Hashable]()
        for attempt in islice(cycle(attempts), self.bounds.repeats):
            position = (world.key(), self._counters(world), repr(world.mends), retry.rule, attempt)
            if position in visited and retry.result != "failover":  # it is the way back that makes the cycle
                self._repeated.add((retry.rule, "endless"))
                self.found.append((_endless(retry), Trace(self.matchup, path)))
                return
            visited.add(position)
            if not world.checker.waiting and not HOSTS[self.matchup.host].retries(world.checker.seen):
                break
            for move in (moves.WAIT if world.checker.waiting else moves.RETRY, *attempt):
                if world.checker.waiting and world.checker.attempt is None and move != moves.WAIT:
                    path += (moves.WAIT,)  # the back-off outlasted the host's retry
                    self._play(world, path)
                path += (move,)
                if move not in (moves.RETRY, *self._options(world, [move])) or not self._play(world, path):
                    return
            if (again := _retry(world)) is None:
                break
            retry = again
        else:
            return
        self.ended.add(str(about[0]))

    @cached_property
    def _largest(self) -> dict[str, int]:
        return {fact: max(named_bounds(self.policy, fact), default=-1) for fact in self.policy.facts_read}

    def _counters(self, world: World) -> Hashable:
        """Every count that could still end the retries, up to the largest value that a rule names."""
        policy, turn, settings = self.policy, world.turn, world.snapshot.settings
        budgets, remints = settings.budgets, world.engine.machine.state.remints
        counts = {
            "attempt.number": turn.attempts,
            "upstream.attempts": turn.attempts_here,
            "error.repeats": turn.complaints,
            "stall.duration": turn.stalled,
            "step.duration": world.engine.now - (turn.step_began or 0),
            "resumes.fruitless": turn.fruitless,
            **{SPENT_PREFIX + name: turn.spent.get(name, 0) for name in budgets.names},
        }
        most_faults = max((each.rule.faults for each in policy.rests), default=0)
        return (
            tuple(min(count, self._largest.get(fact, -1) + 1) for fact, count in counts.items()),
            tuple(turn.spent.get(name) for name in budgets.names if budgets.limit(name) is not None),
            tuple(remints.get(each.rule.id) for each in policy.remint if each.rule.limit is not None),
            tuple(min(health.faults, most_faults) for health in world.health),
            settings.limits.retry_tokens is not None and turn.retry_tokens,
        )


def _endless(retry: Decision) -> Finding:
    rule = str(retry.rule)
    if retry.result == "amend":
        message = f"`{rule}` can amend for ever, since its edits never stay made; give it a finite budget"
        return Finding("looping-mend", rule, message, retry.source)
    message = f"`{rule}` can retry for ever; give it a finite budget, or declare `unbounded: true`"
    return Finding("unbounded-retries", rule, message, retry.source)


def _retry(world: World) -> Decision | None:
    decision = world.checker.decided("recover")
    return decision if decision and ACTIONS[decision.result].tried_again_by else None


def _treatment(world: World) -> Hashable:
    """Faults that the policy treats alike at the start are represented by one of them later on."""
    decided = world.checker.decided
    if (retry := _retry(world)) and retry.result == "amend":
        return retry.result
    return tuple(each and each.rule for each in (decided("remint"), decided("rests"), decided("recover")))


def _is_counted(world: World, retry: Decision) -> bool:
    budget = next(entry.rule.budget for entry in world.engine.machine.policy.recover if entry.rule.id == retry.rule)
    return budget is not None and world.snapshot.settings.budgets.limit(budget) is not None


def _is_free_mend(world: World) -> bool:
    retry = _retry(world)
    return retry is not None and retry.result == "amend" and not _is_counted(world, retry)
