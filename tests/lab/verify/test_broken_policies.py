"""Each way in which a valid policy can be wrong, and the transcript that shows it."""

import pytest

from reknit import load_policy
from reknit.lab.verify.matchup import Matchup
from reknit.lab.verify.search import Bounds, Search
from reknit.lab.verify.verifier import verify
from reknit.lab.verify.witness import write_witness
from reknit.standin.hosts import HOSTS
from reknit.transcript.opening import open_recording
from reknit.transcript.player import Player, policy_of
from reknit.transcript.report import report

pytestmark = pytest.mark.slow
SHALLOW = Bounds(depth=1, brief_depth=0)


@pytest.fixture
def search(policy_file):
    def run(body, upstream="sse", host="sdk", depth=3):
        matchup = Matchup(upstream, host, HOSTS[host].dialect, thorough=True)
        return Search(load_policy(policy_file(body)), matchup, Bounds(depth=depth)).run()

    return run


@pytest.fixture
def witness(tmp_path):
    """The moves of the shortest trace with a finding of that kind, and the turns that its transcript replays to."""

    def replay(searched, kind):
        trace = min((trace for finding, trace in searched.found if finding.kind == kind), key=lambda x: len(x.path))
        step = write_witness(searched.policy, trace, file := tmp_path / "witness.jsonl")
        recording = open_recording(file)
        steps = list(Player(recording, policy_of(recording)).steps())
        assert steps[step].effects
        return [move.name for move in trace.path], report(steps)

    return replay


@pytest.mark.parametrize(
    "body", ["budgets: {transport: unlimited}", "recover: [{id: again, when: {class: connection}, do: resend}]"]
)
def test_retries_with_no_bound(search, witness, body):
    moves, (turn,) = witness(search(body, depth=1), "unbounded-retries")
    assert moves == ["reset", *["wait", "reset"] * 7]  # until no rule tells one count of attempts from the next
    assert [fault.fault_class for _, fault in turn.faults] == ["connection"] * 8


def test_host_retries_with_no_bound(search, witness):
    body = "recover: [{id: again, when: {output.delivered: true}, do: host_retry}]"
    moves, (turn,) = witness(search(body, depth=2), "unbounded-retries")
    assert "host retries" in moves
    assert (turn.attempts, turn.status) == (7, "interrupted")  # the cycle runs from one retry to the next


def test_a_rule_that_counts_attempts_is_bounded(policy_file):
    body = "recover: [{id: again, when: {class: eof, attempt.number: {below: 9}}, do: resend}]"
    result = verify(load_policy(policy_file(body)), SHALLOW)
    assert result.findings == []
    assert result.worst_case.attempts is None


def test_a_rule_about_one_error_and_model_is_reached(policy_file):
    body = """
classify: [{id: odd, when: {model: {glob: "x-*"}, error.message: {pattern: '(?i)^(re|un)starting \\d+'}}, class: odd}]
recover: [{id: again, when: {class: odd}, do: resend}]"""
    ((finding, trace),) = verify(load_policy(policy_file(body)), Bounds(depth=0, brief_depth=1)).findings
    assert (finding.kind, finding.subject, trace.matchup.model) == ("unbounded-retries", "again", "x-")


def test_an_unreached_rule_is_a_finding_only_if_it_has_no_budget(policy_file):
    body = """
recover:
  - {id: paid, when: {header.x-team: red}, do: resend, budget: server}
  - {id: free, when: {header.x-team: blue, attempt.number: {above: 1}}, do: resend}"""
    result = verify(load_policy(policy_file(body)), SHALLOW)
    assert [(finding.subject, trace) for finding, trace in result.findings] == [("free", None)]
    assert "paid" in result.unreached


def test_a_fault_with_no_class(search, witness):
    moves, (turn,) = witness(search("classify: [{id: early-eof, remove: true}]", depth=1), "no-class")
    assert moves == ["eof"]
    assert turn.faults[0][1].fault_class == "unclassified"


@pytest.mark.parametrize(
    "body",
    [
        "recover: [{id: give-up, remove: true}]",
        "terminal: {signals: [{id: final, remove: true}]}",
        "terminal: {turn: [{id: failed, remove: true}]}",
    ],
)
def test_a_fault_with_no_ending(search, witness, body):
    _, (turn,) = witness(search(body, depth=1), "no-ending")
    assert any(decision.rule is None for _, decision in turn.decisions)


@pytest.mark.parametrize("rule", ["after-cut-call", "after-poisoning"])
def test_a_poisoned_conversation_used_again(search, witness, rule):
    _, turns = witness(search(f"remint: [{{id: {rule}, remove: true}}]", "cursor"), "poisoned-reuse")
    assert turns[0].faults[0][1].fault_class in ("incomplete_tool", "poisoned")
    assert sum(turn.attempts for turn in turns) + (turns[-1].status == "unknown") == 2


@pytest.mark.parametrize(
    ("body", "upstream", "last_move"),
    [
        ("identity: {stopped: [{id: stopped-by-user, remove: true}]}", "sse", "user stops the tool"),
        ("terminal: {tools: [{id: all-well, status: completed}]}", "sse", "host leaves"),
        ("interrupts: [{id: abort-the-rest, do: abort, status: completed}]", "cursor", "user interrupts"),
    ],
)
def test_a_stopped_tool_reported_as_completed(search, witness, body, upstream, last_move):
    moves, turns = witness(search(body, upstream), "stopped-tool-completed")
    assert moves[-1] == last_move
    assert [tool.status for tool in turns[0].tools] == ["completed"]


@pytest.mark.parametrize("host", ["codex", "opencode", "claude-code"])
def test_a_final_that_the_host_would_retry(search, witness, host):
    searched = search(f"terminal: {{signals: [{{id: {host}-final, remove: true}}]}}", host=host, depth=2)
    _, (turn,) = witness(searched, "final-retried")
    assert turn.status == "failed"


def mends(*rules):
    made = (f"{{id: m{at}, when: {{{when}}}, do: amend, edits: [{edit}]}}" for at, (when, edit) in enumerate(rules))
    return f"recover: [{', '.join(made)}]"


@pytest.mark.parametrize(
    "body",
    [
        mends(("error.code: a", "{set: {top_p: 0}}"), ("error.code: a", "{set: {top_p: 1}}")),
        mends(("error.code: a", "{set: {top_p: 0}}"), ("error.code: b", "{set: {top_p: 1}}")),
        mends(("error.code: a", "{fill: {tools.*.strict: true}}"), ("error.code: b", "{remove: tools.*.strict}")),
    ],
)
def test_mends_that_undo_each_other_loop_only_without_the_cores_veto(search, witness, body, monkeypatch):
    assert search(body, depth=1).found == []
    monkeypatch.setattr("reknit.core.sending.mending.was_refused", lambda *tried: False)
    _, (turn,) = witness(search(body, depth=1), "looping-mend")
    amended = [decision.rule for _, decision in turn.decisions if decision.result == "amend"]
    assert amended[:4] == ["m0", "m1", "m0", "m1"]


@pytest.mark.parametrize("reached", ["error.code: a", "header.x-team: red"])
@pytest.mark.parametrize(
    ("other", "loops"), [("{remove: seed}", False), ("{set: {top_p: 0}}", False), ("{remove: top_p}", True)]
)
def test_a_mend_needs_no_budget_unless_it_can_be_undone(policy_file, reached, other, loops):
    body = mends(
        (reached, "{set: {top_p: 0}}, {drop: reasoning}"), (f"{reached}, dialect: chat", f"{other}, {{drop: item_id}}")
    )
    findings = verify(load_policy(policy_file(body)), SHALLOW).findings
    assert {finding.kind for finding, _ in findings} == ({"looping-mend"} if loops else set())


@pytest.mark.parametrize(
    "when",
    [
        "output.repeated: {at_least: 9000}, output.kind: reasoning",
        "output.text: {pattern: '^As an AI'}",
        "output.size: {above: 5000}",
    ],
)
def test_a_watch_rule_is_reached(search, witness, when):
    body = f"""
watch: [{{id: mine, when: {{{when}}}, class: odd}}]
recover: [{{id: again, when: {{class: odd}}, do: host_retry}}]"""
    _, (turn,) = witness(search(body, depth=1), "unbounded-retries")
    assert {(fault.fault_class, fault.end) for _, fault in turn.faults} == {("odd", "watched")}


def test_going_back_and_forth_with_no_bound(policy_file, witness):
    body = """
recover: [{id: fail-back, when: {class: connection}, do: failback}]
rests: [{id: rest-failing-upstream, remove: true}]"""
    searched = Search(
        load_policy(policy_file(body)), Matchup("sse", "sdk", "chat", fallbacks=1), Bounds(brief_depth=1)
    ).run()
    assert {finding.subject for finding, _ in searched.found} == {"fail-back"}
    _, (turn,) = witness(searched, "unbounded-retries")
    assert [decision.result for _, decision in turn.decisions].count("failback") >= 2


@pytest.mark.parametrize(
    "stop", ["spent.again: {below: 9}", "upstream.attempts: {below: 9}", "step.duration: {below: 2m}"]
)
def test_other_counts_can_bound_a_rule(search, stop):
    body = f"""
budgets: {{again: unlimited}}
recover: [{{id: again, when: {{class: eof, {stop}}}, do: resend, budget: again}}]"""
    searched = search(body, depth=1)
    assert (searched.found, "again" in searched.ended) == ([], True)


def test_a_limit_on_the_step_bounds_every_retry(policy_file):
    result = verify(load_policy(policy_file("budgets: {transport: unlimited}\nlimits: {step_time: 5m}")), SHALLOW)
    assert (result.findings, result.worst_case.step_ms) == ([], 300_000)
