"""The counts, deadlines and guards of `cursor-cli` and `endless`, and what counts as the same turn."""

import pytest

from cursor.desk import Desk, classes, history_of, kinds, modes, requests, rules, run, written
from cursor.frames import HEARTBEAT, called, result, result_text, said, text, user
from reknit import load_policy
from reknit.core.interface.notes import Fault
from reknit.wire import effects as fx
from reknit.wire.inputs import Pulse

ANSWER = [{"text": "Done."}, "finish"]
UNAVAILABLE = {"error": {"code": "unavailable"}}
NOTICE = "The previous response was interrupted. Continue from where you left off without repeating completed content."
REMINDER = "<system-reminder>Plan mode is off.</system-reminder>"


def parts(*words):
    return user([{"type": "text", "text": each} for each in words])


@pytest.mark.parametrize(
    ("end", "fault", "attempts"),
    [("eof", "eof", 11), ("reset", "connection", 11), (UNAVAILABLE, "server_error", 4), ("silence", "stall", 4)],
)
def test_a_turn_has_ten_transport_and_three_server_retries(end, fault, attempts):
    played = run([end], settings=["hold.headers=1h"])
    [seen] = played.responses
    assert classes(played) == [fault] * attempts
    assert (seen.status, seen.headers["x-should-retry"], seen.error.code) == (400, "false", "retry_budget_spent")


def test_the_two_budgets_are_separate():
    played = run(*[["eof"]] * 10, *[[UNAVAILABLE]] * 3, ANSWER)
    assert (played.turn.status, played.turn.attempts) == ("completed", 14)


def test_host_retries_share_the_budget_and_output_refills_nothing():
    played = run(*[["eof"], [{"text": "Half"}, "reset"]] * 10)
    assert (len(played.turns), played.turn.status, played.turn.attempts) == (1, "failed", 11)
    assert kinds(played) == ["new"] + ["retry"] * 5


def test_checkpoints_refill_nothing():
    played = run(*([{"checkpoint": str(number)}, "reset"] for number in range(20)))
    assert modes(played) == ["send"] + ["resume"] * 10


def test_tool_steps_refill_the_budget_only_by_default():
    attempts = [*[["call", "results", "reset"]] * 15, ANSWER]
    assert (run(*attempts).turn.status, run(*attempts).turn.attempts) == ("failed", 11)
    assert run(*attempts, profile="default").turn.status == "completed"


def test_the_next_user_turn_has_a_whole_budget():
    assert [turn.attempts for turn in run(["eof"], turns=[{"say": "1"}, {"say": "2"}]).turns] == [11, 11]


@pytest.mark.parametrize("host", ["sdk", "codex", "opencode", "claude-code"])
@pytest.mark.parametrize("script", [["eof"], [{"text": "Half"}, "eof"]], ids=["before headers", "after headers"])
def test_every_host_reads_a_spent_budget_as_final(host, script):
    played = run(script, host=host)
    assert not played.simulation.agent.host.retries(played.responses[-1])
    assert (played.turn.status, played.turn.attempts) == ("failed", 11)


def test_claude_code_is_spared_the_400_that_it_would_retry():
    assert run(["eof"], host="claude-code", settings=["budgets.transport=1"]).responses[-1].status == 502


def test_backoff_doubles_up_to_a_minute_with_a_fifth_of_jitter():
    waits = [each.wait for each in run(["eof"]).decided("recover")][:-1]
    bases = [min(1000 << number, 60_000) for number in range(10)]
    assert all(base <= wait <= base * 1.2 for base, wait in zip(bases, waits, strict=True))


def test_every_inbound_frame_renews_thirty_seconds_of_read_idle():
    desk = Desk().ask(user("Go"))
    for _ in range(10):
        desk.wait(29_999).send(HEARTBEAT)
    assert classes(desk.wait(29_999)) == []
    assert classes(desk.wait(1)) == ["stall"]


def test_answers_to_our_own_pings_do_not_renew_read_idle():
    desk = Desk().ask(user("Go")).wait(29_000)
    assert classes(desk.feed(Pulse(desk.attempt, on_stream=False)).wait(1000)) == ["stall"]


def test_the_watchdog_ends_a_dead_connection_whatever_read_idle_says():
    desk = Desk("cursor-cli", "timeouts.read_idle=10m").ask(user("Go")).wait(100_000)
    assert classes(desk.feed(Pulse(desk.attempt, on_stream=False)).wait(119_999)) == []
    [fault] = desk.wait(1).effects(Fault)
    assert (fault.end, fault.fault_class) == ("transport_timeout", "connection")


def test_a_held_run_is_subject_to_the_watchdog_but_not_to_read_idle():
    desk = Desk().hold("a")
    assert desk.wait(119_999).engine.machine.open_attempt == 1
    assert desk.wait(1).engine.machine.open_attempt is None


def test_a_held_run_expires_and_the_turn_is_rebuilt():
    script = ["call", "results", *ANSWER]
    assert modes(run(script, ANSWER, turns=[{"rounds": [{"after": "29m"}]}])) == ["send"]
    late = run(script, ANSWER, turns=[{"rounds": [{"after": "31m"}]}])
    assert (classes(late), modes(late), late.turn.status) == (["run_lost"], ["send", "rebuild"], "completed")


@pytest.mark.parametrize("notice", [[NOTICE], [NOTICE, REMINDER, REMINDER], [f"{NOTICE}\n{REMINDER}"]])
def test_the_interruption_notice_stays_on_the_original_budget(notice):
    played = run([{"text": "Half"}, "eof"], host="opencode", turns=[{"say": "The task", "notice": notice}])
    assert (len(played.turns), played.turn.attempts) == (1, 11)
    for opened, request in list(zip(played.effects(fx.OpenUpstream), requests(played), strict=True))[1:]:
        sent = request.action.send.message.text
        assert sent == "\n\n".join(notice)
        assert "".join([*history_of(opened)[0], sent]).count("The task") == 1


@pytest.mark.parametrize(
    "message",
    [
        user("Something else"),
        user("Go"),
        parts(NOTICE, "and add tests"),
        parts(NOTICE, f"{REMINDER} add tests {REMINDER}"),
        user([{"type": "text", "text": NOTICE}, {"type": "image_url", "image_url": {"url": "data:image/png;base64,"}}]),
    ],
    ids=["follow-up", "same words", "notice and text", "text between reminders", "attachment"],
)
def test_anything_else_after_a_requested_retry_is_a_new_turn(message):
    desk = Desk().ask(user("Go")).send(text("Half")).close().ask(user("Go"), said("Half"), message)
    assert kinds(desk) == ["new", "new"]


def test_a_notice_that_we_did_not_ask_for_is_a_new_turn():
    assert kinds(run(ANSWER, host="opencode", turns=[{"say": "Go"}, {"say": NOTICE}])) == ["new", "new"]


def test_a_system_update_after_results_goes_with_them_and_starts_no_turn():
    update = "<system-update>The date changed.</system-update>"
    desk = Desk().hold("a").ask(user("Go"), called("a"), result("a"), user(update))
    assert kinds(desk) == ["new", "step"]
    assert result_text(written(desk)[0]) == f"ok\n\n{update}"


@pytest.mark.parametrize("profile", ["cursor-cli", "endless"])
@pytest.mark.parametrize(
    "stated",
    [
        {"code": "unauthenticated"},
        {"code": "permission_denied"},
        {"status": 401},
        {"status": 403, "message": "sign_in_policy_violation"},
        {"code": "internal", "reason": 12},
        {"code": "unavailable", "retryable": False},
        {"code": "invalid_argument", "reason": 5},
        {"code": "failed_precondition"},
    ],
)
def test_auth_and_final_errors_end_the_turn_at_once(profile, stated):
    played = run([{"error": stated}], profile=profile)
    assert (played.turn.status, played.turn.attempts) == ("failed", 1)


@pytest.mark.parametrize("profile", ["cursor-cli", "endless"])
@pytest.mark.parametrize("again", [[], [{"checkpoint": "same"}]], ids=["no checkpoint", "the same checkpoint"])
def test_two_resumes_without_progress_end_the_turn(profile, again):
    played = run([{"checkpoint": "same"}, "reset"], [*again, "reset"], profile=profile)
    assert (modes(played), rules(played, "guards")) == (["send", "resume", "resume"], ["no-progress"])


def test_three_minutes_of_consecutive_stalls_end_even_an_endless_turn():
    played = run(["silence"], profile="endless")
    assert (classes(played), rules(played, "guards")) == (["stall"] * 6, ["stall-window"])


def test_stalls_that_are_not_consecutive_do_not_add_up():
    played = run(*[["silence"]] * 5, ["reset"], *[["silence"]] * 5, ANSWER, profile="endless")
    assert played.turn.status == "completed"


def test_endless_lifts_both_counts():
    played = run(*[["eof"], [UNAVAILABLE]] * 20, ANSWER, profile="endless")
    assert (played.turn.status, played.turn.attempts) == ("completed", 41)


@pytest.mark.parametrize(("value", "attempts"), [("1", 16), ("true", 16), ("0", 11), ("", 11)])
def test_the_environment_switch_lifts_the_counts_and_no_guard(value, attempts):
    profile = load_policy("cursor-cli", environment={"CURSOR_ENDLESS_RETRIES": value})
    assert run(*[["eof"]] * 15, ANSWER, profile=profile).turn.attempts == attempts
    assert run([{"checkpoint": "same"}, "reset"], profile=profile).turn.attempts == 3


def test_retry_info_sets_the_least_wait():
    played = run([{"error": {"code": "unavailable", "retry_after": "7500ms"}}], ANSWER)
    assert played.decided("recover")[0].wait == 7500
