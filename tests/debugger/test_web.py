import re
import shutil

import httpx
from playwright.sync_api import expect

from debugger.kit import selected
from flying import flying


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_from_the_list_to_the_rule_and_why_not_the_others(start, page, examples):
    page.goto(start("web", examples))
    expect(page.locator("tr.recording")).to_have_count(15)
    press(page, "/")
    page.keyboard.type("class:stall")
    expect(page.locator("tr.recording")).to_have_count(1)
    page.keyboard.insert_text(" host:")  # at once, since `host` alone is a word that no turn has
    expect(page.locator("#count")).to_have_text("`host:` needs a value")
    press(page, "Enter", "Enter")

    expect(page.locator("#verdict")).to_contain_text("rule host-retries-server asked the host to retry")
    expect(selected(page)).to_contain_text("stall: the stream was silent")
    expect(page.locator("#lanes .span.silence")).to_have_text("silent for 600ms")
    expect(page.locator("#detail pre").first).to_contain_text("do: host_retry")
    expect(page.locator("#verdict .terms")).to_contain_text("The upstream went silent for too long.")
    expect(page.locator(".near tr").first).to_contain_text(re.compile("resend-after-server-fault.*delivered is true"))
    expect(page.locator(".why-not tr", has_text="rebuild-under-new-id")).to_be_hidden()
    page.get_by_text("other rules did not match").first.click()
    expect(page.locator(".why-not tr", has_text="rebuild-under-new-id")).to_be_visible()
    press(page, "3")
    expect(page.locator("tr.changed", has_text="server budget")).to_contain_text("1 of 12 spent")
    press(page, "k", "l", "2")
    expect(page.locator("#detail .pair")).to_contain_text("The host received")
    press(page, "a")
    expect(selected(page)).to_contain_text("#2 send")

    assert "token" not in page.url
    page.reload()
    expect(selected(page)).to_contain_text("#2 send")
    expect(page.locator('[data-tab="wire"]')).to_have_attribute("aria-pressed", "true")
    press(page, "?")
    expect(page.locator("#help")).to_contain_text("Previous fault")
    press(page, "Escape", "Escape")
    expect(page.locator("#list")).to_be_visible()


def test_search_and_play_to_a_breakpoint(start, page, examples):
    page.goto(start("web", examples / "overloaded.jsonl"))
    page.fill("#search", "out of date")
    expect(selected(page)).to_contain_text("The lock file is out of date.")
    expect(page.locator("#matches")).to_have_text("1 found")
    page.fill("#breakpoints", "rule:server-error")
    press(page, "Escape", "g", "Space")
    expect(selected(page)).to_contain_text("server_is_overloaded")
    expect(page.locator("#play")).to_have_text("Play")
    expect(page.locator(".row.breakpoint")).to_have_count(2)


def test_what_if_takes_combined_profiles_from_the_address(start, page, examples):
    page.goto(start("web", examples / "cursor-partial-row.jsonl"))
    expect(selected(page)).to_be_visible()
    press(page, "w")
    page.select_option("#profile", "buffered")
    page.goto(page.url.replace("profile=buffered", "profile=buffered,fail-closed"))
    expect(page.locator(".side").last).to_contain_text("the conversation was reminted")
    expect(page.locator("#profile")).to_have_value("buffered,fail-closed")


def test_what_if_with_a_profile_and_with_an_edit(start, page, examples):
    page.goto(start("web", examples / "cursor-partial-row.jsonl"))
    expect(selected(page)).to_be_visible()
    press(page, "w")
    page.select_option("#profile", "fail-closed")
    expect(page.locator(".side").last).to_contain_text("the conversation was reminted")
    page.reload()
    expect(page.locator(".side .badge")).to_have_text(["✓ completed", "✗ failed"])

    press(page, "e")
    expect(page.locator("#headline")).to_contain_text("Both policies do the same")
    text = page.input_value("#yaml")
    page.fill("#yaml", text.replace("do: host_retry", "do: host_retyr"))
    line = text[: text.index("do: host_retry")].count("\n") + 1
    expect(page.locator("#gutter .bad")).to_have_text(f"✗ {line}")
    expect(page.locator("#problems")).to_contain_text("did you mean `host_retry`?")
    page.fill("#yaml", edited := text.replace("do: host_retry", "do: fail"))
    expect(page.locator(".side").last).to_contain_text("rule host-retries-transport ended the turn")
    with page.expect_download() as download:
        page.click("#download")
    assert download.value.path().read_text() == edited


def test_a_live_turn_appears_and_is_followed(start, page, growing):
    path, begin, finish = growing
    page.goto(start("web", path.parent))
    expect(page.locator("#empty")).to_contain_text("No recordings yet")
    begin()
    page.click("text=● running")
    expect(selected(page)).to_be_visible()
    press(page, "G")
    finish()
    expect(page.locator("#rows")).to_contain_text("First half. Second half.")
    expect(selected(page)).to_contain_text("completed")


def test_turns_in_flight_have_a_running_clock_and_take_orders(start, page, tmp_path):
    with flying(tmp_path) as proxy:
        page.goto(start("web", "--data-dir", tmp_path))
        _, resumed = proxy.stick("busy", "waiting")
        silent, refused = proxy.stick("hang", "silent")
        page.locator("#turns tr", has_text="attempt 2 in").get_by_text("Retry now").click()
        assert "Hi" in resumed.result().text
        page.click(f"#turns >> text={silent.id}")
        length = page.locator(".axis > :last-child")
        expect(length).not_to_have_text(length.inner_text())
        expect(page.locator(".span.silence")).to_be_visible()
        expect(page.locator("#turns")).to_contain_text("silent for")
        page.click("#turns >> text=Give up")
        page.click("dialog[open] button >> text=Give up")
        assert refused.result().status_code == 400
        expect(page.locator("#rows")).to_contain_text("said to give up")
        page.mouse.move(0, 0)
        expect(page.locator("#flights")).to_be_hidden()

        page.click("#home")
        page.click(f"#turns >> text={proxy.stick('busy again', 'waiting')[0].id}")
        expect(page.locator("#verdict")).to_contain_text("running")
        proxy.process.kill()
        expect(page.locator("#verdict")).to_contain_text("interrupted")


def test_an_open_recording_never_offers_orders_for_another_turn(start, page, tmp_path):
    with flying(tmp_path) as proxy:
        proxy.stick("busy", "waiting")
        opened, _ = proxy.stick("busy too", "waiting")
        page.goto(start("web", "--data-dir", tmp_path))
        expect(page.locator("#turns tr")).to_have_count(2)
        held = []
        with page.expect_request("**/api/flights?*"):
            page.route("**/api/flights?*", lambda route: held.append(route))
        page.click(f"#turns >> text={opened.id}")
        expect(page.locator("#verdict")).to_contain_text("running")
        expect(page.locator("#turns a")).to_have_text([opened.id])

        with page.expect_request("**/api/flights?name=2*"):
            held[0].continue_()  # the answer that the list asked for comes late
        expect(page.locator("#turns a")).to_have_text([opened.id])


def test_a_turn_in_flight_opens_at_that_turn(start, page, tmp_path):
    with flying(tmp_path) as proxy:
        thread = {"thread-id": "one"}
        first, refused = proxy.stick("busy", "waiting", headers=thread)
        page.goto(start("web", "--data-dir", tmp_path))
        page.click("#turns >> text=Give up")
        page.click("dialog[open] button >> text=Give up")
        refused.result()
        second, _ = proxy.stick("hang", "silent", headers=thread)
        assert second.recording == first.recording
        page.click(f"#turns tr:has-text('silent') >> text={second.id}")
        expect(page.locator("#verdict")).to_contain_text("turn 2 of 2")
        proxy.process.kill()


def test_an_exported_page_works_alone_and_recorded_html_stays_text(start, page, hostile, tmp_path):
    page.goto(start("web", hostile.parent))
    page.click("tr.recording")
    expect(page.locator("#rows")).to_contain_text("<img src=x onerror=alert(1)></script>")
    page.click("#export")
    page.get_by_label("Everything").check()
    with page.expect_download() as download:
        page.get_by_text("Download page").click()
    download.value.save_as(exported := tmp_path / "report.html")

    page.goto(exported.as_uri())
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    expect(page.locator("#verdict")).to_contain_text("<img src=x")
    press(page, "2")
    expect(page.locator("#detail")).to_contain_text("onerror=alert(1)")
    press(page, "w")
    expect(page.locator(".side")).to_have_count(2)
    expect(page.get_by_role("button", name="Draft a rule")).to_have_count(0)
    press(page, "e")
    expect(page.locator("textarea")).to_be_hidden()
    expect(page.locator("img")).to_have_count(0)
    assert requests == []


def test_a_dropped_file_opens_or_says_why_not(start, page, examples):
    page.goto(start("web", examples))
    expect(page.locator("tr.recording")).to_have_count(15)
    drop = """([name, text]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([text], name));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    page.evaluate(drop, ["notes.txt", "just notes"])
    expect(page.locator("#notice")).to_contain_text("is not a recording")
    page.evaluate(
        drop, ["a.sse", 'data: {"choices": [{"delta": {"content": "Dropped"}, "finish_reason": "stop"}]}\n\n']
    )
    expect(page.locator("#rows")).to_contain_text("Dropped")
    page.click("#theme")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")


def test_serve_shows_its_own_recordings(start, page, examples, tmp_path):
    shutil.copytree(examples, tmp_path / "data" / "transcripts")
    page.goto(start("serve", "--upstream", "http://127.0.0.1:9", "--data-dir", tmp_path / "data"))
    page.click("text=Summarise the diff")
    expect(page.locator("#detail")).to_contain_text("host-retries-server")


def test_every_route_needs_the_token_and_our_own_host_and_origin(start, examples, hostile):
    base, _, token = start("web", examples).partition("?token=")

    def get(path, headers=None, **query):
        return httpx.get(base + path, params=query, headers=headers, trust_env=False)

    for path in (
        "",
        "static/main.js",
        "api/recordings",
        "api/trace",
        "api/export",
        "api/flights",
        "api/order",
        "nothing",
    ):
        assert get(path).status_code == get(path, token="wrong-é").status_code == 401
        assert get(path, {"host": "rebound.example"}, token=token).status_code == 403
        assert get(path, {"origin": "http://page.example"}, token=token).status_code == 403
    answer = get("", token=token)
    assert "default-src 'none'" in answer.headers["content-security-policy"]
    assert "HttpOnly; SameSite=Strict" in answer.headers["set-cookie"]
    assert "there is no recording" in get("api/trace", token=token, name=str(hostile)).json()["error"]
    body = {"text": f"schema: reknit/v1\nextends: {hostile}"}
    edit = httpx.post(
        base + "api/what-if", params={"token": token, "name": "silence.jsonl"}, json=body, trust_env=False
    )
    assert [each["code"] for each in edit.json()["problems"]] == ["unknown-profile"]
