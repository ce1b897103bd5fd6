"""What-if's honesty about turns, settings and assumptions."""

import json
import shutil

import pytest
from playwright.sync_api import expect

from debugger.kit import FINE, opened, reknit, saved, traced
from reknit.basics.bundled import bundled
from reknit.policy.load import profile_names
from reknit_ui.view.verdict import verdict
from reknit_ui.view.what_if import compare, replayed, under_profile
from support import play, policy

DEMOS = bundled("transcripts")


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


def test_the_command_line_names_the_recorded_settings_that_it_leaves_out():
    command = ("replay", DEMOS / "demo-silence.jsonl", "--profile", "default")
    flags = reknit(*command).stderr.partition("recorded settings: ")[2].split()
    assert flags == ["--set", "timeouts.read_idle=600ms", "--set", "backoff.initial=100ms"]
    again = reknit(*command, *flags)
    assert (again.stderr, "✓ completed" in again.stdout) == ("", True)


def test_fewer_attempts_in_one_turn_do_not_set_the_later_ones_apart(tmp_path):
    attempts = [{"error": {"status": 503}}], FINE, FINE
    trace = traced(saved(tmp_path / "a.jsonl", *attempts, turns=[{"say": "One"}, {"say": "Two"}]))
    first, second = compare(trace, replayed(trace, policy("default", "budgets.server=0")))
    assert ([side.badge[0] for side in first.sides], second.parted_at) == (["✓ completed", "✗ failed"], None)
    assert second.headline == "Both policies do the same in turn 2. They part in turn 1."


def test_a_verdict_explains_a_turn_that_completed_after_it_was_given_up():
    turn = play([{"error": {"status": 403}}], FINE, host="codex", dialect="responses").turn
    assert verdict(turn).endswith("rule give-up ended the turn, but the host asked again.")


def test_a_turn_has_one_number_in_every_view(start, page, gateway):
    page.goto(start("web", gateway.parent))
    row = page.locator("tr.recording", has_text="Migrate")
    expect(row.locator(".column-turn")).to_contain_text("3")
    row.click()
    expect(page.locator("#verdict")).to_contain_text("turn 3 of 4")
    page.keyboard.press("c")
    expect(page.locator("#headline")).to_contain_text("in turn 3.")
    page.click("#survey")
    expect(page.locator("#findings")).to_contain_text("turn 3: failed")
    assert "Turn 3  ✗ failed" in reknit("replay", gateway).stdout


def test_the_selected_turn_is_compared(start, page, gateway):
    badges = page.locator(".side .badge")
    opened(page, start("web", gateway))
    page.keyboard.press("w")
    expect(badges).to_have_text(["✗ failed"] * 2)
    expect(page.locator("#what-if-note")).to_contain_text("backoff.initial=7ms")
    page.click("#next-turn")
    expect(badges).to_have_text(["✓ completed"] * 2)
    expect(page.locator("#next-turn")).to_be_disabled()
    page.keyboard.press("[")
    expect(badges).to_have_text(["✗ failed"] * 2)
    page.keyboard.press("Escape")
    expect(page.locator(".span.failed")).to_be_visible()
    assert page.locator(".span.failed").bounding_box()["width"] > 100  # the timeline was hidden when the turn changed


def test_the_comparison_follows_a_live_recording(start, page, growing):
    path, begin, finish = growing
    begin()
    page.goto(start("web", path) + "#profile=buffered")
    expect(page.locator(".side .badge")).to_have_text(["● running"] * 2)
    finish()
    expect(page.locator(".side .badge")).to_have_text(["✓ completed"] * 2)


def test_the_mouse_reaches_the_end_of_a_long_run(start, page, tmp_path):
    path = saved(tmp_path / "long.jsonl", *[[{"error": {"status": 503}}]] * 120, FINE, profile="endless")
    page.goto(start("web", path) + "#profile=default")
    rows = page.locator(".side").first.locator(".row")
    expect(rows.last).to_contain_text("completed")
    assert rows.count() > 300
    page.hover("#sides")
    page.mouse.wheel(0, 1_000_000)
    expect(rows.last).to_be_in_viewport()


def test_an_edit_is_kept_and_says_which_recorded_settings_it_lacks(start, page, gateway, tmp_path):
    shutil.copy(gateway, tmp_path / "a.jsonl")
    shutil.copy(DEMOS / "demo-silence.jsonl", tmp_path / "b.jsonl")
    opened(page, start("web", tmp_path) + "#recording=a.jsonl")
    page.keyboard.press("e")
    expect(page.locator("#yaml")).to_be_focused()
    expect(page.locator("#yaml")).to_be_editable()
    page.fill("#yaml", edit := page.input_value("#yaml") + "# mine\n")
    page.reload()
    expect(page.locator("#yaml")).to_have_value(edit)
    expect(page.locator("#headline")).to_contain_text("do the same")
    expect(page.locator("#what-if-note")).to_be_hidden()

    page.click("#home")
    page.click("text=Summarise the diff")
    expect(page.locator("#title")).to_have_text("b.jsonl")
    page.keyboard.press("e")
    expect(page.locator("#what-if-note")).to_contain_text("recorded settings: timeouts.read_idle=600ms")
    expect(page.locator("#yaml")).to_have_value(edit)


def test_a_mistyped_profile_and_a_download_with_errors_get_a_message(start, page, gateway):
    page.goto(start("web", gateway) + "#profile=seemless")
    expect(page.locator("#headline")).to_contain_text("did you mean `seamless`?")
    page.keyboard.press("e")
    expect(page.locator("#yaml")).to_be_focused()
    page.fill("#yaml", f"schema: reknit/v1\nextends: {gateway}")
    page.click("#download")
    expect(page.locator("#notice")).to_contain_text(
        "has errors, and Reknit will refuse it. Line 2: there is no profile"
    )


def test_the_proxys_own_web_view_drafts_tries_and_exports(start, page, gateway, tmp_path):
    (folder := tmp_path / "served" / "transcripts").mkdir(parents=True)
    (folder / "gateway.jsonl").write_bytes(gateway.read_bytes())
    page.goto(start("serve", "--upstream", "http://127.0.0.1:9", "--data-dir", folder.parent))
    page.locator("tr.recording", has_text="Migrate").click()
    expect(page.locator("#verdict")).to_contain_text("turn 3 of 4")
    page.keyboard.press("c")
    expect(page.locator("#headline")).to_contain_text("in turn 3.")
    page.click("#survey")
    expect(page.locator("#findings")).to_contain_text("turn 3: failed")
    page.click("#export")
    with page.expect_download() as download:
        page.get_by_text("Download page").click()
    assert "Migrate" not in (exported := download.value.path().read_text())
    assert "<title>Reknit" in exported
