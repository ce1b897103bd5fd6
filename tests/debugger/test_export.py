"""What a person is offered and told when they export."""

import json

import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from planting import MARK
from reknit.policy.load import policy_from_text
from reknit_ui.cli.main import app
from support import play

MARKUP = "<img src=x onerror=alert(1)>"


def recorded(path, rules, attempt, say="Hello"):
    policy = policy_from_text(f"schema: reknit/v1\nextends: default\n{rules}", f"{MARK}.yaml")
    path.write_bytes(play(attempt, profile=policy, turns=[{"say": say}]).simulation.transcript())
    return path


@pytest.fixture
def failed(tmp_path):
    rule = {"id": "ours", "why": MARK, "when": {"error.message": {"pattern": f"teapot|{MARKUP}"}}, "class": "refused"}
    error = {"error": {"status": 503, "message": f"The server is busy with {MARK} teapot"}}
    return recorded(tmp_path / f"{MARK}.jsonl", f"classify: [{json.dumps(rule)}]", [error])


@pytest.fixture
def judged_by_size(tmp_path):
    rules = "identity: {isolated: [{id: large, when: {request.size: {at_least: 2000}}}]}"
    return recorded(tmp_path / "large.jsonl", rules, [{"text": "Hi"}, "finish"], say="word " * 1000)


def export(*arguments):
    return CliRunner().invoke(app, ["export", *map(str, arguments)])


@pytest.mark.slow
def test_the_command_shows_the_text_that_stays(failed):
    result = export(failed, "--scrub", "--html", "-o", "-")
    assert MARK not in result.stdout
    assert "The server is busy with …teapot" in result.stderr
    assert "  ours\n" in result.stderr


def test_the_command_says_what_it_could_not_read(failed):
    failed.write_bytes(failed.read_bytes()[:-10])
    result = export(failed, "--scrub", "-o", "-")
    assert json.loads(result.stdout.splitlines()[0])["type"] == "reknit-transcript"
    assert "is cut off" in result.stderr


def test_the_command_explains_a_refusal_and_writes_nothing(judged_by_size, tmp_path):
    result = export(judged_by_size, "--scrub", "-o", tmp_path / "out.jsonl")
    assert result.exit_code == 1
    assert "the rule `large` depends on the text itself" in result.stderr
    assert not (tmp_path / "out.jsonl").exists()


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_text(button).click()
    return download.value.path().read_text()


@pytest.mark.parametrize("button", ["Download page", "Download transcript"])
def test_the_dialog_starts_on_scrubbed_and_shows_what_stays_as_text(start, page, failed, button):
    page.goto(start("web", failed))
    page.click("#export")
    expect(page.get_by_label("Scrubbed")).to_be_checked()
    expect(page.locator(".holds")).to_contain_text("The server is busy with …teapot")
    expect(page.locator(".holds")).to_contain_text(MARKUP)
    assert MARK not in downloaded(page, button)


def test_after_a_refusal_only_a_choice_with_a_warning_gives_a_file(start, page, judged_by_size):
    page.goto(start("web", judged_by_size))
    page.click("#export")
    expect(page.locator(".holds")).to_contain_text("the rule `large` depends on the text itself")
    expect(page.locator(".sharing").get_by_text("Download")).to_have_count(0)
    page.get_by_label("Everything").check()
    expect(page.locator(".holds")).to_contain_text("can read every prompt")
    assert "word word" in downloaded(page, "Download page")
