"""Takes the pictures in the README: `.venv/bin/python tools/screenshots.py`. Needs Chromium."""

import asyncio
import re
import shutil
from pathlib import Path

from playwright.async_api import Page, async_playwright

from reknit.bundled import bundled
from reknit.proxy.server import serving
from reknit_ui.tui.app import Debugger
from reknit_ui.view.library import Library
from reknit_ui.web.app import web_view

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"


async def terminal(page: Page, recording: Path, target: Path, size: tuple[int, int] = (132, 34)) -> None:
    app = Debugger(Library(recording))
    async with app.run_test(size=size) as pilot:
        await pilot.pause(0.2)
        drawing = app.export_screenshot(title="reknit tui")
    offline = re.sub(r"(?s)@font-face \{.*?\}", "", drawing).replace("Fira Code", "DejaVu Sans Mono")
    await page.set_content(offline)
    await page.locator("svg").screenshot(path=target, omit_background=True)


async def browser(page: Page, recording: Path, target: Path) -> None:
    view = web_view(recording)
    async with serving(view) as address:
        await page.goto(f"{address}/?token={view.token}")
        await page.wait_for_selector("#detail article")
        await page.screenshot(path=target)
        await page.goto("about:blank")


async def main() -> None:
    async with async_playwright() as playwright:
        chromium = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = await chromium.new_page(viewport={"width": 1360, "height": 800})
        await browser(page, bundled("transcripts") / "demo-cursor-resume.jsonl", IMAGES / "web.png")
        await terminal(page, bundled("transcripts") / "demo-silence.jsonl", IMAGES / "tui.png")


if __name__ == "__main__":
    asyncio.run(main())
