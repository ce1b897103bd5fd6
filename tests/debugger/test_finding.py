"""A word finds only what a row shows, in a conversation that a real agent had."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from debugger.kit import reknit
from reknit_ui.tui.app import Debugger
from reknit_ui.view.library import Library
from support import play

LONG = "Die Straße ist groß. " * 30 + "The quagga left at noon. " + "And so on. " * 30 + "Then came an okapi."


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "shown").mkdir()
    shutil.copy(Path(__file__).with_name("conversation.jsonl"), folder / "20261230-987654.jsonl")
    played = play([{"text": "Hi"}, "finish"], host="opencode", turns=[{"say": LONG}])
    (folder / "long.jsonl").write_bytes(played.simulation.transcript())
    return folder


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


def test_a_narrow_page_keeps_what_matched_in_sight(start, page, folder):
    page.set_viewport_size({"width": 700, "height": 600})
    page.goto(address := start("web", folder))
    expect(page.locator("td.column-host").first).to_be_hidden()
    page.fill("#filter", "okapi opencode")
    expect(page.locator("td.matched")).to_contain_text(["opencode", "… okapi"])
    for cell in page.locator("td.matched").all():
        assert cell.evaluate("cell => cell.clientWidth > 0 && cell.scrollWidth <= cell.clientWidth")
    page.context.clear_cookies()
    assert "`reknit run` prints none" in page.request.get(address.partition("?")[0]).text()
