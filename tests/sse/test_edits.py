"""What each edit does to a request, in every dialect, and what the thread remembers of it."""

import json

import pytest

from reknit.core.interface.notes import Edited
from reknit.core.state import state_as_json, state_from_json
from reknit.policy.load import policy_from_text
from reknit.standin.virtual import Simulation
from reknit.wire.effects import OpenUpstream
from reknit.wire.engine import Engine
from sse.kit import ANSWER, HISTORY, every_dialect, spoken
from support import play, scenario

REFUSED = [{"error": {"status": 400, "message": "No"}}]
IMAGES = {
    "chat": lambda url: {"type": "image_url", "image_url": {"url": url}},
    "responses": lambda url: {"type": "input_image", "image_url": url},
    "messages": lambda url: {"type": "image", "source": {"type": "url", "url": url}},
    "gemini": lambda url: {"fileData": {"mimeType": "image/png", "fileUri": url}},
}
THOUGHTS = {
    "chat": lambda mark: [{"role": "assistant", "content": "Said", "reasoning_content": mark}],
    "responses": lambda mark: [
        {"type": "reasoning", "encrypted_content": mark},
        {"role": "assistant", "content": "Said"},
    ],
    "messages": lambda mark: [
        {"role": "assistant", "content": [{"type": "thinking", "signature": mark}, {"type": "text", "text": "Said"}]}
    ],
    "gemini": lambda mark: [{"role": "model", "parts": [{"text": "Said", "thoughtSignature": mark}]}],
}
ASKED, SAID = {"role": "user", "content": "Asked"}, {"role": "assistant", "content": "Said"}


def amending(*edits, more=""):
    rule = f"{{id: mine, when: {{class: refused}}, do: amend, edits: {json.dumps(edits)}, budget: mend{more}}}"
    return policy_from_text(f"{{schema: reknit/v1, extends: default, recover: [{rule}]}}", "team.yaml")


def sent(played):
    return [each.body().decode() for each in played.effects(OpenUpstream)]


def amended(*edits, refusal=REFUSED, dialect="chat", **turn):
    return play(refusal, ANSWER, profile=amending(*edits), dialect=dialect, turns=[turn | {"retries": 0}])


@pytest.mark.parametrize(
    ("edit", "after"),
    [
        ({"remove": "extra.list.0"}, {"list": [{"kind": "b", "on": None}], "flag": 1}),
        ({"remove": "extra.list.*.kind"}, {"list": [{"on": True}, {"on": None}], "flag": 1}),
        ({"remove": "extra.list[kind=b|c]"}, {"list": [{"kind": "a", "on": True}], "flag": 1}),
        ({"set": {"extra.list": None, "extra.new.deep": 2}}, {"list": None, "flag": 1, "new": {"deep": 2}}),
        ({"set": {"extra.list": [], "extra.flag": True}}, {"list": [], "flag": True}),
        ({"fill": {"extra.list[*].on": 0}}, {"list": [{"kind": "a", "on": True}, {"kind": "b", "on": 0}], "flag": 1}),
    ],
)
def test_a_general_edit_changes_what_its_path_leads_to(edit, after):
    played = amended(
        edit, fields={"extra": {"list": [{"kind": "a", "on": True}, {"kind": "b", "on": None}], "flag": 1}}
    )
    first, second = map(json.loads, sent(played))
    assert second == first | {"extra": after}


@pytest.mark.parametrize(
    "edit",
    [
        {"remove": "extra.5"},
        {"set": {"extra.name": 1}},
        {"set": {"model.name": 1}},
        {"set": {"absent.0.name": 1}},
        {"fill": {"model": "x"}},
    ],
    ids=str,
)
def test_an_edit_that_meets_another_shape_does_nothing_and_says_so(edit):
    played = amended(edit, fields={"extra": [1]})
    vetoed, *_ = [each for each in played.decided("recover")[0].skipped if each.vetoed]
    assert (played.turn.attempts, played.responses[0].status) == (1, 400)
    assert vetoed.reason.startswith(f"amend: its edits change nothing: {{{next(iter(edit))}: ")


def test_an_idle_edit_beside_one_that_works_is_named():
    played = amended({"remove": "top_k"}, {"remove": "top_p"}, fields={"top_p": 1})
    assert played.decided("recover")[0].detail == "{remove: top_p}, mend 1/6, nothing for {remove: top_k} to change"


def test_a_change_is_noted_with_its_before_and_after():
    played = amended({"remove": "top_p"}, {"set": {"model": "small"}}, fields={"top_p": 1})
    (edited,) = played.effects(Edited)
    changes = [(each.path, each.before, each.after) for each in edited.changes]
    assert changes == [("model", '"stand-in"', '"small"'), ("top_p", "1", "")]
    assert played.turn.answered_by == "small"


@every_dialect
def test_reasoning_that_came_after_the_mend_is_left_alone(dialect):
    turns = [{"history": spoken(dialect, [ASKED, *THOUGHTS[dialect](mark)])} for mark in ("stale", "fresh")]
    played = play(REFUSED, ANSWER, profile=amending({"drop": "reasoning"}), dialect=dialect, turns=turns)
    assert [("stale" in each, "fresh" in each, each.count("Said")) for each in sent(played)] == [
        (True, False, 1),
        (False, False, 1),
        (False, True, 2),
    ]


@every_dialect
def test_only_the_image_that_the_error_names_is_replaced(dialect):
    field, content = HISTORY[dialect], "parts" if dialect == "gemini" else "content"
    shown = {"role": "user", content: [IMAGES[dialect]("small"), IMAGES[dialect]("tall")]}
    refusal = [{"error": {"status": 400, "message": f"at {field}[0].{content}[1].image.data: too tall"}}]
    played = amended({"as_text": "image", "at": r"at (\S+):"}, refusal=refusal, dialect=dialect, history=[shown])
    kept, note = json.loads(sent(played)[1])[field][0][content][:2]
    assert (kept, note["text"]) == (
        IMAGES[dialect]("small"),
        "[An image was removed here, because the provider refused it.]",
    )


@pytest.mark.parametrize("named", ["messages.9.content.0", "nowhere.0", "messages.1", ""])
def test_a_target_that_leads_to_no_such_part_changes_nothing(named):
    shown = {"role": "user", "content": [IMAGES["chat"]("small")]}
    refusal = [{"error": {"status": 400, "message": f"at {named}: too tall"}}]
    played = amended({"as_text": "image", "at": r"at (\S+):"}, refusal=refusal, history=[shown, SAID])
    assert len(sent(played)) == 1


def test_a_remembered_image_is_known_again_when_the_host_moves_its_cache_mark():
    marked = IMAGES["messages"]("tall") | {"cache_control": {"type": "ephemeral"}}
    turns = [
        {"fields": {"messages": [{"role": "user", "content": [each]}]}} for each in (marked, IMAGES["messages"]("tall"))
    ]
    played = play(REFUSED, ANSWER, profile=amending({"as_text": "image"}), dialect="messages", turns=turns)
    assert ["tall" in each for each in sent(played)] == [True, False, False]


@every_dialect
def test_a_renamed_call_keeps_its_result_and_its_new_id(dialect):
    call = [{"call": {"id": "functions.run:0"}}, "finish"]
    profile = amending({"rename": "call_id", "fit": "^[a-z0-9]+$", "length": 9})
    played = play(call, REFUSED, ANSWER, profile=profile, dialect=dialect, turns=[{}, {"say": "More"}])
    _, refused, mended, later = sent(played)
    (new_id,) = {json.loads(each.after) for each in played.effects(Edited)[0].changes}
    assert (len(new_id), refused.count("functions.run:0"), mended.count(new_id), later.count(new_id)) == (9, 2, 2, 2)
    assert [tool.id for tool in played.turns[0].tools] == ["functions.run:0"]  # the host's own id never changes


@every_dialect
def test_blank_text_goes_with_a_message_that_held_nothing_else(dialect):
    kind = {"responses": {"type": "output_text"}, "gemini": {}}.get(dialect, {"type": "text"})
    blank, said = kind | {"text": "\n"}, kind | {"text": "Said"}
    history = [ASKED, *({"role": "assistant", "content": each} for each in ([blank], "", [blank, said]))]
    played = amended({"drop": "blank_text"}, dialect=dialect, history=spoken(dialect, history))
    left = json.loads(sent(played)[1])[HISTORY[dialect]]
    assert left[:-1] == spoken(dialect, [ASKED, {"role": "assistant", "content": [said]}])


def test_a_blank_message_that_holds_calls_stays():
    calls = [{"id": "a", "type": "function", "function": {"name": "run", "arguments": "{}"}}]
    result = {"role": "tool", "tool_call_id": "a", "content": ""}
    played = amended(
        {"drop": "blank_text"}, history=[ASKED, {"role": "assistant", "content": "", "tool_calls": calls}, result]
    )
    assert json.loads(sent(played)[1])["messages"][1:3] == [{"role": "assistant", "tool_calls": calls}, result]


def test_a_mend_that_does_not_help_is_forgotten_and_the_host_gets_the_first_refusal():
    second = [{"error": {"status": 422, "message": "Worse"}}]
    turns = [{"fields": {"top_p": 1}, "retries": 0}, {"fields": {"top_p": 1}, "say": "More"}]
    played = play(REFUSED, second, ANSWER, profile=amending({"remove": "top_p"}), turns=turns)
    assert (played.responses[0].status, played.responses[0].error.message) == (400, "No")
    assert ["top_p" in each for each in sent(played)] == [True, False, True]


def test_a_mend_is_kept_though_the_answer_that_it_brought_was_cut():
    played = play(
        REFUSED,
        [{"text": "Hel"}, "eof"],
        ANSWER,
        profile=amending({"remove": "top_p"}),
        host="opencode",
        turns=[{"fields": {"top_p": 1}}],
    )
    assert ["top_p" in each for each in sent(played)] == [True, False, False]


def test_a_mend_is_for_one_model():
    turns = [{"fields": {"top_p": 1}}, {"fields": {"top_p": 1, "model": "another"}, "say": "More"}]
    played = play(REFUSED, ANSWER, profile=amending({"remove": "top_p"}), turns=turns)
    assert ["top_p" in each for each in sent(played)] == [True, False, True]


def test_a_mend_is_for_one_upstream():
    down = [{"error": {"status": 429}}]
    played = play(
        REFUSED, down, ANSWER, profile=amending({"remove": "top_p"}), fallbacks=1, turns=[{"fields": {"top_p": 1}}]
    )
    assert ["top_p" in each for each in sent(played)] == [True, False, True]


def test_mends_survive_being_stored():
    profile = amending(
        {"drop": "reasoning", "from": "(messages)"}, {"set": {"extra": None}}, {"rename": "call_id", "length": 9}
    )
    refusal = [{"error": {"status": 400, "message": "messages"}}]
    turn = {"history": [ASKED, *THOUGHTS["chat"]("stale")]}
    state = play(refusal, ANSWER, profile=profile, turns=[turn]).simulation.engine.machine.state
    restarted = Simulation(scenario(ANSWER, turns=[turn | {"say": "More"}]), profile)
    restarted.engine = Engine(profile, state_from_json(json.loads(json.dumps(state_as_json(state)))))
    (opened,) = [each for step in restarted.run().steps for each in step.effects if isinstance(each, OpenUpstream)]
    body = json.loads(opened.body())
    assert (body["messages"][1], body["extra"]) == ({"role": "assistant", "content": "Said"}, None)


def test_on_cursor_only_a_change_of_model_counts():
    refused = [{"error": {"code": "failed_precondition"}}]
    moved = play(refused, ANSWER, upstream="cursor", profile=amending({"set": {"model": "small"}}))
    idle = play(refused, ANSWER, upstream="cursor", profile=amending({"set": {"top_p": 1}}))
    assert [b"small" in each.body() for each in moved.effects(OpenUpstream)] == [False, True]
    assert idle.turn.attempts == 1


def test_edits_for_a_model_that_stands_in_go_with_it():
    profile = amending({"set": {"model": "small"}}, {"remove": "top_p"})
    turns = [{"fields": {"top_p": 1}}, {"fields": {"top_p": 1}, "say": "More"}]
    played = play(REFUSED, ANSWER, profile=profile, turns=turns)
    assert ["top_p" in each for each in sent(played)] == [True, False, True]


def test_the_same_edit_is_not_made_twice():
    played = play(REFUSED, profile=amending({"remove": "tools.0"}), turns=[{"tools": list("abcd"), "retries": 0}])
    assert [len(json.loads(each)["tools"]) for each in sent(played)] == [4, 3]


@pytest.mark.parametrize(("prefix", "attempts"), [("", 2), ("call_", 3)])
def test_a_new_id_is_made_only_if_it_fits(prefix, attempts):
    profile = amending({"rename": "call_id", "fit": "^call_", "prefix": prefix})
    played = play(
        [{"text": "On it"}, {"call": {"id": "x1"}}, "finish"], REFUSED, ANSWER, profile=profile, turns=[{"retries": 0}]
    )
    assert played.turn.attempts == attempts


@pytest.mark.parametrize("dialect", ["responses", "messages"])
def test_a_path_for_another_dialects_tools_adds_no_branch(dialect):
    assert len(sent(amended({"set": {"tools.*.function.strict": False}}, dialect=dialect))) == 1


def test_an_edit_after_one_that_emptied_the_history_does_nothing():
    played = amended({"remove": "messages[role=user]"}, {"as_text": "earlier_image"})
    assert json.loads(sent(played)[1])["messages"] == []


@pytest.mark.parametrize("dialect", ["chat", "responses", "messages"])
def test_neighbours_that_are_joined_keep_a_part_that_is_in_no_list(dialect):
    image = IMAGES[dialect]("old")
    played = amended({"mend": "turn_order"}, dialect=dialect, history=[{"role": "user", "content": image}, ASKED])
    assert json.loads(sent(played)[1])[HISTORY[dialect]][0]["content"][0] == image
