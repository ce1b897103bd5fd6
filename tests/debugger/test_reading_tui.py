"""The Conversation and Request tabs, in a terminal."""

import pytest

from debugger.test_conversation import FOLDED_ORDER, RECORDED
from debugger.test_tui import Screens, press, screen
from reknit_ui.tui.app import Debugger
from reknit_ui.view.library import Library

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


@pytest.mark.parametrize(
    ("step", "keys", "size"),
    [(24, "4", (132, 50)), (60, "4", (132, 50)), (117, "4", (80, 40)), (96, "4", (80, 24)), (55, "5", (80, 24))],
    ids=["tools", "seam", "mend", "image", "request"],
)
async def test_screen(snapshot, step, keys, size):
    app = Debugger(Library(RECORDED), step)
    async with app.run_test(size=size) as pilot:
        await press(pilot, *keys)
        assert screen(app) == snapshot(extension_class=Screens)


async def test_a_terminal_unfolds_and_scrolls_beyond_its_window(long_thread, hostile):
    async def seen(path, step, *keys):
        app = Debugger(Library(path), step)
        async with app.run_test(size=(132, 70)) as pilot:
            await press(pilot, "4", *keys)
            return screen(app)

    assert FOLDED_ORDER not in await seen(RECORDED, 113)
    assert FOLDED_ORDER in await seen(RECORDED, 113, "u")
    assert "Message 1930." in await seen(long_thread, 0, "tab", "home", "home")
    assert "[bold red]markup[/] \\x1b[2J" in await seen(hostile, 0)


async def test_a_search_unfolds_its_match_and_scrolls_to_it(long_thread):
    for path, words, beside in ((RECORDED, FOLDED_ORDER, "Order 1052"), (long_thread, "Message 700.", "Message 699.")):
        app = Debugger(Library(path))
        async with app.run_test(size=(132, 40)) as pilot:
            await press(pilot, "4", "/", *words.lower(), "enter")
            pane = "\n".join(line[48:] for line in screen(app).splitlines())
            assert words in pane
            assert beside in pane
