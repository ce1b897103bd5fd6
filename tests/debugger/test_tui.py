import json
import re
import sys

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from debugger.kit import FINE, saved
from flying import flying
from reknit_ui.tui.app import Debugger
from reknit_ui.view.library import Library

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


class Screens(SingleFileSnapshotExtension):
    _write_mode = WriteMode.TEXT
    file_extension = "txt"


def screen(app):
    """What a terminal would show, as text, so that a change can be read in a diff."""
    text = "".join(strip.text.rstrip() + "\n" for strip in app.screen._compositor.render_strips())
    return re.sub(r"(?<=\.yaml:)\d+", lambda line: "#" * len(line[0]), text)  # a comment in a profile moves these


async def press(pilot, *keys):
    for key in keys:
        await pilot.pause()
        await pilot.press(key)
    await pilot.pause()
    await pilot.pause()


JOURNEYS = {
    "list": ("", []),
    "no-match": ("", ["/", "z", "z"]),
    "opened-at-fault": ("", ["j", "j", "j", "enter"]),
    "wire": ("cursor-resume.jsonl", ["k", "2"]),
    "state": ("cursor-resume.jsonl", ["3"]),
    "what-if": ("cursor-partial-row.jsonl", ["w", "j", "j", "j", "j", "enter"]),
    "other-rules": ("silence.jsonl", ["1"]),
    "help": ("silence.jsonl", ["?"]),
}


@pytest.mark.parametrize("size", [(80, 24), (140, 40)], ids=["80x24", "140x40"])
@pytest.mark.parametrize("journey", JOURNEYS)
async def test_screen(examples, snapshot, journey, size):
    name, keys = JOURNEYS[journey]
    app = Debugger(Library(examples / name))
    async with app.run_test(size=size) as pilot:
        await press(pilot, *keys)
        assert screen(app) == snapshot(extension_class=Screens)


async def test_stepping_by_each_unit_and_searching(examples):
    app = Debugger(Library(examples / "overloaded.jsonl"))
    async with app.run_test() as pilot:
        visited = []
        for keys in (["g"], ["f"], ["f"], ["F"], ["a"], ["d"], ["l"], ["h"], ["/", *"lock", "enter"], ["A"], ["n"]):
            await press(pilot, *keys)
            trace = app.screen.trace
            visited.append(trace.rows[trace.row_number(app.screen.step)].lines[0].kind)
    assert visited == [
        "request",
        "fault",
        "fault",
        "fault",
        "attempt",
        "fault",
        "attempt",
        "fault",
        "text",
        "attempt",
        "text",
    ]


async def test_play_stops_at_a_breakpoint(examples):
    app = Debugger(Library(examples / "overloaded.jsonl"), 0)
    async with app.run_test() as pilot:
        await press(pilot, "b", *"class:server_error", "enter", "space")
        while app.screen.playing:
            await pilot.pause(0.05)
        assert app.screen.step == app.screen.trace.opening_step


@pytest.mark.parametrize(("edit", "shown"), [("server: 0", "✗ failed"), ("server: lots", "`server` cannot be `lots`")])
async def test_the_policy_is_replayed_after_the_editor_saves_it(examples, tmp_path, monkeypatch, edit, shown):
    editor = tmp_path / "editor.py"
    editor.write_text(
        "import sys\ntext = open(sys.argv[1]).read()\n"
        f"open(sys.argv[1], 'w').write(text.replace('server: 12', {edit!r}))"
    )
    monkeypatch.setenv("EDITOR", f"{sys.executable} {editor}")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    app = Debugger(Library(examples / "overloaded.jsonl"))
    async with app.run_test(size=(140, 40)) as pilot:
        await press(pilot, "e")
        assert shown in screen(app)


async def test_a_live_turn_appears_and_is_followed(growing):
    path, begin, finish = growing
    app = Debugger(Library(path.parent))
    async with app.run_test() as pilot:

        async def until(text):
            while text not in screen(app):
                await pilot.pause(0.05)

        await until("No recordings yet")
        begin()
        await until("● running")
        await press(pilot, "enter", "G")
        finish()
        await until("✓ completed")
        assert app.screen.step == len(app.screen.trace.steps) - 1


async def test_a_turn_in_flight_has_a_running_clock_and_takes_orders(tmp_path):
    with flying(tmp_path) as proxy:
        _, resumed = proxy.stick("busy", "waiting")
        app = Debugger(Library(tmp_path / "transcripts"))
        async with app.run_test() as pilot:

            async def until(pattern):
                while not (found := re.search(pattern, screen(app))):
                    await pilot.pause(0.05)
                return found[0]

            await until(r"codex in shop +attempt 2 in \d+ s")
            await press(pilot, "r")
            await until("✓ completed")
            assert "Hi" in resumed.result().text

            flight, refused = proxy.stick("hang", "silent")
            await until("● running")
            await press(pilot, "g", "enter")
            length = await until(r"s of [1-9][\d.]+s")
            await until(rf"(?s)silent for \d+ s.*(?!{length})s of [\d.]+s")
            await press(pilot, "X")
            await until(f"Give up on {flight.id}")
            await press(pilot, "y")
            await until("✗ failed")
            assert refused.result().status_code == 400

            proxy.stick("hang again", "silent")
            await press(pilot, "escape")
            await until("● running")
            await press(pilot, "g", "enter")
            await until("Still running")
            proxy.process.kill()
            await until("! interrupted")


async def test_an_unreadable_file_says_why_and_leaves_the_list_working(examples):
    (examples / "broken.jsonl").write_text("not a recording")
    app = Debugger(Library(examples))
    async with app.run_test(size=(140, 40)) as pilot:
        await press(pilot, "enter")
        assert "✗ unreadable" in screen(app)
        assert "is not a recording" in next(iter(app._notifications)).message


async def test_markup_and_escapes_are_shown_not_obeyed(hostile):
    app = Debugger(Library(hostile.parent))
    async with app.run_test(size=(300, 40)) as pilot:
        seen = []
        for key in ["g", "enter", "2", "j", "j", "j", "j", "3", "G"]:
            await press(pilot, key)
            seen.append(screen(app))
    assert all("[bold red]markup[/] \\x1b[2J" in each for each in seen)
    assert not any("\x1b" in each or "\x07" in each for each in seen)


async def test_what_an_import_skipped_is_said(tmp_path):
    answer = '{"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}'
    call = {"request": {"url": "/chat/completions"}, "response": {"status": 200, "content": {"text": answer}}}
    (path := tmp_path / "site.har").write_text(json.dumps({"log": {"entries": [call, {"request": {"url": "/"}}]}}))
    app = Debugger(Library(path))
    async with app.run_test(size=(120, 30), notifications=True) as pilot:
        await press(pilot)
        assert "skipped 1 of 2 requests" in screen(app)


async def test_once_a_profile_is_chosen_another_can_be_added(examples):
    app = Debugger(Library(examples / "cursor-partial-row.jsonl"))
    async with app.run_test(size=(140, 40)) as pilot:
        await press(pilot, "w", "j", "j", "j", "j", "enter", "w", "end", "enter")
        assert "fail-closed,seamless" in screen(app)


@pytest.mark.parametrize("width", [80, 132, 300])
async def test_a_label_on_the_timeline_is_whole_or_left_out(tmp_path, width):
    late = [{"wait": "150ms"}, {"text": "So"}, {"wait": "2500ms"}, "reset"]
    app = Debugger(Library(saved(tmp_path / "a.jsonl", late, FINE, host="codex")))
    async with app.run_test(size=(width, 30)) as pilot:
        await press(pilot)
        lane = next(line for line in screen(app).splitlines() if line.startswith(" attempts"))
    assert re.findall("#1[ a-z]*", lane) == (["#1 send "] if width == 300 else [])
