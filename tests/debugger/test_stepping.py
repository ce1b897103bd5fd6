"""One open recording of a real conversation, in the browser and the terminal."""

import re
import subprocess

import httpx
import pytest
from playwright.sync_api import expect

from debugger.kit import opened, run_apart, saved, selected, traced
from flying import REKNIT
from proxy.kit import ask
from reknit_ui.tui.app import Debugger
from reknit_ui.view.library import Library
from sse.kit import ANSWER
from support import proxied, scenario

SSE = 'data: {"choices": [{"delta": {"content": "%s"}, "finish_reason": "stop"}]}\n\n'
CALL = {"id": "call_needle", "name": "shell", "arguments": {"command": "echo " + "padding " * 40 + "(ARGUMENT+)"}}
HIDDEN = {
    "prompt": "giraffe",
    "reasoning": "a private thought",
    "arguments": "(argument+)",
    "call id": "call_needle",
    "result": "zebra.py",
}


@pytest.fixture
def conversation(tmp_path):
    """Through a real proxy. The reasoning is that of an attempt which was thrown away."""

    async def converse():
        attempts = [{"reasoning": "hm " * 50 + "a private thought"}, "eof"], [{"call": CALL}, "finish"], ANSWER
        history = [{"role": "user", "content": "words " * 100 + "giraffe"}]
        called = {"id": CALL["id"], "type": "function", "function": {"name": "shell", "arguments": "{}"}}
        results = [
            {"role": "assistant", "tool_calls": [called]},
            {"role": "tool", "tool_call_id": CALL["id"], "content": "line\n" * 500 + "zebra.py"},
        ]
        async with proxied(scenario(*attempts), tmp_path, profile="buffered") as rig:
            for messages in (history, history + results):
                assert (await ask(rig.url, messages=messages)).status_code == 200

    run_apart(converse())
    (path,) = (tmp_path / "transcripts").iterdir()
    return path


def test_search_shows_what_no_row_does(start, page, conversation):
    page.goto(start("web", conversation))
    for kind, words in HIDDEN.items():
        page.fill("#search", words)
        expect(page.locator(".row.match .line", has=page.locator("mark")).first).to_contain_text(kind)
        expect(selected(page).locator("mark")).to_have_text(words, ignore_case=True)


def test_the_terminal_finds_the_same_and_says_when_a_breakpoint_is_idle(conversation):
    async def use():
        app = Debugger(Library(conversation))
        async with app.run_test(size=(200, 40)) as pilot:
            await pilot.press("/", *"zebra", "enter", "b", *"class:eoff", "enter")
            await pilot.pause()
            drawn = "".join(strip.text for strip in app.screen._compositor.render_strips())
            return drawn, [each.message for each in app._notifications]

    drawn, messages = run_apart(use())
    assert ("1 found" in drawn, "line⏎zebra.py" in drawn) == (True, True)
    assert messages == ["Nothing in this recording stops at `class:eoff`. It has class:eof"]
    trace = Library(conversation).trace(conversation.name)
    assert {kind: next(iter(trace.find(words).values()))[0].kind for kind, words in HIDDEN.items()} == {
        kind: kind for kind in HIDDEN
    }


def test_search_finds_all_that_the_conversation_shows(tmp_path):
    history = [{"role": "system", "content": "You are a walrus."}]
    trace = traced(saved(tmp_path / "a.jsonl", ANSWER, turns=[{"say": "Hello", "history": history}]))
    assert [(line.kind, line.text) for line in trace.find("WALRUS")[0]] == [("system", "You are a walrus.")]


def test_the_mouse_reaches_both_ends_of_a_long_recording(start, page, tmp_path):
    path = saved(tmp_path / "long.jsonl", ANSWER, turns=[{"say": f"question {n}"} for n in range(120)])
    page.goto(start("web", path))
    expect(page.locator("#rows .more")).to_contain_text("more below")
    page.hover("#rows")
    for direction, wanted in ((1, "question 119"), (-1, "question 0")):
        while page.locator("#rows .more").count():
            page.mouse.wheel(0, direction * 50_000)
        expect(page.locator("#rows")).to_contain_text(wanted)
        page.keyboard.press("G")
        page.reload()
        expect(page.locator("#rows .more")).to_contain_text("more above")


def test_marks_at_one_moment_can_each_be_picked_on_a_narrow_page(start, page, tmp_path):
    down = [{"error": {"status": 503}}]
    attempts = down, down, down, [{"wait": "5m"}, *ANSWER]
    path = saved(tmp_path / "a.jsonl", *attempts, settings=("backoff.initial=1ms", "backoff.max=1ms"))
    page.set_viewport_size({"width": 700, "height": 800})
    page.goto(start("web", path))
    expect(page.locator(".point.fault")).to_have_count(3)
    for marks in (".point.fault", ".span.failed"):
        picked = set()
        for mark in page.locator(marks).all():
            mark.click(position={"x": 4, "y": 8})
            picked.add(selected(page).get_attribute("data-first"))
        assert len(picked) == 3
    assert page.evaluate(
        "[...document.querySelectorAll('button, input')].every(e => e.getBoundingClientRect().right <= 700)"
    )


def test_small_habits(start, page, examples):
    page.set_viewport_size({"width": 1000, "height": 500})
    page.goto(start("web", examples) + "#filter=overloaded&recording=overloaded.jsonl")
    expect(page.locator("#detail")).to_contain_text("resend-after-server-fault")
    page.evaluate("document.getElementById('detail').scrollTop = 400")
    page.keyboard.press("f")
    expect(page.locator("#detail h3").first).to_be_in_viewport()

    page.focus("#theme")
    page.keyboard.press("Space")
    expect(page.locator("#play")).to_have_text("Play")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")

    page.fill("#breakpoints", "kind:fault rule:give-upp")
    expect(page.locator("#idle-breakpoint")).to_contain_text("Nothing in this recording stops at `rule:give-upp`")
    page.click("#home")
    expect(page.locator("#filter")).to_have_value("overloaded")
    page.fill("#filter", "class:stall")
    page.click("text=Summarise the diff")
    page.fill("#breakpoints", "class:stall")
    expect(page.locator("#idle-breakpoint")).to_be_hidden()
    page.evaluate("location.hash = 'recording=overloaded.jsonl'")
    expect(page.locator("#idle-breakpoint")).to_contain_text("It has class:server_error")


def test_a_click_survives_a_live_turns_redraw(start, page, growing):
    path, begin, finish = growing
    begin()
    page.goto(start("web", path))
    page.locator(".row", has_text="First half").hover()
    page.mouse.down()
    finish()
    expect(page.locator("#rows")).to_contain_text("Second half")
    page.mouse.up()
    expect(selected(page)).not_to_contain_text("asks")


def test_an_open_recording_says_when_its_server_has_gone(browser, examples):
    with subprocess.Popen([*REKNIT, "web", examples / "silence.jsonl"], stdout=subprocess.PIPE, text=True) as server:
        try:
            page = browser.new_page()  # its console will rightly complain
            page.goto(server.stdout.readline().split()[-1])
            expect(selected(page)).to_be_visible()
        finally:
            server.kill()
    expect(page.locator("#notice")).to_contain_text("no longer running")
    expect(selected(page)).to_be_visible()
    page.close()


def test_files_picked_again_refused_or_several_at_once(start, page, examples):
    def pick(**files):
        given = [
            {"name": f"{name}.sse", "mimeType": "text/plain", "buffer": text.encode()} for name, text in files.items()
        ]
        page.set_input_files("#file", given)

    opened(page, start("web", examples / "silence.jsonl"))
    pick(a="just notes")
    expect(page.locator("#notice")).to_contain_text("is not a recording")
    expect(page.locator("#verdict")).to_contain_text("host-retries-server")
    for text in ("First", "Second"):
        pick(a=SSE % text)
        expect(page.locator("#rows")).to_contain_text(text)
        assert page.input_value("#file") == ""
    pick(a="just notes")
    expect(page.locator("#notice")).to_contain_text("is not a recording")
    page.reload()
    expect(page.locator("#rows")).to_contain_text("Second")
    pick(**{name: SSE % name for name in "bcdefg"}, bad="no")
    expect(page.locator("#notice")).to_contain_text("bad.sse")
    for name in "abcdefg":
        expect(page.locator("#recordings")).to_contain_text(f"{name}.sse")


def drag(page, onto, *, files=(), items=()):
    """As the system does it, which a scripted event cannot."""
    session, box = page.context.new_cdp_session(page), page.locator(onto).bounding_box()
    data = {"files": list(map(str, files)), "items": list(items), "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": box["x"] + 40, "y": box["y"] + 20, "data": data})


def test_each_dropped_thing_is_accounted_for(start, page, examples, tmp_path):
    whole, cut = examples / "overloaded.jsonl", tmp_path / "cut.jsonl"
    cut.write_bytes(whole.read_bytes()[:-10])
    (warning,) = traced(cut).recording.warnings
    opened(page, start("web", examples / "silence.jsonl"))
    drag(page, "#rows", files=[whole, cut, examples])
    expect(page.locator("#notice")).to_contain_text(f"cut.jsonl: {warning}; examples cannot be read. If it is a folder")
    expect(page.locator("tr.recording", has_text="[dropped")).to_have_count(2)


def test_text_can_be_dragged_into_the_editor(start, page, examples):
    page.goto(start("web", examples / "silence.jsonl") + "#profile=edited")
    expect(page.locator("#headline")).to_contain_text("do the same")
    drag(page, "#yaml", items=[{"mimeType": "text/plain", "data": "dragged"}])
    expect(page.locator("#yaml")).to_have_value(re.compile("dragged"))


def test_what_if_stops_play_and_gives_the_keys_back(start, page, gateway):
    opened(page, start("web", gateway) + "#step=0")
    page.keyboard.press("c")
    expect(page.locator("#notice")).to_contain_text("turn 2 has no fault")
    for key in ("Space", "w"):
        page.keyboard.press(key)
    expect(page.locator("#notice")).to_be_hidden()
    expect(page.locator("#play")).to_have_text("Play")
    expect(page.locator("#verdict")).to_contain_text("turn 2 of 4")
    for key in ("Escape", "Space"):
        page.keyboard.press(key)
    expect(page.locator("#play")).to_have_text("Pause")


def test_the_proxys_bare_address_points_to_the_web_view(start, page, tmp_path):
    url = start("serve", "--upstream", "http://127.0.0.1:9", "--data-dir", tmp_path)
    bare, _, token = url.partition("/reknit/?token=")
    plain = httpx.get(bare, trust_env=False)
    assert (plain.status_code, "/reknit/" in plain.text, token in plain.text) == (200, True, False)
    assert (
        httpx.get(bare, headers={"authorization": "Bearer k"}, trust_env=False).status_code == 502
    )  # an API's own call
    page.goto(url)
    page.goto(bare)
    expect(page.locator("#list")).to_be_visible()
