"""The Conversation and Request tabs, in a browser."""

import pytest
from playwright.sync_api import expect

from debugger.conftest import HOSTILE
from debugger.kit import FINE, opened, saved, traced
from debugger.test_conversation import FOLDED_ORDER, RECORDED
from reknit_ui.web.export import as_page


def block(page, text):
    return page.locator("#blocks .block", has_text=text)


@pytest.mark.parametrize("is_exported", [False, True], ids=["served", "exported"])
def test_a_real_agents_thread_can_be_read_step_by_step(start, page, tmp_path, is_exported):
    (exported := tmp_path / "page.html").write_text(as_page(traced(RECORDED)))
    opened(page, exported.as_uri() if is_exported else start("web", RECORDED))
    page.keyboard.press("4")
    selected = page.locator("#blocks .selected")
    expect(selected).to_contain_text("attempt #2 was cut here")
    expect(page.locator("#blocks .unseen").first).to_contain_text('"oldText": "cents += in')

    checks = block(page, "basket 61 ... FAILED")
    expect(checks).not_to_contain_text("basket 30 ")
    checks.get_by_text("more lines").click()
    expect(checks).to_contain_text("basket 30 ")
    expect(page.locator("#blocks img")).to_have_js_property("naturalWidth", 280)

    page.locator("#rows .row", has_text="Seven bars").click()
    expect(selected).to_contain_text("Not much.")

    block(page, "continued the answer").locator(".title").click()
    expect(page.locator("#position")).to_contain_text("step 55 ")
    page.keyboard.press("5")
    expect(page.locator("#blocks .about")).to_contain_text("Attempt #5")
    expect(block(page, "messages.6")).to_contain_text("Your reply was cut off")
    expect(block(page, "messages.6")).to_be_in_viewport()

    for key in "]]":
        page.keyboard.press(key)
    expect(block(page, "messages.10")).to_contain_text("cache_control")
    page.keyboard.press("a")
    expect(page.locator("#blocks .about")).to_contain_text("Attempt #10")
    expect(block(page, "messages.10")).not_to_contain_text("cache_control")

    page.keyboard.press("4")
    expect(selected.last).to_contain_text('messages.10.content.0.cache_controltaken out{"type":"ephemeral"}')
    expect(selected.last).to_be_in_viewport()
    refused = page.locator("#blocks .pointed")
    expect(refused).to_contain_text("Order 1069")
    expect(refused).not_to_contain_text(FOLDED_ORDER)
    page.keyboard.press("u")
    expect(refused).to_contain_text(FOLDED_ORDER)
    page.keyboard.press("1")
    expect(page.locator("#blocks")).to_be_hidden()


def test_a_long_thread_is_drawn_a_window_at_a_time(start, page, long_thread):
    opened(page, start("web", long_thread) + "#tab=conversation")
    expect(block(page, "Message 1999.")).to_be_attached()
    assert page.locator("#blocks .block").count() < 100
    page.locator("#blocks").evaluate("pane => pane.scrollTop = 0")
    expect(block(page, "Message 1930.")).to_be_attached()
    page.locator("#blocks .leads").click()
    expect(page.locator("#blocks .pointed")).to_contain_text("Message 1.")
    expect(page.locator("#blocks .pointed")).to_be_in_viewport()


def test_text_stays_text_and_no_address_is_fetched(start, page, tmp_path):
    addresses = ["http://127.0.0.1:9/a.png", "data:image/svg+xml;base64,PHN2Zy8+", "data:image/png;base64,AAAA"]
    parts = [{"type": "image_url", "image_url": {"url": address}} for address in addresses]
    call = {"call": {"name": HOSTILE, "arguments": {HOSTILE: HOSTILE}}}
    turns = [{"say": HOSTILE, "history": [{"role": "user", "content": parts}]}]
    path = saved(tmp_path / "a.jsonl", [{"reasoning": HOSTILE}, call, "finish"], FINE, turns=turns)
    url, asked = start("web", path), []
    page.on("request", lambda request: asked.append(request.url))
    opened(page, url + "#tab=conversation")
    expect(block(page, "<img src=x onerror=alert(1)></script>")).to_have_count(3)
    expect(page.locator("#blocks figure")).to_contain_text([addresses[0], "image/svg+xml", "It cannot be drawn."])
    expect(page.locator("#blocks img")).to_have_count(0)
    assert not any("/a.png" in each for each in asked)


def test_a_turn_is_read_as_it_arrives(start, page, growing):
    path, begin, finish = growing
    begin()
    opened(page, start("web", path) + "#tab=conversation")
    expect(page.locator("#blocks .is-assistant")).to_contain_text("First half.")
    finish()
    expect(page.locator("#blocks .is-assistant")).to_contain_text("First half. Second half.")


@pytest.mark.parametrize("is_exported", [False, True], ids=["served", "exported"])
def test_a_search_unfolds_its_match_and_scrolls_to_it(start, page, tmp_path, long_thread, is_exported):
    for path, words in ((RECORDED, FOLDED_ORDER), (long_thread, "Message 700.")):
        (exported := tmp_path / f"{path.stem}.html").write_text(as_page(traced(path)))
        opened(page, (exported.as_uri() if is_exported else start("web", path)) + "#tab=conversation")
        page.fill("#search", words.lower())
        expect(page.locator("#blocks mark")).to_have_text(words)
        expect(page.locator("#blocks mark")).to_be_in_viewport()
        page.fill("#search", "")
        expect(page.locator("#blocks mark")).to_have_count(0)


def test_what_if_offers_no_key_to_play(start, page, long_thread):
    opened(page, start("web", long_thread))
    page.keyboard.press("w")
    expect(page.locator("#hints kbd:visible")).to_have_text(["f", "/", "w", "c", "?"])
    page.keyboard.press("Escape")
    expect(page.locator("#hints").get_by_text("space")).to_be_visible()
