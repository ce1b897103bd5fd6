"""What the debuggers' tests share."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect
from textual.events import Key
from typer.testing import CliRunner

from reknit_ui.cli.main import app
from reknit_ui.view.library import Library
from support import play

RESTARTING = 'Gateway "eu" (a|b) is restarting: #[x], request id req_8f3a91 <img src=x onerror=alert()>'
FINE = [{"text": "Fine."}, "finish"]
CLOUDS = {
    "gemini": ("gemini", ""),
    **{envelope: ("gemini", envelope) for envelope in ("array", "login")},
    **{envelope: ("messages", envelope) for envelope in ("vertex", "bedrock")},
}


def run_apart(coroutine):
    """Playwright may have this thread's event loop."""
    with ThreadPoolExecutor() as elsewhere:
        return elsewhere.submit(asyncio.run, coroutine).result()


async def paste(pilot, text):
    """Keys that arrive together, as over a slow link. `pilot.press` would let each one act before the next."""
    for character in text:
        pilot.app.post_message(Key({"/": "slash"}.get(character, character), character))
    await pilot.pause()
    await pilot.pause()


def reknit(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def saved(path, *attempts, **fields):
    path.write_bytes(play(*attempts, **fields).simulation.transcript())
    return path


def traced(path):
    return Library(path).trace(path.name)


def selected(page):
    return page.locator('#rows [aria-selected="true"]')


def opened(page, url):
    page.goto(url)
    expect(selected(page)).to_be_visible()
