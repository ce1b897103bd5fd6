"""An order reaches the turn that the person saw, and what is said of it is true."""

import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from playwright.sync_api import expect

from debugger.kit import paste, run_apart
from debugger.test_tui import Screens, press, screen
from flying import eventually, flying
from reknit.status import Entry, Flight, Running
from reknit_ui.tui.app import Debugger
from reknit_ui.view.flights import KEPT_FOR, LANDED, PROXY_GONE
from reknit_ui.view.library import Library

pytestmark = pytest.mark.slow

CAUSE = "The region is over capacity. " * 9 + "Ask for <b>ticket 7731</b>."
LONG = "<system-reminder>Be brief.</system-reminder> busy: rename the [red]cart[/] " + "module " * 60


async def until(pilot, text):
    app, deadline = pilot.app, time.monotonic() + 20
    while text not in "\n".join([screen(app), *(each.message for each in app._notifications)]):
        assert time.monotonic() < deadline, screen(app)
        await pilot.pause(0.05)


def test_a_repeated_order_reports_the_truth(tmp_path):
    with flying(tmp_path) as proxy, ThreadPoolExecutor() as clicks:
        library = Library(tmp_path / "transcripts")
        for say, order, done, status in (("busy", "retry", "retried", 200), ("busy 2", "give_up", "gave up on", 400)):
            flight, answer = proxy.stick(say, "waiting")
            both = [clicks.submit(library.give_order, flight.id, order, flight.orders[order]) for _ in range(2)]
            told = {each.result().text for each in both}
            assert told == {f"You {done} {flight.id}.", f"You already {done} {flight.id}."}
            assert answer.result().status_code == status
        refused = library.give_order(flight.id, "retry", flight.orders["retry"])
        assert refused.text.startswith(f"Nothing was done to {flight.id}")


def test_a_row_has_its_prompt_and_whole_cause_and_tells_an_ended_turn_from_a_lost_proxy(tmp_path):
    with flying(tmp_path, complaint=CAUSE) as proxy:
        library = Library(tmp_path / "transcripts")
        proxy.stick(LONG, "waiting")
        board = library.in_flight()
        (row,) = board.rows
        assert row.prompt.startswith("busy: rename the [red]cart[/] module")
        assert row.cause.endswith(CAUSE)
        assert board.parting(row) == LANDED
        proxy.process.kill()
        eventually(lambda: library.in_flight().parting(row) == PROXY_GONE)


def test_in_the_browser_rows_stay_under_the_pointer_and_giving_up_asks_first(start, page, tmp_path):
    page.set_viewport_size({"width": 900, "height": 900})
    with flying(tmp_path, complaint=CAUSE) as proxy:
        (first, retried), (meant, refused) = proxy.stick("busy one", "waiting"), proxy.stick(LONG, "waiting")
        healthy, spared = proxy.stick("hang on", "silent")
        page.goto(start("web", "--data-dir", tmp_path))
        above, row, below = (page.locator("#turns tr", has_text=each.id) for each in (first, meant, healthy))
        expect(row).to_contain_text(CAUSE)
        expect(row).to_contain_text("rename the [red]cart[/]")
        button = row.get_by_text("Give up")
        expect(button).to_be_in_viewport(ratio=1)
        place = button.bounding_box()

        above.get_by_text("Retry now").dblclick()
        expect(page.locator("#receipt")).to_have_text(f"You retried {first.id}.")
        assert "Hi" in retried.result().text
        button.hover()
        expect(above).to_contain_text(LANDED)
        page.clock.set_system_time(page.evaluate("Date.now()") / 1000 + 3600)
        for _ in range(2):
            page.wait_for_event("response", lambda response: "api/flights" in response.url)
        assert button.bounding_box() == place

        button.dblclick()
        expect(page.locator("dialog[open]")).to_contain_text(f"Give up on {meant.id} (codex in shop)?")
        page.keyboard.press("Escape")
        expect(page.locator("dialog[open]")).to_have_count(0)
        assert not refused.done()
        button.click()
        expect(page.get_by_role("button", name="Go back")).to_be_focused()
        page.locator("dialog[open]").get_by_role("button", name="Give up").click()
        assert refused.result().status_code == 400
        page.mouse.move(0, 0)
        expect(above).to_have_count(0)
        assert not spared.done()

        proxy.process.kill()
        expect(below).to_contain_text(PROXY_GONE)
        expect(below.get_by_text("Give up")).to_be_disabled()


def test_in_the_terminal_the_cursor_never_slips_to_another_turn(tmp_path, monkeypatch):
    monkeypatch.setitem(KEPT_FOR, LANDED, 0)

    async def use(proxy):
        (healthy, spared), (meant, ended) = proxy.stick("hang on", "silent"), proxy.stick(LONG, "waiting")
        library = Library(tmp_path / "transcripts")
        app = Debugger(library)
        async with app.run_test(size=(80, 30)) as pilot:
            await until(pilot, "7731</b>.")
            assert "“busy: rename the [red]cart[/]" in screen(app)
            await paste(pilot, "/r/X")
            assert app.focused.value == "r/X"
            await press(pilot, "escape", "X", "j", "X")  # among several, the first press only leads to the rows
            await until(pilot, f"Give up on {meant.id}")
            await press(pilot, "enter")
            assert not ended.done()

            library.give_order(meant.id, "retry", meant.orders["retry"])
            await until(pilot, LANDED)
            await press(pilot, "X", "y", "r")
            await until(pilot, f"You already retried {meant.id}.")
            assert ([each.id for each in proxy.flights()], spared.done()) == ([healthy.id], False)
            proxy.process.kill()
            await until(pilot, PROXY_GONE)

    with flying(tmp_path, complaint=CAUSE) as proxy:
        run_apart(use(proxy))


@pytest.mark.parametrize("size", [(80, 24), (132, 40)], ids=["80x24", "132x40"])
def test_screen(tmp_path, monkeypatch, snapshot, size):
    turn = {"agent": "codex", "project": "/home/me/shop", "model": "gpt-5", "is_helper": False, "attempt": 1}
    turn |= {"started": 0, "since": 0, "orders": {"retry": "1", "give_up": "1"}}
    flights = [
        Flight(id="b07e22", prompt="Why is CI red?", state="silent", **turn),
        Flight(id="4f1c9a", prompt="Rename the [red]cart[/]", state="waiting", until=31_000, cause=CAUSE, **turn),
    ]
    proxies = [Running(Entry(pid=1, addresses=[], port=0, token=""), flights)]
    monkeypatch.setattr("reknit_ui.view.library.survey", lambda _: proxies)
    monkeypatch.setattr("reknit_ui.view.flights.now_in_ms", lambda: 19_000)
    (folder := tmp_path / "transcripts").mkdir()
    shutil.copy(Path(__file__).with_name("conversation.jsonl"), folder)

    async def use():
        app = Debugger(Library(folder))
        async with app.run_test(size=size) as pilot:
            await until(pilot, "4f1c9a")
            await paste(pilot, "Xj")
            picking = screen(app)
            await press(pilot, "X")
            await until(pilot, "Give up on")
            asking = screen(app)
            proxies.clear()
            await press(pilot, "n")
            await until(pilot, PROXY_GONE)
            return re.sub(r"\d\d-\d\d \d\d:\d\d", "MM-DD hh:mm", picking + asking + screen(app))

    assert run_apart(use()) == snapshot(extension_class=Screens)
