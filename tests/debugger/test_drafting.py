"""From a fault to a rule, and what-if's honesty about turns, settings and assumptions."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from reknit.bundled import bundled
from reknit.lab.drafting import pattern_for
from reknit.policy.load import load_policy, profile_names
from reknit.policy.match import compile_pattern
from reknit.standin.live import play_host
from reknit_ui.cli.main import app
from reknit_ui.tui.app import Debugger
from reknit_ui.view.library import Library
from reknit_ui.view.what_if import compare, replayed, starting_text, under_profile
from support import play, policy, proxied, scenario

ROOT = Path(__file__).parents[2]
DEMOS = bundled("transcripts")
OLDER = [ROOT / "examples" / "gateway-restart.jsonl", ROOT / "tests" / "fixtures" / "v1" / "transcript.jsonl"]
RESTARTING = 'Gateway "eu" (a|b) is restarting: #[x], request id req_8f3a91 <img src=x onerror=alert()>'
FINE = [{"text": "Fine."}, "finish"]


def reknit(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def traced(path):
    return Library(path).trace(path.name)


@pytest.fixture(scope="module")
def conversation(tmp_path_factory):
    """Three turns through a real proxy with `--set` values. A gateway refuses the second."""
    folder = tmp_path_factory.mktemp("data")
    turns = [{"say": say} for say in ("Hello", "Migrate", "Again")]
    script = scenario(FINE, [{"error": {"status": 403, "message": RESTARTING}}], FINE, turns=turns)

    async def record():
        async with proxied(script, folder, settings=["backoff.initial=7ms"]) as rig:
            await play_host(script, rig.url)

    with ThreadPoolExecutor() as pool:  # the browser's loop may be running in this thread
        pool.submit(asyncio.run, record()).result()
    (path,) = folder.rglob("*.jsonl")
    return path


def assert_is_pinned(recording, folder, *flags):
    edit, test = folder / "edit.yaml", folder / "test.yaml"
    drafted = reknit("draft", recording, "-o", edit, "--scenario", test, *flags)
    assert (drafted.exit_code, drafted.stderr) == (0, "")
    assert len(edit.read_text().splitlines()) < 40
    assert [reknit(*each).exit_code for each in (("check", edit), ("test", test))] == [0, 0]
    assert reknit("test", test, "--profile", "default").exit_code == 1
    return load_policy(edit)


def test_a_drafted_rule_takes_the_fault_and_its_like_but_no_other(conversation, tmp_path):
    edited = assert_is_pinned(conversation, tmp_path, "--turn", 2)
    assert edited.document.backoff.initial == 7
    for message, status in ((RESTARTING.replace("8f3a91", "00c2"), "completed"), ("Not allowed", "failed")):
        assert play([{"error": {"status": 403, "message": message}}], FINE, profile=edited).turn.status == status


FAULTY = ["cut-answer", "cut-tool-call", "cursor-incomplete-tool", "cursor-resume", "silence", "spent-quota"]


@pytest.mark.parametrize(
    "path", [*OLDER, *(DEMOS / f"demo-{name}.jsonl" for name in FAULTY)], ids=lambda path: path.stem
)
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


@pytest.mark.parametrize("path", OLDER, ids=lambda path: path.stem)
def test_the_text_to_edit_for_an_older_recording_is_short_and_says_what_it_is(path):
    text = starting_text(traced(path))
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
        (["--turn", 1], "turn 1 has no fault"),
        (["--turn", 4], "has 3 turns"),
        (["--do", "resned"], "did you mean `resend`?"),
        (["--do", "resume"], "this upstream keeps no conversation"),
    ],
)
def test_a_draft_that_cannot_be_made_says_why(conversation, flags, said):
    result = reknit("draft", conversation, *flags)
    assert (bool(result.exit_code), result.stdout) == (True, "")
    assert said in result.stderr


@pytest.mark.parametrize("profile", [name for name in profile_names() if name != "seamless"])
def test_a_success_is_assumed_only_on_request_and_is_labelled(profile):
    command = ("replay", DEMOS / "demo-cut-answer.jsonl", "--profile", profile)
    plain, supposed = (
        json.loads(reknit(*command, "--json", *more).stdout)["turns"][0] for more in ([], ["--suppose-success"])
    )
    assert (plain["status"], "assumed" in plain) == ("unknown", False)
    assert (supposed["status"], supposed["assumed"], supposed["attempts"]) == ("completed", True, 2)
    assert "completed (assumed)" in reknit(*command, "--suppose-success").stdout


def test_a_profile_is_replayed_with_the_recorded_settings():
    trace = traced(DEMOS / "demo-silence.jsonl")
    profile, note = under_profile(trace, "default")
    assert "timeouts.read_idle=600ms" in note
    assert compare(trace, replayed(trace, profile))[0].parted_at is None


def test_a_long_run_is_shown_to_its_end(tmp_path):
    attempts = [[{"error": {"status": 503}}]] * 120
    (path := tmp_path / "long.jsonl").write_bytes(play(*attempts, FINE, profile="endless").simulation.transcript())
    trace = traced(path)
    recorded = compare(trace, replayed(trace, policy()))[0].sides[0]
    assert len(recorded.rows) > 300
    assert recorded.rows[-1][0] == trace.rows[-1].first


@pytest.mark.anyio
async def test_in_the_terminal_one_key_leads_from_the_fault_to_a_tested_rule(conversation, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    debugger = Debugger(Library(conversation))
    async with debugger.run_test(size=(140, 40)) as pilot:
        for keys, shown in (
            ("c", "What should the rule do?"),
            ("enter", "my-auth acted"),
            ("s", "completed (assumed)"),
            ("t", "what-if.yaml"),
            ("a", "2 the same"),
        ):
            await pilot.press(keys)
            async with asyncio.timeout(30):
                while shown not in debugger.export_screenshot().replace("&#160;", " "):
                    await pilot.pause(0.05)
    assert reknit("test", next(tmp_path.glob("*/what-if-test.yaml"))).exit_code == 0


def opened(page, url):
    page.goto(url)
    expect(page.locator('#rows [aria-selected="true"]')).to_be_visible()


def test_in_a_browser_one_key_leads_from_the_fault_to_a_tested_rule(start, page, conversation, tmp_path):
    opened(page, start("web", conversation))
    page.keyboard.press("c")
    expect(page.locator("#fates")).to_contain_text("my-auth acted at step")
    assert page.input_value("#yaml") == reknit("draft", conversation).stdout
    expect(page.locator("#offers button")).to_have_text(["resend", "host_retry", "pass", "fail"])
    expect(page.locator(".side .badge")).to_have_text(["✗ failed", "? unknown"])
    page.check("#suppose")
    expect(page.locator(".side .badge")).to_have_text(["✗ failed", "✓ completed (assumed)"])
    page.click("#survey")
    expect(page.locator("#findings")).to_contain_text("3 turns in 1 recording: 2 the same")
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
    page.click("#restore")
    expect(page.locator("#fates")).to_contain_text("`resume` is vetoed")

    page.set_viewport_size({"width": 700, "height": 800})
    assert page.evaluate(
        "[...document.querySelectorAll('html, #what-if')].every((e) => e.scrollWidth <= e.clientWidth)"
    )
    assert page.locator("#sides").bounding_box()["height"] > 200


def test_in_a_browser_the_selected_turn_is_compared_and_an_edit_is_kept(start, page, conversation, tmp_path):
    for name in ("a.jsonl", "b.jsonl"):
        (tmp_path / name).write_bytes(conversation.read_bytes())
    opened(page, start("web", tmp_path) + "#recording=a.jsonl")
    page.keyboard.press("w")
    expect(page.locator(".side .badge")).to_have_text(["✗ failed"] * 2)
    expect(page.locator("#what-if-note")).to_contain_text("backoff.initial=7ms")
    page.keyboard.press("G")
    expect(page.locator(".side .badge")).to_have_text(["✓ completed"] * 2)

    page.keyboard.press("e")
    expect(page.locator("#yaml")).to_be_focused()
    page.fill("#yaml", edit := f"schema: reknit/v1\nextends: {tmp_path / 'a.jsonl'}")
    page.click("#download")
    expect(page.locator("#notice")).to_contain_text(
        "has errors, and Reknit will refuse it. Line 2: there is no profile"
    )
    page.evaluate("location.hash = 'recording=b.jsonl&profile=seemless'")
    expect(page.locator("#headline")).to_contain_text("did you mean `seamless`?")
    page.evaluate("location.hash = 'recording=a.jsonl&profile=edited'")
    page.reload()
    expect(page.locator("#yaml")).to_have_value(edit)
