"""Prometheus metrics, counted from the core's notes."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from reknit.basics.plaintext import one_line
from reknit.core.interface.commands import Close
from reknit.core.interface.notes import Began, Decision, Fault, Settled
from reknit.core.interface.tokens import Tokens
from reknit.proxy.telemetry.story import Story
from reknit.wire.effects import Effect, OpenUpstream

_SECONDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600)
_MOST_MODELS = _LONGEST_NAME = 100
_OTHER = "(other)"


class Metrics:
    """Labels hold names from policies and routes. A model's name is the host's own text, so it is given a bound."""

    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        self._turns = self._counter("turns", "Turns begun.", "host")
        self._endings = self._counter("endings", "Requests and waits that ended, by status.", "status", "outcome")
        self._attempts = self._counter("attempts", "Upstream attempts.", "mode")
        self._faults = self._counter("faults", "Attempts that failed.", "class")
        self._recoveries = self._counter("recoveries", "Decisions about faults.", "action", "rule")
        self._guards = self._counter("guards", "Faults at which a guard held.", "rule")
        self._spent = self._counter("budgets_spent", "Turns that failed with a spent budget.", "class")
        by_place = "model", "upstream", "source"
        self._tokens = self._counter("tokens", "Input and output tokens of all attempts.", *by_place)
        self._retry_tokens = self._counter("retry_tokens", "Those of failed attempts that were retried.", *by_place)
        self._models: set[str] = set()
        self.store_failures = self._counter("store_failures", "Store operations that failed.")
        self.record_failures = self._counter("record_failures", "Recordings that could not be written.")
        self.shadow_differences = self._counter("shadow_differences", "Times that the shadow policy differed.")
        self.held_runs = Gauge("reknit_held_runs", "Runs waiting for tools.", registry=self._registry)
        self.active = Gauge("reknit_active_requests", "Requests under way.", registry=self._registry)
        self.tasks = Gauge("reknit_tasks", "Tasks on the event loop.", registry=self._registry)
        self.first_byte = self._histogram("first_byte_seconds", "From a request to its response headers.")
        self.duration = self._histogram("request_seconds", "From a request to its ending.")

    def count(self, effect: Effect, story: Story) -> None:
        """Before the story has heard of it, so that tokens go to the attempt that spent them."""
        match effect:
            case Began(kind="new"):
                self._turns.labels(effect.host).inc()
            case Settled(_, status, outcome):
                self._endings.labels(status, outcome).inc()
            case OpenUpstream(command):
                self._attempts.labels(command.mode).inc()
                self._count_tokens(story, story.wasted, on_retries=True)
            case Close():
                self._count_tokens(story, effect.cost.in_all)
            case Fault():
                self._faults.labels(effect.fault_class).inc()
            case Decision(section="guards"):
                self._guards.labels(effect.rule).inc()
            case Decision(section="recover"):
                self._recoveries.labels(effect.result, effect.rule or "").inc()
                if effect.result == "fail" and effect.facts.get("budget.spent"):
                    self._spent.labels(effect.facts.get("class")).inc()

    def _count_tokens(self, story: Story, tokens: Tokens, *, on_retries: bool = False) -> None:
        """A name that the upstream refuses costs no tokens, and so takes no label from a real model."""
        if not any(tokens):
            return
        model = one_line(story.mask(story.model), _LONGEST_NAME)
        if len(self._models) < _MOST_MODELS:
            self._models.add(model)
        for source, number in tokens._asdict().items():
            labels = model if model in self._models else _OTHER, story.upstream, source
            self._tokens.labels(*labels).inc(0 if on_retries else number)
            self._retry_tokens.labels(*labels).inc(number if on_retries else 0)

    def render(self) -> bytes:
        return generate_latest(self._registry)

    def _counter(self, name: str, description: str, *labels: str) -> Counter:
        return Counter(f"reknit_{name}", description, labels, registry=self._registry)

    def _histogram(self, name: str, description: str) -> Histogram:
        return Histogram(f"reknit_{name}", description, buckets=_SECONDS, registry=self._registry)
