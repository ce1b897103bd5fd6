"""Breadth-first search of one matchup."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field

from reknit.core.notes import Decision
from reknit.lab.verify import moves
from reknit.lab.verify.findings import Finding
from reknit.lab.verify.logic import largest_bound
from reknit.lab.verify.matchup import Matchup
from reknit.lab.verify.moves import Move
from reknit.lab.verify.world import World
from reknit.policy.actions import ACTIONS
from reknit.policy.compiled import Policy
from reknit.standin.hosts import HOSTS

Path = tuple[Move, ...]


@dataclass(frozen=True)
class Bounds:
    depth: int = 16  # moves in a row, on a thorough matchup
    brief_depth: int = 2  # on the others
    repeats: int = 200  # of one failing attempt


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
        faults = moves.faults_for(self.policy, self.matchup.upstream)
        typical: dict[Hashable, Move] = {}
        frontier: list[tuple[Callable[[], World], Path]] = [] if self.found else [(start.copier(), ())]
        known = {start.key()} if frontier else set()
        while frontier and self.depth < (self.bounds.depth if self.matchup.thorough else self.bounds.brief_depth):
            self.depth += 1
            level, frontier = frontier, []
            for copy, path in level:
                is_early = len(path) < 2 and all(move.kind in ("output", "pause") for move in path)
                for move in list(self._options(copy(), faults if is_early else list(typical.values()))):
                    world, longer = copy(), (*path, move)
                    if not self._play(world, longer):
                        continue
                    if not path and move in faults:
                        typical.setdefault(_treatment(world), move)
                    retry, key = _retry(world), world.key()
                    if key not in known:
                        known.add(key)
                        frontier.append((world.copier(), longer))
                    if retry:
                        self._repeat(world, longer, retry)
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

    def _repeat(self, world: World, path: Path, retry: Decision) -> None:
        """Merging forgets counts, so play a failing attempt again and again until its real limit, or a cycle."""
        attempt, counted = world.since_open, _is_counted(world, retry)
        if any(move.kind == "host" for move in attempt):
            return  # a cycle through a tool round is progress, and the host's own choice
        about = (retry.rule, retry.result, retry.facts["headers.sent"], counted or attempt)
        if about in self._repeated or (retry.rule, "endless") in self._repeated:
            return
        self._repeated.add(about)
        visited, bounds = set[Hashable](), _counter_bounds(self.policy)
        for _ in range(self.bounds.repeats):
            if (position := (world.key(), _counters(world, bounds))) in visited:
                self._repeated.add((retry.rule, "endless"))
                message = f"`{retry.rule}` can retry for ever; give it a finite budget, or declare `unbounded: true`"
                finding = Finding("unbounded-retries", str(retry.rule), message, retry.source)
                self.found.append((finding, Trace(self.matchup, path)))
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


def _retry(world: World) -> Decision | None:
    decision = world.checker.decided("recover")
    return decision if decision and ACTIONS[decision.result].tried_again_by else None


def _treatment(world: World) -> Hashable:
    """Faults that the policy treats alike at the start are represented by one of them later on."""
    decided = world.checker.decided
    return tuple(each and each.rule for each in (decided("remint"), decided("recover")))


def _is_counted(world: World, retry: Decision) -> bool:
    budget = next(entry.rule.budget for entry in world.engine.machine.policy.recover if entry.rule.id == retry.rule)
    return budget is not None and world.snapshot.settings.budgets.limit(budget) is not None


def _counter_bounds(policy: Policy) -> list[int]:
    return [largest_bound(policy, fact) for fact in ("attempt.number", "stall.duration", "resumes.fruitless")]


def _counters(world: World, bounds: list[int]) -> Hashable:
    """Every count that could still end the retries. Past the largest value that a rule names, more changes nothing."""
    machine, turn, budgets = world.engine.machine, world.turn, world.snapshot.settings.budgets
    counts = zip((turn.attempts, turn.stalled, turn.fruitless), bounds, strict=True)
    return (
        tuple(min(count, bound + 1) for count, bound in counts),
        tuple(turn.spent.get(name) for name in budgets.names if budgets.limit(name) is not None),
        tuple(machine.state.remints.get(each.rule.id) for each in machine.policy.remint if each.rule.limit is not None),
    )
