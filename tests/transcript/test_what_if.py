"""A replay under another policy must agree with a real run under that policy, or say `unknown`."""

import pytest

from reknit.basics.bundled import bundled
from reknit.policy.diagnostics import PolicyError
from reknit.standin.script import load_scenarios
from reknit.standin.virtual import Simulation
from reknit.transcript.opening import open_bytes
from reknit.transcript.player import policy_of
from reknit.transcript.report import report
from support import play, policy, scenario

ANSWER = [{"text": "Hello world"}, "finish"]
OUTAGE = [{"error": {"status": 503}}]
CUT = [{"text": "Hel"}, "eof"]
PAUSE = {"wait": "45s"}
CURSOR = {"upstream": "cursor", "host": "codex"}
SCENARIOS = [
    *load_scenarios(bundled("policies") / "scenarios" / "demo.yaml")[0].scenarios,
    scenario(*[OUTAGE] * 5, ANSWER, name="long outage", host="codex"),
    scenario(OUTAGE, name="endless outage", host="codex", turns=[{}, {"say": "Again"}]),
    scenario(CUT, CUT, ANSWER, name="two cuts", host="opencode"),
    scenario(["opening", PAUSE, *ANSWER], ANSWER, name="slow start", host="codex"),
    scenario([{"text": "So "}, PAUSE, *ANSWER], ANSWER, name="slow answer", host="codex"),
    scenario(["opening", "silence"], ANSWER, name="host leaves", turns=[{"leave_after": "50s"}]),
    scenario([{"error": {"status": 429, "headers": {"retry-after": "90"}}}], ANSWER, name="throttled", host="codex"),
    scenario(["call", "finish"], CUT, ANSWER, name="cut after a tool", host="claude-code"),
    scenario(["call", "results", *ANSWER], ANSWER, name="slow tool", turns=[{"rounds": [{"after": "5m"}]}], **CURSOR),
    scenario([*ANSWER, "silence"], name="run stays open", turns=[{}, {"say": "Again"}], **CURSOR),
]
POLICIES = [
    ("default",),
    ("cursor-cli",),
    ("fail-closed",),
    ("seamless",),
    ("buffered",),
    ("default", "budgets.server=0", "budgets.transport=0"),
    ("default", "budgets.server=1", "budgets.transport=1", "backoff.initial=10s"),
    ("default", "timeouts.read_idle=10s", "timeouts.held_run=1m"),
    ("default", "hold.batch=1s", "timeouts.linger=20s"),
]


def outcome(turn):
    sections = ("classify", "remint", "recover", "terminal.turn")
    decided = [(each.section, each.rule, each.result) for _, each in turn.decisions if each.section in sections]
    return turn.status, turn.attempts, turn.text, [(tool.name, tool.status) for tool in turn.tools], decided


@pytest.mark.slow
@pytest.mark.parametrize("played", SCENARIOS, ids=lambda each: each.name)
def test_every_pair_of_policies_replays_right_or_says_unknown(replay, played):
    runs = {chosen: Simulation(played, policy(*chosen)).run() for chosen in POLICIES}
    truths = {chosen: report(run.steps) for chosen, run in runs.items()}
    for recorded, run in runs.items():
        data = run.transcript()
        for other, truth in truths.items():
            turns = replay(data, policy(*other))
            if other == recorded:
                assert [turn.as_json() for turn in turns] == [turn.as_json() for turn in truth]
            for turn, true_turn in zip(turns, truth, strict=True):
                if turn.status == "unknown":
                    assert turn.reason
                    break
                assert outcome(turn) == outcome(true_turn), f"recorded under {recorded}, replayed under {other}"


def recorded(*attempts, **fields):
    return play(*attempts, **fields).simulation.transcript()


@pytest.mark.parametrize(
    ("attempts", "settings", "reason"),
    [
        ([OUTAGE], ["budgets.server=0"], "an attempt that the recording does not hold"),
        ([CUT], ["budgets.transport=0"], "does not hold that retry"),
        ([["opening", "silence"]], ["timeouts.read_idle=1s", "budgets.server=0"], "keeps waiting"),
    ],
)
def test_a_policy_that_needs_more_than_was_recorded_says_why(replay, attempts, settings, reason):
    (turn,) = replay(recorded(*attempts, settings=settings), policy())
    assert (turn.status, turn.attempts) == ("unknown", 1)
    assert reason in turn.reason


def test_a_fresh_answer_does_not_stand_in_for_a_continuation(replay):
    (turn,) = replay(recorded(CUT, ANSWER, host="codex"), policy("seamless"))
    assert turn.status == "unknown"
    assert "`continue`" in turn.reason


def test_calls_that_the_recorded_host_never_got_leave_the_turn_unknown(replay):
    data = recorded(["call", {"wait": "300ms"}, "reset"], settings=["hold.batch=1s"], **CURSOR)
    (turn,) = replay(data, policy())
    assert turn.status == "unknown"
    assert "their results" in turn.reason


@pytest.mark.parametrize(
    ("attempts", "other", "expected"),
    [
        ([OUTAGE, OUTAGE, ANSWER], ("default", "budgets.server=1"), ("failed", 2, "")),
        ([OUTAGE, OUTAGE, ANSWER], ("default", "backoff.initial=20s"), ("completed", 3, "Hello world")),
        ([CUT, ANSWER], ("buffered",), ("completed", 2, "Hello world")),
        ([["opening", PAUSE, *ANSWER]], ("default", "timeouts.read_idle=1s", "budgets.server=0"), ("failed", 1, "")),
    ],
)
def test_a_policy_that_needs_no_more_than_was_recorded_gets_an_answer(replay, attempts, other, expected):
    (turn,) = replay(recorded(*attempts, host="codex"), policy(*other))
    assert (turn.status, turn.attempts, turn.text) == expected


def test_the_turn_after_an_unknown_one_is_still_replayed(replay):
    data = recorded(OUTAGE, ANSWER, settings=["budgets.server=0"], turns=[{}, {"say": "Again"}])
    assert [(turn.status, turn.text) for turn in replay(data, policy())] == [
        ("unknown", ""),
        ("completed", "Hello world"),
    ]


def test_a_misspelt_budget_is_refused_on_a_recorded_policy_too():
    with pytest.raises(PolicyError, match="did you mean `server`"):
        policy_of(open_bytes("recording", recorded(ANSWER)), ["budgets.sever=1"])


DRIP = [cue for word in "abcdef" for cue in ({"text": word}, {"wait": "2s"})]
LEAVING = {
    "in a back-off": [OUTAGE],
    "in a silence": [OUTAGE, ["opening", "silence"]],
    "in an answer": [OUTAGE, [*DRIP, "finish"]],
}


@pytest.mark.parametrize("upstream", ["sse", "cursor"])
@pytest.mark.parametrize("initial", ["100ms", "900ms", "2s", "4s", "30s"])
@pytest.mark.parametrize("attempts", LEAVING.values(), ids=LEAVING)
def test_a_host_leaves_when_it_did_whatever_the_back_off(replay, attempts, initial, upstream):
    fields = {"turns": [{"leave_after": "10s"}, {"say": "Again", "leave_after": "10s"}], "upstream": upstream}
    data = recorded(*attempts, settings=["backoff.initial=1s"], **fields)
    other = policy("default", f"backoff.initial={initial}")
    (first, second), truth = replay(data, other), play(*attempts, profile=other, **fields).turns
    if first.status == "unknown":
        assert initial.endswith("ms"), "a longer back-off needs nothing that was not recorded"
    else:
        assert outcome(first) == outcome(truth[0])
    assert second.attempts >= 1


def test_the_turn_after_the_host_left_early_is_still_replayed(replay):
    fields = {"turns": [{"leave_after": "2s"}, {"say": "Again"}]}
    data = recorded(OUTAGE, OUTAGE, ANSWER, settings=["backoff.initial=1s"], **fields)
    turns = replay(data, policy("default", "backoff.initial=30s"))
    assert [(turn.status, turn.attempts, turn.text) for turn in turns] == [
        ("cancelled", 1, ""),
        ("completed", 1, "Hello world"),
    ]
