"""From a fault to a rule, and the scenario that pins it."""

import asyncio
import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from debugger.kit import FINE, RESTARTING, opened, reknit, saved, traced
from reknit.basics.bundled import bundled
from reknit.lab.drafting import pattern_for
from reknit.policy.load import load_policy, policy_from_text
from reknit.policy.match import compile_pattern
from reknit_ui.tui.app import Debugger
from reknit_ui.view.library import Library
from reknit_ui.view.what_if import compare, replayed, starting_text
from support import DIALECTS, play

ROOT = Path(__file__).parents[2]
DEMOS = bundled("transcripts")
EXAMPLE = ROOT / "examples" / "gateway-restart.jsonl"
OLDER = ROOT / "tests" / "fixtures" / "v1" / "transcript.jsonl"


def assert_is_pinned(recording, folder, *flags):
    edit, test = folder / "edit.yaml", folder / "test.yaml"
    drafted = reknit("draft", recording, "-o", edit, "--scenario", test, *flags)
    assert (drafted.exit_code, drafted.stderr) == (0, "")
    assert len(edit.read_text().splitlines()) < 40
    assert [reknit(*each).exit_code for each in (("check", edit), ("test", test))] == [0, 0]
    assert reknit("test", test, "--profile", "default").exit_code == 1
    return load_policy(edit)


def test_a_drafted_rule_takes_the_fault_and_its_like_but_no_other(gateway, tmp_path):
    edited = assert_is_pinned(gateway, tmp_path, "--turn", 3)
    assert "parameters" not in (tmp_path / "test.yaml").read_text()  # no rule reads the tools' schemas
    assert edited.document.backoff.initial == 7
    for message, status in ((RESTARTING.replace("8f3a91", "00c2"), "completed"), ("Not allowed", "failed")):
        assert play([{"error": {"status": 403, "message": message}}], FINE, profile=edited).turn.status == status


def refusing(path, word, message, host, dialect="chat", **turn):
    refuses = [{"if": word, "error": {"status": 400, "message": message}}]
    asked = {"refuses": refuses, "dialect": dialect, "upstream_name": "gateway", "turns": [turn | {"retries": 0}]}
    return saved(path, FINE, host=host, **asked), asked


TEMPERATURE = ("temperature", "Unsupported parameter: 'temperature' is not supported with this model.")


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.slow
def test_a_refusal_gets_the_edit_that_default_keeps_for_agents(dialect, tmp_path):
    path, asked = refusing(tmp_path / "a.jsonl", *TEMPERATURE, "sdk", dialect, fields={"temperature": 0.2})
    edited = assert_is_pinned(path, tmp_path)
    assert [str(edit) for edit in edited.document.recover[0].edits] == ["remove: temperature"]
    assert "change what the host asked for" in (tmp_path / "edit.yaml").read_text()
    assert play(FINE, profile=edited, host="sdk", **asked).turn.status == "completed"


def test_an_edit_of_something_protected_is_drafted_only_on_request_and_a_resend_is_not_proposed(tmp_path):
    path, _ = refusing(tmp_path / "a.jsonl", "store", "Unknown parameter: 'store'.", "sdk", fields={"store": False})
    assert json.loads(reknit("draft", path, "--json").stdout)["action"] == "pass"
    assert str(assert_is_pinned(path, tmp_path, "--do", "amend").document.recover[0].edits[0]) == "remove: store"
    assert "something protected" in (tmp_path / "edit.yaml").read_text()
    assert "no edit that holds" in reknit("draft", path, "--do", "repair").stderr


def test_a_mend_that_worked_becomes_a_repair_for_that_model_upstream_and_kind_of_host(tmp_path):
    path, asked = refusing(tmp_path / "a.jsonl", *TEMPERATURE, "opencode", fields={"temperature": 0.2})
    edited = assert_is_pinned(path, tmp_path)

    def fate(**other):
        turn = play(FINE, profile=edited, **asked | {"host": "opencode"} | other).turn
        return turn.status, turn.attempts

    assert fate() == ("completed", 1)
    assert fate(model="another") == fate(upstream_name="another") == ("completed", 2)
    assert fate(host="sdk") == ("failed", 1)


def test_a_repair_for_an_agent_with_no_stand_in_gets_a_scenario_too(tmp_path):
    turn = {"fields": {"temperature": 0.2}, "headers": {"user-agent": "pi/1"}}
    path, _ = refusing(tmp_path / "a.jsonl", *TEMPERATURE, "sdk", **turn)
    assert assert_is_pinned(path, tmp_path).document.repairs[0].id == "my-repair"


@pytest.mark.parametrize(
    ("message", "turn", "edit"),
    [
        ("Missing required header x-session-ref", {}, "take: {header.x-session-ref: thread}"),
        (
            "Unexpected value(s) `new-2030` for the `anthropic-beta` header.",
            {"headers": {"anthropic-beta": "old-2020,new-2030"}},
            "remove: header.anthropic-beta, was: [new-2030]",
        ),
        (
            "messages.0.status: Extra inputs are not permitted",
            {"history": [{"role": "user", "content": "A", "status": "done"}]},
            'remove: "messages.*.status"',
        ),
    ],
)
def test_a_repair_holds_for_other_threads(message, turn, edit, tmp_path):
    refusal, asked = [{"error": {"status": 400, "message": message}}], {"dialect": "messages", "turns": [turn]}
    edited = assert_is_pinned(saved(tmp_path / "a.jsonl", refusal, FINE, host="claude-code", **asked), tmp_path)
    assert [str(each) for each in edited.document.repairs[0].edits] == [edit]


FAULTY = ["cut-answer", "cut-tool-call", "cursor-incomplete-tool", "cursor-resume", "silence", "spent-quota"]


@pytest.mark.parametrize(
    "path", [EXAMPLE, OLDER, *(DEMOS / f"demo-{name}.jsonl" for name in FAULTY)], ids=lambda path: path.stem
)
@pytest.mark.slow
def test_each_kind_of_fault_gets_a_short_draft_and_a_scenario(path, tmp_path):
    assert_is_pinned(path, tmp_path)


def test_a_draft_keeps_the_rules_of_a_users_own_file(tmp_path):
    own = tmp_path / "team.yaml"
    own.write_text("schema: reknit/v1\nextends: seamless\nrecover: [{id: ours, do: fail, before: give-up}]")
    (path := tmp_path / "turn.jsonl").write_bytes(
        play([{"error": {"status": 403}}], profile=str(own)).simulation.transcript()
    )
    own.unlink()
    rules = [rule.id for rule in assert_is_pinned(path, tmp_path).document.recover]
    assert (rules[0], rules[-2], "continue-after-cut" in rules) == ("my-auth", "ours", True)


def test_the_text_to_edit_for_an_older_recording_is_short_and_says_what_it_is():
    trace = traced(OLDER)
    text = starting_text(trace)
    assert compare(trace, replayed(trace, policy_from_text(text, "what-if.yaml")))[0].rules == []  # nothing is edited
    assert len(text.splitlines()) < 60
    assert "with an older" in text
    assert "name: what-if" in text


@pytest.mark.parametrize(
    ("message", "alike", "other"),
    [
        ("Retry in 20s (id: QxZ)", "Retry in 1.5s (id: abc)", "Retry never"),
        ("a.*b [c] \\d", "a.*b [c] \\d", "axb c 1"),
        ("余额不足42元\x1b\ntrace", "余额不足7元", "余额充足"),
    ],
)
def test_a_pattern_keeps_text_as_text_and_leaves_out_what_varies(message, alike, other):
    assert list(map(compile_pattern(pattern_for(message)), (message, alike, other))) == [True, True, False]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--turn", 2], "turn 2 has no fault"),
        (["--turn", 1], "holds turns 2 to 4"),
        (["--step", 999], "there is no step 999"),
        (["--do", "resned"], "did you mean `resend`?"),
        (["--do", "resume"], "this upstream keeps no conversation"),
    ],
)
def test_a_draft_that_cannot_be_made_says_why(gateway, flags, said):
    result = reknit("draft", gateway, *flags)
    assert (bool(result.exit_code), result.stdout) == (True, "")
    assert said in result.stderr


def test_an_action_that_a_limit_or_a_guard_vetoes_is_not_on_offer(tmp_path):
    slow = saved(tmp_path / "slow.jsonl", [{"text": "Hm"}, "pings"], settings=("limits.step_time=90s",))
    spent = saved(tmp_path / "spent.jsonl", [{"error": {"status": 429, "headers": {"retry-after": "86400"}}}])
    for path, action, reason in ((slow, "continue", "the step's limit"), (spent, "resend", "the guard")):
        drafted = json.loads(reknit("draft", path, "--json").stdout)
        assert action not in drafted["offered"]
        assert reason in drafted["vetoed"][action]


def test_the_drafts_own_budget_withdraws_no_action(tmp_path):
    path = saved(tmp_path / "down.jsonl", [{"error": {"status": 503}}])
    last = traced(path).turns[0].faults[-1][0]
    assert json.loads(reknit("draft", path, "--step", last, "--json").stdout)["rule"]["do"] == "resend"


def test_the_action_that_is_chosen_for_you_acts():
    trace = traced(DEMOS / "demo-loop.jsonl")
    drafted = policy_from_text(reknit("draft", DEMOS / "demo-loop.jsonl").stdout, "what-if.yaml")
    assert compare(trace, replayed(trace, drafted))[0].rules[0].text.startswith("my-loop acted")


@pytest.mark.anyio
@pytest.mark.slow
async def test_in_the_terminal_one_key_leads_from_the_fault_to_a_tested_rule(gateway, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    debugger = Debugger(Library(gateway))
    async with debugger.run_test(size=(140, 40)) as pilot:
        for keys, shown in (
            ("c", "What should the rule do?"),
            ("enter", "my-auth acted"),
            ("s", "completed (assumed)"),
            ("p", "what-if.yaml"),
            ("]", "do the same in turn 4. They part in turn 3"),
            ("escape", "turn 4 of 4"),
            ("w", "my edit"),
            ("enter", "They part in turn 3"),
            ("t", "2 the same"),
        ):
            await pilot.press(keys)
            async with asyncio.timeout(30):
                while shown not in debugger.export_screenshot().replace("&#160;", " "):
                    await pilot.pause(0.05)
    assert reknit("test", next(tmp_path.glob("*/what-if-test.yaml"))).exit_code == 0


def test_in_a_browser_one_key_leads_from_the_fault_to_a_tested_rule(start, page, gateway, tmp_path):
    opened(page, start("web", gateway))
    expect(page.get_by_role("button", name="Draft a rule")).to_have_count(1)
    page.keyboard.press("c")
    expect(page.locator("#fates")).to_contain_text("my-auth acted at step")
    assert page.input_value("#yaml") == reknit("draft", gateway).stdout
    expect(page.locator("#offers button")).to_have_text(["resend", "host_retry", "pass", "fail"])
    expect(page.locator(".side .badge")).to_have_text(["✗ failed", "? unknown"])
    page.check("#suppose")
    expect(page.locator(".side .badge")).to_have_text(["✗ failed", "✓ completed (assumed)"])
    page.keyboard.press("t")  # while the checkbox has the focus
    expect(page.locator("#findings")).to_contain_text("3 turns in 1 file: 2 the same")
    page.click("#pin")
    for button in ("#save-scenario", "#download"):
        with page.expect_download() as download:
            page.click(button)
        download.value.save_as(tmp_path / download.value.suggested_filename)
    assert reknit("test", tmp_path / "what-if-test.yaml").exit_code == 0

    text = page.input_value("#yaml")
    page.fill("#yaml", text.replace("error.status: 403", "error.status: 404"))
    expect(page.locator("#fates")).to_contain_text("it wants error.status: 404, but error.status is 403")
    page.fill("#yaml", text.replace("do: resend", "do: resume"))
    expect(page.locator("#fates")).to_contain_text("`resume` is vetoed, since this upstream keeps no conversation")
    page.click("#offers >> text=host_retry")
    expect(page.locator("#fates")).to_contain_text(": host_retry")
    page.click("#undo")
    expect(page.locator("#fates")).to_contain_text("`resume` is vetoed")

    page.set_viewport_size({"width": 700, "height": 800})
    assert page.evaluate(
        "[...document.querySelectorAll('html, #what-if')].every((e) => e.scrollWidth <= e.clientWidth)"
    )
    assert page.locator("#sides").bounding_box()["height"] > 200


def test_an_edit_is_tried_on_the_examples_while_they_are_listed(start, page, tmp_path):
    opened(page, start("web", "--data-dir", tmp_path) + "#recording=demo-spent-quota.jsonl")
    page.keyboard.press("c")
    page.click("#survey")
    expect(page.locator("#findings")).to_contain_text("demo-spent-quota.jsonl, turn 1: failed")
