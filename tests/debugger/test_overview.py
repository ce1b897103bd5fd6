"""The overview, and that each of its figures leads to the turns that it counts."""

import json
import shutil
import time
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import pytest
from playwright.sync_api import expect

from debugger.conftest import HOSTILE
from debugger.kit import FINE, reknit, saved
from debugger.test_tui import Screens, press, screen
from reknit.transcript.filters import FilterError
from reknit_ui.tui.app import Debugger
from reknit_ui.view import library as library_module
from reknit_ui.view.library import Library
from reknit_ui.view.periods import periods

REAL = Path(__file__).with_name("conversation.jsonl")
DOWN, CUT = [{"error": {"status": 503}}], [{"text": "x" * 400}, "eof"]
HOUR = 3_600_000
NOON = 1_773_576_000_000  # on 15 March 2026, in UTC


def refused(message):
    return [{"error": {"status": 403, "message": message}}]


def move(path, started):
    header, rest = path.read_bytes().split(b"\n", 1)
    path.write_bytes(json.dumps(json.loads(header) | {"started": started}).encode() + b"\n" + rest)


@pytest.fixture
def zone(monkeypatch):
    def set_zone(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    set_zone("UTC")
    yield set_zone
    monkeypatch.undo()
    time.tzset()


@pytest.fixture
def folder(tmp_path, zone):
    """A real agent's four turns, and others under names that a filter could confuse. Some span a midnight."""
    (folder := tmp_path / "recordings").mkdir()
    move(Path(shutil.copy(REAL, folder)), NOON)
    turns = [
        ([FINE], {"model": "gpt-5"}),
        ([DOWN, DOWN, FINE], {"model": "gpt-5", "fallbacks": 1}),
        ([CUT, FINE], {"model": "GPT-5"}),
        ([["silence"], FINE], {"model": "gpt-*"}),
        ([["reset"], FINE], {"model": 'a,b "c"@d'}),
        ([refused("Restarting, request 1")], {"model": "gpt-5"}),
        ([refused("Restarting, request 2")], {"model": "gpt-5"}),
        ([refused(HOSTILE)], {"model": HOSTILE, "upstream_name": HOSTILE}),
        ([["silence"]], {"model": "gpt-5", "turns": [{"leave_after": "3s"}]}),
    ]
    for number, (attempts, fields) in enumerate(turns):
        path = saved(folder / f"{number}.jsonl", *attempts, **{"host": "codex", "upstream_name": "openai"} | fields)
        move(path, NOON + 12 * HOUR * number - 100)
    (folder / "damaged.jsonl").write_text("{")
    return folder


def overview(library, query=""):
    while (shown := library.overview(query, 14)).is_counting:
        pass
    return shown


def counts_of_turns(shown):
    yield from (*shown.headline[:2], *shown.statuses, *shown.legend)
    yield from (cell for chart in shown.charts for bar in chart.bars for cell in (bar.total, *bar.parts))
    for table in shown.tables:
        for row in table.rows:
            yield from (
                cell for name, cell in zip(table.columns, row, strict=True) if name in ("turns", "saved", "lost")
            )


def sums(shown):
    cells = [*shown.headline, *(cell for table in shown.tables for row in table.rows for cell in row)]
    return {(cell.term, cell.text) for cell in cells if cell.term}


@pytest.mark.parametrize("query", ["", "model:gpt-5 -status:cancelled"])
def test_each_count_of_turns_is_the_length_of_its_list(folder, query):
    library = Library(folder)
    cells = list(counts_of_turns(overview(library, query)))
    found = [library.listing(f"{query} {cell.term}").matching if cell.term else 0 for cell in cells]
    assert found == [int(cell.text.split()[0]) for cell in cells]
    assert sum(map(bool, found)) > 25


def test_each_sum_comes_from_its_turns_and_from_no_others(folder):
    library = Library(folder)
    everything = sums(overview(library))
    assert len({term.split("@")[0] for term, _ in everything}) == 12
    for term, text in everything:
        elsewhere = {each for each, _ in sums(overview(library, f"-{term}"))}
        assert term not in elsewhere, term
        same = [each for other, each in sums(overview(library, term)) if other == term]
        assert text.split()[0] in [each.split()[0] for each in same], term


def test_it_has_the_numbers_of_stats_and_the_commands_take_its_filters(folder):
    shown, lines = overview(Library(folder)), reknit("stats", folder).stdout.splitlines()
    assert lines[0] == ", ".join(f"{cell.text} {cell.label}" for cell in shown.headline)
    assert {cell.label: cell.text for cell in shown.legend} == {"healthy": "2", "saved": "7", "lost": "3", "other": "1"}
    assert [cell.text for cell in shown.tables[0].rows[0][:5]] == ["2", "12", "auth", "gpt-5", "openai"]
    terms = "counted:lost@gpt-5", "began:2026-03-17..2026-03-18", "--json"
    assert json.loads(reknit("list", folder, *terms).stdout)["matching_turns"] == 2
    assert json.loads(reknit("stats", folder, *terms).stdout)["statuses"] == {"failed": 2}


@pytest.mark.parametrize(("term", "said"), [("counted:won", "healthy, saved"), ("began:2026-03-15T10:00", "two times")])
def test_a_wrong_term_is_explained(folder, term, said):
    with pytest.raises(FilterError, match=said):
        Library(folder).listing(term)


def test_it_counts_a_little_at_a_time_and_follows_the_folder(folder, monkeypatch):
    monkeypatch.setattr(library_module, "_COUNTS_FOR", 0)
    library = Library(folder)
    assert library.overview("", 14).is_counting
    assert library.listing("").matching == 14
    assert overview(library).statuses[0].text == "13 turns"
    saved(folder / "0.jsonl", refused("No"))
    (folder / "5.jsonl").unlink()
    assert [cell.text for cell in overview(library).legend] == ["1", "7", "3", "1"]
    assert "No turn matches" in overview(library, "host:nobody").message
    assert "No recordings yet" in overview(Library(folder / "none")).message


@pytest.mark.parametrize(
    ("first", "hours", "unit", "bars"),
    [
        ("2026-03-15T12:00:30", 0, "minute", 1),
        ("2026-03-15T12:00:30", 1, "5 minutes", 13),
        ("2026-03-29T01:10", 2, "5 minutes", 25),
        ("2026-10-24T12:00", 24, "hour", 24),
        ("2026-01-01T12:00", 24 * 365, "week", 53),
        ("2026-01-01T12:00", 24 * 365 * 3, "month", 36),
        ("1970-01-01T12:00", 10**9, "100 years", 33),
    ],
    ids=["one turn", "an hour", "clocks go forward", "clocks go back", "a year", "years", "a damaged time"],
)
def test_periods_suit_the_time_that_the_turns_cover(zone, first, hours, unit, bars):
    zone("CET-1CEST,M3.5.0,M10.5.0/3")
    start = int(datetime.fromisoformat(first).timestamp() * 1000)
    chosen, spans = periods(start, start + hours * HOUR, 54)
    assert (chosen, len(spans)) == (unit, bars)
    assert spans[0].start <= start
    assert all(each.start < after.start for each, after in pairwise(spans))


@pytest.mark.anyio
@pytest.mark.slow
@pytest.mark.parametrize("size", [(80, 24), (132, 70)], ids=["80x24", "132x70"])
async def test_in_a_terminal(folder, snapshot, size):
    overview(library := Library(folder))
    app = Debugger(library)
    async with app.run_test(size=size) as pilot:
        await press(pilot, "o")
        first = screen(app)
        assert first == snapshot(extension_class=Screens)
        await press(pilot, "right", "enter")
        assert "3 of 14 turns" in screen(app)
        await press(pilot, "o")
        assert screen(app) == first
        await press(pilot, "G")
        assert "read_idle" in screen(app)
        await press(pilot, "g")
        row, line = next(each for each in enumerate(first.splitlines()) if "Sun 15 Mar" in each[1])
        await pilot.click(offset=(line.index("▚"), row))
        await press(pilot)
        assert "counted:saved began:2026-03-15T00:00..2026-03-16T00:00" in screen(app)
        await press(pilot, "enter", "o")
        assert Path(app.screen.trace.recording.name).name == "1.jsonl"


def test_in_a_browser(folder, start, page):
    page.goto(start("web", folder))
    page.get_by_role("button", name="Overview").click()
    expect(page.locator(".tile").first).to_have_text("7 turns saved")
    expect(page.locator(".rank .name", has_text="<img src=x")).to_have_count(2)
    assert page.locator("#figures img").count() == 0

    for key in ("j", "l", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#count")).to_have_text("3 of 14 turns")
    page.keyboard.press("o")
    for bar in page.locator(".over-time a:not(.total)").all():
        turns = bar.get_attribute("aria-label").split()[-2]
        bar.click()
        expect(page.locator("#count")).to_have_text(f"{turns} of 14 turns")
        page.go_back()

    page.get_by_label("Filter the overview").fill("model:gpt-5 status:failed")
    expect(page.locator(".statuses")).to_have_text("2 turns2 failed")
    page.set_viewport_size({"width": 900, "height": 700})
    page.reload()
    page.locator("#figures tr", has_text="Restarting").get_by_role("link").first.click()
    expect(page.locator("tr.recording")).to_have_count(2)
    page.keyboard.press("o")
    expect(page.get_by_label("Filter the overview")).to_have_value("model:gpt-5 status:failed")
    assert page.locator("#figures").evaluate("figures => figures.scrollWidth <= figures.clientWidth")
    page.set_viewport_size({"width": 500, "height": 700})
    chart = page.locator("#figures .card", has=page.locator(".over-time"))
    assert chart.evaluate("card => card.scrollHeight <= card.clientHeight")
