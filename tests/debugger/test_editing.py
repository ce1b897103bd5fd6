"""No control loses what was typed, and no result is shown beside inputs that did not produce it."""

import re
import sys
from dataclasses import replace
from functools import cache, reduce
from pathlib import Path

import pytest
from playwright.sync_api import expect

from debugger.kit import FINE, opened, paste, reknit, saved, traced
from debugger.test_tui import Screens, press, screen
from flying import eventually
from reknit.lab.drafting import DraftError, draft_rule
from reknit.lab.redrafting import drafted_into, remembered
from reknit.policy.load import policy_from_text
from reknit_ui.tui.app import Debugger
from reknit_ui.view.library import Library

REAL = Path(__file__).with_name("conversation.jsonl")  # its turn 2 met a 529, and its turn 3 a refusal
HEAD = "# Ours.\nschema:   reknit/v1\nextends: 'default'  # for now\n"
LAYOUTS = {
    "no rules": HEAD + "\n# The end.",
    "empty sections": HEAD + "recover:  # soon\nbudgets:\n",
    "indented": HEAD + "budgets:\n    server: 2  # few\n\nrecover:\n    # First.\n    -   id: ours\n        do: fail\n",
    "not indented": HEAD + "recover:\n- id: my-server-error\n  do: fail\n  why: |\n    Never.\n\n# The end.\n",
    "brackets": HEAD + "recover: [ {id: ours, do: fail} ]  # one\nbudgets: {server: 2,}\n",
    "empty brackets": HEAD + "recover: []\nbudgets: {}\n",
    "json": '{"schema": "reknit/v1", "extends": "default"}',
    "windows": (HEAD + "recover:\n  - {id: ours, do: fail}\n").replace("\n", "\r\n"),
    "comments only": "# To do.\n",
}


@cache
def drafted(turn, action):
    trace = traced(REAL)
    return draft_rule(trace.recording, trace.baseline, trace.turns, trace.turns[turn - 1].faults[0][0], action)


def chosen(text, turn, action, *earlier):
    return drafted_into(text, drafted(turn, action), reduce(remembered, earlier, {}), is_chosen=True)


def loaded(text):
    return policy_from_text(text, "what-if.yaml").document


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_drafts_only_add_characters_and_an_action_changes_one_word(text):
    first = chosen(text, 2, "resend")
    second = chosen(first.text, 3, "repair")
    added = iter(second.text)
    assert all(character in added for character in text)
    policy = loaded(second.text)
    assert (policy.recover[0].id, policy.repairs[0].id) == (first.rule["id"], "my-repair")
    assert policy.budgets.model_dump()[first.rule["id"]] == 3
    assert chosen(second.text, 2, "pass", first).text == second.text.replace("do: resend", "do: pass")
    assert ("\r\n" in text) == ("\n" not in second.text.replace("\r\n", ""))


def test_an_action_keeps_typed_conditions_and_turns_a_key_that_it_refuses_into_a_comment():
    first = drafted(2, "resend")
    typed = first.text.replace("    when:\n", "    wait: 5s  # long\n    when:\n      model: big  # only\n")
    wanted = typed.replace("do: resend", "do: fail").replace("wait: 5s  #", "# Not for `fail`: wait: 5s\n    #")
    assert chosen(typed, 2, "fail", first).text == wanted
    assert loaded(wanted).recover[0].when["model"] == "big"
    assert drafted_into(typed, first, remembered({}, first), is_chosen=False).text == typed


def test_a_rule_is_found_again_after_other_drafts_but_not_once_its_id_has_gone_to_another():
    first = chosen(HEAD, 2, "resend")
    second = chosen(first.text.replace("529", "[500, 529]"), 3, "repair", first)
    assert chosen(second.text, 2, "fail", first, second).text == second.text.replace("do: resend", "do: fail")
    elsewhere = replace(second, recording="another.jsonl", rule=first.rule)
    rules = loaded(chosen(second.text, 2, "fail", first, elsewhere).text).recover
    assert [rule.id for rule in rules[:2]] == ["my-server-error-2", "my-server-error"]


@pytest.mark.slow
def test_each_action_in_turn_gives_one_sound_rule():
    draft = chosen(HEAD, 3, "fail")
    for action in ("amend", "resend", "pass", "repair", "amend", "repair", "fail"):
        draft = chosen(draft.text, 3, action, draft)
        policy = loaded(draft.text)
        assert [rule.id for rule in (*policy.recover, *policy.repairs) if rule.id[:3] == "my-"] == [draft.rule["id"]]
        assert draft.text.startswith(HEAD)
        assert "#" not in draft.text.removeprefix(HEAD)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (HEAD + "budgets: {a: 1\nname: a\n", "Mend line 4 first: .* `}` is missing"),
        (HEAD + "recover: none\n", "Mend line 4 first"),
        (HEAD + "classify: &none []\nrecover: *none\n", "does not fit its layout"),
    ],
)
def test_a_text_that_cannot_take_the_rule_is_left_alone(text, said):
    with pytest.raises(DraftError, match=said):
        chosen(text, 2, "resend")


@pytest.mark.parametrize(
    ("attempt", "fields"),
    [
        ([{"unreachable": "refused"}], {"settings": ("budgets.transport=1",), "turns": [{"retries": 0}]}),
        ([{"unreachable": "certificate"}], {"upstream": "cursor", "host": "opencode"}),
        ([{"error": {"status": 429, "message": "Usage limit reached. Resets in 4h 10min"}}], {"host": "opencode"}),
        (
            FINE,
            {
                "host": "opencode",
                "turns": [{"fields": {"messages": [{"role": role, "content": "A"} for role in ("user", "assistant")]}}],
                "refuses": [{"unless": "Continue", "error": {"status": 400, "message": "This model takes no prefill"}}],
            },
        ),
    ],
    ids=["unreachable", "barred", "a long wait", "a prefill"],
)
def test_a_drafted_scenario_passes(attempt, fields, tmp_path):
    path, test = saved(tmp_path / "a.jsonl", attempt, **fields), tmp_path / "test.yaml"
    assert reknit("draft", path, "-o", tmp_path / "edit.yaml", "--scenario", test).stderr == ""
    assert reknit("test", test).exit_code == 0


@pytest.mark.anyio
@pytest.mark.slow
@pytest.mark.parametrize("size", [(80, 24), (132, 40)], ids=["80x24", "132x40"])
async def test_in_the_terminal_no_key_loses_typed_text(tmp_path, monkeypatch, snapshot, size):
    editor = tmp_path / "editor.py"
    editor.write_text(
        "import sys\ntext = open(sys.argv[1]).read()\n"
        "open(sys.argv[1], 'w').write(text.replace('when:', 'when:\\n      model: \"*\"  # mine', 1))"
    )
    monkeypatch.setenv("EDITOR", f"{sys.executable} {editor}")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    app = Debugger(Library(REAL), drafted(2, "").step)
    async with app.run_test(size=size) as pilot:
        await press(pilot, "c", "enter", "e")
        typed = app.edit.path.read_text()
        await press(pilot, "c", "end", "enter")
        failing = re.sub(r"do: \w+", "do: fail", typed)
        assert app.edit.path.read_text() == failing
        await press(pilot, "p")
        assert "The scenario for turn 2" in screen(app)
        await press(pilot, "]")
        assert "The scenario" not in screen(app)
        await press(pilot, "c", "enter")
        assert re.search("(?s)# mine.*do: fail.*my-repair", app.edit.path.read_text())
        for key, text in (("z", failing), ("z", typed), ("Z", failing)):
            await press(pilot, key)
            assert app.edit.path.read_text() == text

        app.edit.path.write_text(failing.replace('"*"', '"*'))
        app.edit.path = app.edit.path.rename(tmp_path / "what-if.yaml").relative_to(
            tmp_path
        )  # a name that never varies
        monkeypatch.chdir(tmp_path)
        await press(pilot, "j")
        assert screen(app) == snapshot(extension_class=Screens)
        await paste(pilot, "/quest/b")
        assert app.focused.value == "quest/b"


def test_in_a_browser_no_control_loses_typed_text(start, page):
    box = page.locator("#yaml")
    opened(page, start("web", REAL) + "#turn=2")
    page.keyboard.press("c")
    expect(page.locator("#fates")).to_contain_text("my-server-error acted")
    first = box.input_value()
    box.fill(typed := first.replace("    when:\n", "    when:\n      model: '*'  # mine\n"))
    page.locator("#offers >> text=pass").first.focus()
    page.keyboard.press("Space")
    expect(box).to_have_value(passing := re.sub(r"do: \w+", "do: pass", typed))
    expect(page.locator("#offers [aria-pressed=true]")).to_be_focused()
    page.keyboard.press("]")
    page.keyboard.press("c")
    expect(box).to_have_value(re.compile("# mine.*do: pass.*my-repair", re.DOTALL))
    both = box.input_value()
    page.reload()
    expect(box).to_have_value(both)
    page.keyboard.type("[c")  # the rule is known again, for all that was typed into it
    expect(page.locator("#offers [aria-pressed=true]")).to_have_text("pass")
    expect(box).to_have_value(both)
    page.keyboard.press("]")
    expect(page.locator("#offers")).to_be_empty()

    page.click("#start-over")
    expect(box).to_have_value(re.compile("read_idle"))
    page.reload()
    expect(box).to_have_value(re.compile("read_idle"))
    for earlier in (both, passing):
        page.click("#undo")
        expect(box).to_have_value(earlier)
    for keys, text in (("Control+z", typed), ("Control+z", first), ("Control+Shift+z", typed)):
        box.press(keys)
        expect(box).to_have_value(text)
    box.fill(broken := typed.replace("'*'", "'*"))
    expect(page.locator("#problems")).to_contain_text("a quote (') is missing")
    page.click("#what-if >> text=Draft a rule")
    expect(page.locator("#notice")).to_contain_text("Your edit is unchanged")
    expect(box).to_have_value(broken)

    box.press("Control+End")
    page.keyboard.press("Tab")
    page.keyboard.type("# zzz")
    expect(box).to_have_value(broken + "  # zzz")
    page.keyboard.press("Escape")
    page.keyboard.press("Tab")
    expect(page.locator("#survey")).to_be_focused()

    page.keyboard.type("/west")
    expect(page.locator("#search")).to_have_value("west")


def test_in_a_browser_a_draft_that_is_slow_to_come_is_not_overtaken(start, page):
    held = []
    opened(page, start("web", REAL) + "#turn=2")
    page.route("**/api/rule?*", lambda route: held.append(route), times=1)
    page.keyboard.type("c]c")
    expect(page.locator("#verdict")).to_contain_text("turn 3")
    eventually(lambda: page.wait_for_timeout(10) or held)  # routes are handled only within a call to the page
    held.pop().continue_()
    expect(page.locator("#yaml")).to_have_value(re.compile("my-server-error.*my-repair", re.DOTALL))


def test_in_a_browser_a_result_goes_with_its_inputs(start, page):
    held, sides = [], page.locator(".side")
    opened(page, start("web", REAL) + "#turn=2")
    page.keyboard.press("w")
    expect(sides).to_have_count(2)
    page.route("**/api/what-if?*profile=patient*", lambda route: held.append(route))
    with page.expect_request("**/api/what-if?*"):
        page.select_option("#profile", "patient")
    expect(sides).to_have_count(0)
    page.keyboard.press("c")
    expect(page.locator("#fates")).to_contain_text("acted")
    with page.expect_response("**/api/what-if?*profile=patient*"):
        held.pop().continue_()

    page.click("#pin")
    expect(page.locator("#findings")).to_contain_text("The scenario for turn 2")
    expect(sides.last).to_contain_text("what if what-if")
    page.click("#next-turn")
    expect(page.locator("#findings")).to_be_empty()
    page.route("**/api/pin?*", lambda route: held.append(route))
    with page.expect_request("**/api/pin?*"):
        page.click("#pin")
    page.click("#previous-turn")
    with page.expect_response("**/api/pin?*"):
        held.pop().continue_()

    page.select_option("#profile", "default")
    expect(sides.last).to_contain_text("what if default")
    expect(page.locator("#findings")).to_be_empty()
    page.evaluate("sessionStorage.setItem('versions', JSON.stringify({past: [], undone: [], text: 'a: ['}))")
    page.reload()
    expect(sides.last).to_contain_text("what if default")
    page.keyboard.press("e")
    expect(page.locator("#headline")).to_have_text("The policy has problems.")
    expect(sides).to_have_count(0)


def test_an_exported_page_offers_only_the_keys_that_it_takes(page, tmp_path):
    reknit("export", REAL, "--html", "-o", tmp_path / "page.html")
    opened(page, (tmp_path / "page.html").as_uri())
    expect(page.locator("#hints kbd")).to_have_text(["j", "f", "space", "/", "w", "?"])
    assert {*page.locator("#help kbd").all_text_contents()} & {*"wecstpzZrXo", "enter"} == {"w"}


@pytest.mark.parametrize(("version", "shown"), [("", "(team, "), ("version: 2", "(team 2, ")])
def test_a_version_is_shown_only_if_the_policy_has_one(version, shown, tmp_path):
    (path := tmp_path / "team.yaml").write_text(HEAD + version)
    assert shown in reknit("check", path).stdout


def test_a_draft_says_which_rule_its_list_of_actions_is_for(gateway):
    assert "# In my-auth, `do` may be: resend, " in reknit("draft", gateway).stdout
