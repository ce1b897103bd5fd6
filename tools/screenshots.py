"""Takes the pictures in the README and the docs: `.venv/bin/python tools/screenshots.py`. Needs Chromium."""

import asyncio
import contextlib
import json
import os
import random
import re
import shutil
import tempfile
from itertools import product
from pathlib import Path

from playwright.async_api import Page, async_playwright

from reknit.policy.load import shipped_policy
from reknit.proxy.server import serving
from reknit.standin.script import Scenario
from reknit.standin.virtual import Simulation
from reknit_ui.tui.app import Debugger
from reknit_ui.view.library import Library
from reknit_ui.web.app import web_view

ROOT = Path(__file__).resolve().parents[1]
IMAGES = ROOT / "docs" / "images"
_DRAWN_AFTER = {
    "4": "#blocks .selected",
    "o": ".over-time",
    "c": "#fates p",
    "s": ".badge:has-text('assumed')",
    "t": "#findings pre",
}


async def terminal(page: Page, recording: Path, target: Path, size: tuple[int, int] = (132, 34)) -> None:
    app = Debugger(Library(recording))
    async with app.run_test(size=size) as pilot:
        await pilot.pause(0.2)
        drawing = app.export_screenshot(title="reknit tui")
    offline = re.sub(r"(?s)@font-face \{.*?\}", "", drawing).replace("Fira Code", "DejaVu Sans Mono")
    await page.set_content(offline)
    await page.locator("svg").screenshot(path=target, omit_background=True)


async def browser(page: Page, root: Path, target: Path, drawn: str, keys: str = "") -> None:
    """`drawn` selects what is there once the page is ready for the keys."""
    view = web_view(root)
    async with serving(view) as address:
        await page.goto(f"{address}/?token={view.token}")
        await page.wait_for_selector(drawn)
        for key in keys:
            await page.keyboard.press(key)
            await page.wait_for_selector(_DRAWN_AFTER[key])
        await page.screenshot(path=target)
        await page.goto("about:blank")


def made_up_month(folder: Path) -> Path:
    """Scripted turns, spread over four weeks."""
    answer, refusal = [{"text": "Done."}, "finish"], {"status": 400, "message": "The gateway is restarting"}
    scripts: list[tuple[list[object], int]] = [
        ([answer], 80),
        ([[{"error": {"status": 503}}], answer], 8),
        ([[{"text": "Let me"}, "eof"], answer], 6),
        ([[{"error": refusal}]], 2),
    ]
    places = [("large", "main", 6), ("small", "main", 3), ("large", "backup", 1)]
    recordings, chance = dict[bytes, int](), random.Random(1)
    for (attempts, often), (model, upstream, share) in product(scripts, places):
        fields = {"name": "turn", "host": "codex", "attempts": attempts, "model": model, "upstream_name": upstream}
        played = Simulation(Scenario.model_validate(fields), shipped_policy("default")).run()
        recordings[played.transcript()] = often * share
    folder.mkdir()
    for number, recording in enumerate(chance.choices(list(recordings), list(recordings.values()), k=600)):
        header, rest = recording.split(b"\n", 1)
        started = 1_772_409_600_000 + int(chance.triangular(-7, 35) % 28 * 86_400_000)
        moved = json.dumps(json.loads(header) | {"started": started})
        (folder / f"{number}.jsonl").write_bytes(moved.encode() + b"\n" + rest)
    return folder


async def main() -> None:
    os.chdir(ROOT)  # the list shows its folder, which should not be a path of this machine
    demos, example = Path("transcripts"), Path("examples", "gateway-restart.jsonl")
    async with async_playwright() as playwright:
        chromium = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = await chromium.new_page(viewport={"width": 1360, "height": 800})
        await browser(page, demos / "demo-cursor-resume.jsonl", IMAGES / "web.png", "#detail article")
        await browser(page, example, IMAGES / "what-if.png", "#detail article", keys="cst")
        await terminal(page, demos / "demo-silence.jsonl", IMAGES / "tui.png")
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            await browser(page, made_up_month(Path("made-up")), IMAGES / "overview.png", "tr.recording", keys="o")
        await page.set_viewport_size({"width": 1360, "height": 850})
        await browser(page, demos / "demo-cut-answer.jsonl", IMAGES / "conversation.png", "#detail article", keys="4")
        await page.set_viewport_size({"width": 1360, "height": 480})
        await browser(page, demos, IMAGES / "list.png", "tr.recording")


if __name__ == "__main__":
    asyncio.run(main())
