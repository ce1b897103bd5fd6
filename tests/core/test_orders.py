"""A person says "retry now" or "give up"."""

import pytest

from reknit.transcript.opening import open_bytes
from reknit.transcript.player import Player, policy_of
from reknit.transcript.report import report
from reknit.transcript.scrub import scrub
from sse.kit import ANSWER, error
from support import play, policy

SLOW = ("backoff.initial=20s", "backoff.jitter=0")
BUSY = [error(503)]
HOSTS = ("sdk", "codex", "opencode", "claude-code")


def replayed(played, under=None):
    recording = open_bytes("played", played.simulation.transcript())
    return report(Player(recording, under or policy_of(recording)).steps())[-1]


def took(played):
    return played.simulation.steps[-1].at


@pytest.mark.parametrize("upstream", ["sse", "cursor"])
@pytest.mark.parametrize("first", [BUSY, ["silence"], ["opening", "silence"], ["pings"], [{"text": "Hel"}, "silence"]])
def test_retry_now_ends_a_wait_or_a_silence_and_replays_exactly(first, upstream):
    played = play(first, ANSWER, settings=SLOW, host="codex", upstream=upstream, turns=[{"retry_now_after": "7s"}])
    assert (played.turn.status, played.turn.text, played.turn.attempts) == ("completed", "Hello, world.", 2)
    assert 7000 <= took(played) < 8000
    assert replayed(played).as_json() == played.turn.as_json()


def test_retry_now_skips_a_wait_that_the_upstream_asked_for():
    limit = [error(429, headers={"retry-after": "7200"})]
    played = play(limit, ANSWER, profile="patient", turns=[{"retry_now_after": "1m"}])
    assert (played.turn.status, took(played), played.turn.waited) == ("completed", 60_000, 60_000)


@pytest.mark.parametrize(
    ("before", "fields"),
    [
        ([], {"settings": ("budgets.server=0", "budgets.transport=0")}),
        (["native_exec", "unknown_frame"], {"upstream": "cursor"}),
    ],
    ids=["spent-budget", "barrier"],
)
def test_an_attempt_that_could_not_be_made_again_is_left_running(before, fields):
    played = play([*before, {"wait": "9s"}, *ANSWER], turns=[{"retry_now_after": "5s"}], **fields)
    assert (played.turn.status, played.turn.attempts, played.turn.faults) == ("completed", 1, [])


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("profile", ["default", "seamless"])
@pytest.mark.parametrize("after", ["5s", "70s"], ids=["before-headers", "after-keep-alives"])
@pytest.mark.parametrize("stuck", [BUSY, ["pings"], [{"text": "Hel"}, "call", "pings"]])
def test_give_up_stops_every_host_for_good(stuck, after, profile, host):
    played = play(stuck, profile=profile, settings=SLOW, host=host, turns=[{"give_up_after": after}])
    assert (played.turn.status, played.turn.faults[-1][1].fault_class) == ("failed", "given_up")
    assert took(played) == int(after[:-1]) * 1000
    assert b"the user chose to give up" in played.responses[-1].raw
    assert not played.responses[-1].calls
    assert replayed(played).as_json() == played.turn.as_json()


def test_a_rule_that_retries_everything_cannot_overrule_the_person(tmp_path):
    (file := tmp_path / "stubborn.yaml").write_text(
        "schema: reknit/v1\nextends: default\nunbounded: true\nrecover: [{id: always, do: [resend, host_retry]}]"
    )
    played = play(["silence"], ANSWER, profile=str(file), turns=[{"give_up_after": "5s"}])
    assert (played.turn.status, played.turn.attempts) == ("failed", 1)


@pytest.mark.parametrize(("order", "status"), [("retry_now_after", "completed"), ("give_up_after", "failed")])
def test_a_policy_from_before_orders_existed_obeys_them(order, status, request):
    frozen = (request.config.rootpath / "tests/fixtures/v1/transcript.jsonl").read_bytes()
    played = play(["opening", "silence"], ANSWER, profile=policy_of(open_bytes("old", frozen)), turns=[{order: "50ms"}])
    assert (played.turn.status, took(played)) == (status, 50)


def test_under_another_policy_the_person_gives_up_at_the_same_moment():
    played = play(BUSY, settings=("backoff.jitter=0",), turns=[{"give_up_after": "10s"}])
    slower, faster = replayed(played, policy("default", *SLOW)), replayed(played, policy("default", "backoff.max=1s"))
    assert (played.turn.attempts, slower.attempts, slower.status) == (4, 1, "failed")
    assert faster.status == "unknown"


def test_under_another_policy_a_retry_that_was_already_made_is_not_ended():
    played = play(BUSY, ANSWER, settings=SLOW, turns=[{"retry_now_after": "7s"}])
    sooner = replayed(played, policy())
    assert (sooner.status, sooner.attempts) == ("completed", 2)


def test_scrubbing_keeps_the_orders():
    played = play(BUSY, settings=SLOW, turns=[{"retry_now_after": "2s", "give_up_after": "4s"}])
    data = scrub(open_bytes("played", played.simulation.transcript())).data
    assert data.index(b'"type":"retry_now"') < data.index(b'"type":"give_up"')
