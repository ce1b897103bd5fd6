"""Each debugger shows the prompt, the answer and the verdict of a turn with Gemini, at Vertex or at Bedrock."""

import pytest
from playwright.sync_api import expect

from debugger.kit import CLOUDS, reknit, run_apart
from debugger.test_tui import press, screen
from reknit_ui.tui.app import Debugger
from reknit_ui.view.library import Library

VERDICT = "Completed after 2 attempts"


def test_replay_and_list(clouds):
    listed = reknit("list", clouds).stdout
    for name in CLOUDS:
        shown = reknit("replay", clouds / f"{name}.jsonl").stdout
        assert [each for each in (f"Ask {name}", f"Answer from {name}", VERDICT) if each not in shown] == []
        assert ["completed" in line for line in listed.splitlines() if f"Ask {name}" in line] == [True]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["login", "bedrock"])
def test_the_terminal(clouds, name):
    async def shown():
        app = Debugger(Library(clouds / f"{name}.jsonl"))
        async with app.run_test(size=(140, 50)) as pilot:
            await press(pilot)
            return screen(app)

    text = run_apart(shown())
    assert [each for each in (f"Ask {name}", f"Answer from {name}", VERDICT) if each not in text] == []


def test_the_web_view(start, page, clouds):
    url = start("web", clouds)
    for name in CLOUDS:
        page.goto(url)
        page.locator("tr.recording", has_text=f"Ask {name}").click()
        expect(page.locator("#verdict")).to_contain_text(VERDICT)
        expect(page.locator("#rows")).to_contain_text(f"Answer from {name}")
