"""A word finds only what a row shows, in a conversation that a real agent had."""

import json
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from debugger.kit import FINE, opened, reknit, run_apart
from debugger.test_tui import Screens, press, screen
from proxy.kit import ask
from proxy.threads.test_alike import A, B, answers, history
from reknit_ui.tui.app import Debugger
from reknit_ui.view.library import Library
from support import NO_WAITING, play, proxied, scenario

LONG = "Die Straße ist groß. " * 30 + "The quagga left at noon. " + "And so on. " * 30 + "Then came an okapi."


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "shown").mkdir()
    shutil.copy(Path(__file__).with_name("conversation.jsonl"), folder / "20261230-987654.jsonl")
    played = play([{"text": "Hi"}, "finish"], host="opencode", turns=[{"say": LONG}])
    (folder / "long.jsonl").write_bytes(played.simulation.transcript())
    return folder


@pytest.fixture
def alike(tmp_path):
    """Two conversations that begin with "hi". The second one's last turn spans a restart."""

    async def record(*attempts, said):
        async with proxied(scenario(*attempts), tmp_path, settings=NO_WAITING) as rig:
            for texts in said:
                await ask(rig.url, messages=history(*texts))

    run_apart(record(*answers(A[1], B[1]), FINE, [{"text": "Half"}, "eof"], said=[A[:1], B[:1], A, B]))
    run_apart(record(FINE, said=[B]))
    return tmp_path / "transcripts"


@pytest.mark.parametrize(
    ("word", "term"), [("jsonl", "file:*jsonl*"), ("987654", "file:*987654*"), ("default", "profile:default")]
)
def test_a_word_that_no_row_shows_finds_nothing_and_leads_to_its_term(folder, word, term):
    library = Library(folder)
    assert (library.listing(word).rows, f"`{term}`" in library.listing(word).message) == ([], True)
    assert library.listing(term).rows


def test_a_files_whole_name_finds_its_turns(folder):
    assert {row.name for row in Library(folder).listing("long.jsonl").rows} == {"long.jsonl"}


@pytest.mark.parametrize("query", ["quagga", "okapi quagga", "opencode", "e", "12", "json", "pi"])
def test_each_row_shows_every_word_that_found_it(folder, query):
    rows = Library(folder).listing(query).rows
    assert rows or query in ("12", "json")
    for row in rows:
        shown = " ".join([row.cells["status"], *(row.cells[column] for column in row.matched)]).lower()
        assert [word for word in query.split() if word not in shown] == []


def test_a_piped_list_is_of_a_modest_width_and_says_mended_once(folder):
    heading, *rows = reknit("list", folder).stdout.partition("\n\n")[0].splitlines()
    assert ("mended" in heading, sum("[mended]" in row for row in rows)) == (False, 2)
    assert max(map(len, rows)) <= 170


def test_diff_takes_the_data_folder_by_default(folder, tmp_path):
    assert "No recordings" in reknit("diff", "default", "default", "--data-dir", tmp_path).output
    folder.rename(tmp_path / "transcripts")
    assert "5 turns in 2 files" in reknit("diff", "default", "default", "--data-dir", tmp_path).stdout


@pytest.mark.anyio
async def test_a_narrow_terminal_keeps_what_matched_in_sight(folder):
    debugger = Debugger(Library(folder))
    async with debugger.run_test(size=(80, 24)) as pilot:
        await pilot.press("/", *"quagga opencode")
        row = " ".join(map(str, debugger.screen.query_one("#recordings").get_row_at(0)))
    assert ("quagga" in row, "opencode" in row) == (True, True)


@pytest.mark.anyio
@pytest.mark.slow
async def test_a_terminal_parts_conversations_and_joins_a_turn_over_a_restart(alike, snapshot):
    app = Debugger(Library(alike))
    async with app.run_test(size=(110, 24)) as pilot:
        await press(pilot)
        rows = re.findall(r"[┌└].*", screen(app))
        assert "\n".join(rows) + "\n" == snapshot(extension_class=Screens)
        await press(pilot, "enter")
        assert "Completed after 2 attempts" in screen(app)


def test_a_narrow_page_keeps_what_matched_in_sight(start, page, folder):
    page.set_viewport_size({"width": 700, "height": 600})
    page.goto(address := start("web", folder))
    expect(page.locator("td.column-host").first).to_be_hidden()
    page.fill("#filter", "okapi opencode")
    expect(page.locator("td.matched")).to_contain_text(["opencode", "… okapi"])
    for cell in page.locator("td.matched").all():
        assert cell.evaluate("cell => cell.clientWidth > 0 && cell.scrollWidth <= cell.clientWidth")
    page.goto("about:blank")  # or its next poll would be refused
    page.context.clear_cookies()
    assert "`reknit run` prints none" in page.request.get(address.partition("?")[0]).text()


def test_a_page_parts_conversations_and_joins_a_turn_over_a_restart(start, page, alike):
    page.goto(start("web", alike))
    rows = ["┌ 2.*completed.*bananas", "└ 1.*hi", "┌ 2.*apples", "└ 1.*hi"]
    expect(page.locator("tr.recording")).to_have_text([re.compile(each) for each in rows])
    page.get_by_text("bananas").click()
    expect(page.locator("#verdict")).to_contain_text("Completed after 2 attempts")


def test_a_capture_opens_at_its_broken_response(start, page, tmp_path):
    chunk = 'data: {"object":"chat.completion.chunk","choices":[{"delta":{"content":"Hi"},"finish_reason":%s}]}\n\n'
    (path := tmp_path / "saved.txt").write_text(chunk % '"stop"' + "data: [DONE]\n\n" + chunk % "null")
    opened(page, start("web", path))
    expect(page.locator("#verdict")).to_contain_text(re.compile("turn 2 of 2.*The fault was eof"))


def test_diff_counts_a_turn_over_a_restart_once(alike):
    assert "4 turns in " in reknit("diff", "default", "default", alike).output
    counts = json.loads(reknit("diff", "default", "buffered", alike, "--json").stdout)
    assert (counts["turns"], counts["changed"] + counts["unknown"]) == (4, 1)
