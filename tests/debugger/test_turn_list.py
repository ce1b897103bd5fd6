"""The list of turns, on a conversation that went through the proxy."""

import json
import re
import shutil

import pytest
from playwright.sync_api import expect

from debugger.kit import reknit, run_apart
from proxy.kit import ask
from reknit.transcript.records import RecordingError
from reknit_ui.tui.app import Debugger
from reknit_ui.view.library import Library
from support import proxied, scenario

ANSWER = [{"text": "Done"}, "finish"]
SPENT = [{"error": {"status": 429, "code": "insufficient_quota"}}]
PASTED = "Try the giraffe instead. " + "Really. " * 40 + "TypeError: cannot read http://x.test/a --force rm -rf build"
CONTEXT = "<environment_context><cwd>/home/me/shop</cwd></environment_context>"
SAID = ["Hello there", "Refactor the payment module", "Migrate the zebra database", PASTED]


async def converse(data_dir):
    """Four turns of one thread, with a restart before the last."""
    history = [{"role": "user", "content": CONTEXT}]
    for turns, attempts in ((SAID[:3], [ANSWER, ANSWER, SPENT]), (SAID[3:], [ANSWER])):
        async with proxied(scenario(*attempts), data_dir) as rig:
            for say in turns:
                history.append({"role": "user", "content": f"{say}<system-reminder>okapi</system-reminder>"})
                answer = await ask(rig.url, messages=history, model="claude-b" if "zebra" in say else "gpt-a")
                history += [{"role": "assistant", "content": "Done"}] if answer.is_success else []


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    data_dir = tmp_path_factory.mktemp("data")
    run_apart(converse(data_dir))
    return data_dir / "transcripts"


def printed(*arguments):
    result = reknit(*arguments)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize(
    ("query", "numbers"),
    [
        ("", "4321"),
        ("zebra", "3"),
        ("status:failed model:claude-b", "3"),
        ("status:failed model:gpt-a", ""),
        ("okapi", ""),
        ("project:shop upstream:sse since:1h", "4321"),
        ("until:1h", ""),
        ("-zebra", "421"),
        *(
            (text, "4")
            for text in ("TypeError: cannot read", "http://x.test/a", '"--force"', "--force", "rm -rf build")
        ),
    ],
)
def test_every_term_holds_of_one_turn(folder, query, numbers):
    assert "".join(row.cells["turn"][-1] for row in Library(folder).listing(query).rows) == numbers


def test_the_commands_go_by_turn_and_give_hints(folder):
    assert "Migrate the zebra database" in printed("list", folder)
    assert "`model:claude*`" in printed("list", folder, "model:claude")
    assert "`status:failed`" in printed("list", folder, "status:faild")
    last, first = json.loads(printed("list", folder, "--json"))["recordings"]
    assert [turn["prompt"] for turn in first["turns"] + last["turns"]] == SAID
    assert first["thread"] == last["thread"]
    assert json.loads(printed("stats", folder, "model:claude-b", "--json"))["statuses"] == {"failed": 1}


def test_dropped_files_stay_and_a_bad_one_replaces_nothing(folder, tmp_path):
    library = Library(tmp_path)
    first, last = sorted((path.read_bytes() for path in folder.iterdir()), key=lambda data: b"giraffe" in data)
    name, *_ = (library.drop(f"{number}.jsonl", last) for number in range(6))
    labels = [row.cells["prompt"].partition(" Try")[0] for row in library.listing("").rows]
    assert sorted(labels) == [f"[dropped {number}.jsonl]" for number in range(6)]
    with pytest.raises(RecordingError):
        library.drop("0.jsonl", b"Dear diary")
    assert len(library.trace(name).turns) == 1
    assert len(library.trace(library.drop("0.jsonl", first)).turns) == 3


def test_the_oldest_dropped_file_makes_room(folder, tmp_path, monkeypatch):
    library, data = Library(tmp_path), next(folder.iterdir()).read_bytes()
    monkeypatch.setattr("reknit_ui.view.library._MOST_DROPPED", 2 * len(data))
    first, second, _, third = (library.drop(name, data) for name in "abac")
    assert {row.name for row in library.listing("").rows} == {first, third}
    with pytest.raises(RecordingError, match="there is no recording"):
        library.trace(second)


@pytest.mark.anyio
async def test_the_terminal_opens_a_row_at_its_turn(folder):
    debugger = Debugger(Library(folder))
    async with debugger.run_test() as pilot:
        await pilot.press("j", "j", "enter")
        assert debugger.screen.trace.turn_at(debugger.screen.step).number == 2


def test_real_turns_replace_the_examples_and_open_in_a_narrow_window(start, page, folder, tmp_path):
    page.set_viewport_size({"width": 700, "height": 600})
    page.goto(start("web", "--data-dir", tmp_path))
    expect(page.locator("#list")).to_contain_text("These are examples")
    shutil.copytree(folder, tmp_path / "transcripts")
    expect(page.locator("tr.recording .column-turn")).to_have_text(["┌ 4", "│ 3", "│ 2", "└ 1"])
    expect(page.locator("#list-notice")).to_be_hidden()
    prompt = page.get_by_text("Migrate the zebra database")
    assert prompt.evaluate("cell => cell.scrollWidth <= cell.clientWidth && cell.getBoundingClientRect().right <= 700")
    prompt.click()
    expect(page.locator('#rows [aria-selected="true"]')).to_contain_text("quota")


def test_a_click_is_not_lost_when_a_turn_arrives(start, page, folder, hostile, tmp_path):
    page.goto(start("web", shown := shutil.copytree(folder, tmp_path / "shown")))
    page.get_by_text("Refactor the payment module").hover()
    page.mouse.down()
    shutil.copy(hostile, shown)
    expect(page.locator("tr.recording")).to_have_count(5)
    page.mouse.up()
    expect(page.locator("#verdict")).to_contain_text("turn 2 of 3")


def test_the_page_takes_pasted_text_and_gives_hints(start, page, folder):
    page.goto(start("web", folder))
    page.fill("#filter", "TypeError: cannot read http://x.test/a --force")
    expect(page.locator("tr.recording")).to_contain_text(["giraffe"])
    expect(page.locator("#count")).to_have_text("1 of 4 turns")
    page.fill("#filter", "status:faild")
    expect(page.locator("#empty")).to_contain_text("Did you mean status:failed?")


def test_a_page_opened_before_the_proxy_shows_its_turns_as_they_come(start, page, tmp_path):
    page.goto(start("web", "--data-dir", tmp_path))
    expect(page.locator("tr.recording").first).to_contain_text("[example]")
    run_apart(converse(tmp_path))
    expect(page.locator("tr.recording .column-status")).to_have_text(["✓ completed", "✗ failed", *["✓ completed"] * 2])
    expect(page.locator("tr.recording").nth(1)).to_contain_text(re.compile("quota.*shop.*claude-b.*zebra"))
