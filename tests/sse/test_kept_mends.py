"""Whose content a mend may take out, and which later requests get it again."""

import json
import re

import pytest

from reknit.basics.json_paths import ABSENT, differences
from reknit.policy.load import policy_from_text
from sse.kit import ANSWER, HISTORY, every_dialect, spoken
from sse.test_edits import ASKED, IMAGES, REFUSED, amending, sent
from support import play

SAID = {"role": "assistant", "content": "Seen"}
UNNAMED = policy_from_text("{schema: reknit/v1, extends: default, identity: {thread: []}}", "team.yaml")


def shown(*names, dialect="chat"):
    return {"role": "user", "content": [IMAGES[dialect](f"img-{name}") for name in names]}


def asking(*histories, dialect="chat", **fields):
    return [{"fields": {HISTORY[dialect]: spoken(dialect, history), **fields}, "retries": 0} for history in histories]


def images_sent(*histories, message="Unsupported image", dialect="chat", host="opencode", **more):
    refuses = [{"if": "img-bad", "error": {"status": 400, "message": message}}]
    played = play(
        ANSWER, refuses=refuses, turns=asking(*histories, dialect=dialect), dialect=dialect, host=host, **more
    )
    return [" ".join(re.findall(r"img-(\w+)", each)) for each in sent(played)]


@pytest.mark.parametrize("message", ["Unsupported image", "messages.0.content.0: Unsupported image"])
@pytest.mark.parametrize("after", [[], [ASKED], [SAID], [{"role": "system", "content": "JSON only"}]])
def test_a_program_is_told_of_its_image(after, message):
    assert images_sent([shown("bad"), *after], message=message, host="sdk") == ["bad"]


@pytest.mark.parametrize("message", ["Unsupported image", "messages.0.content.0: Unsupported image"])
def test_a_program_keeps_its_examples(message):
    assert images_sent([shown("bad"), SAID, ASKED], message=message, host="sdk", profile=UNNAMED) == ["bad"]


@every_dialect
def test_a_good_image_that_went_with_a_bad_one_can_be_attached_again(dialect):
    first = [shown("good", "bad", dialect=dialect)]
    again = [*first, SAID, shown("good", dialect=dialect)]
    assert images_sent(first, again, dialect=dialect) == ["good bad", "", "good"]


def test_it_also_comes_back_once_the_bad_one_has_left_the_history():
    assert images_sent([shown("good", "bad")], [shown("good")]) == ["good bad", "", "good"]


def test_a_bad_image_that_is_attached_again_goes_again():
    again = [shown("bad"), SAID, shown("bad")]
    assert images_sent(again[:1], again, [*again, SAID, ASKED]) == ["bad", "", "bad", "", ""]


def test_a_guess_that_did_not_help_is_taken_back():
    first = [shown("bad"), SAID, shown("good")]
    assert images_sent(first, [*first, SAID, ASKED]) == ["bad good", "bad", "good", "good"]


def test_two_guesses_are_kept_if_both_are_needed():
    first = [shown("bad1"), SAID, shown("bad2")]
    assert images_sent(first, [*first, SAID, ASKED]) == ["bad1 bad2", "bad1", "bad2", "", ""]


def test_a_field_whose_removal_changed_nothing_is_sent_in_the_next_turn():
    rules = ", ".join(
        f"{{id: no-{name}, when: {{class: refused}}, do: amend, edits: [{{remove: {name}}}], budget: mend}}"
        for name in ("seed", "user")
    )
    profile = policy_from_text(f"{{schema: reknit/v1, extends: default, recover: [{rules}]}}", "team.yaml")
    played = play(REFUSED, REFUSED, ANSWER, profile=profile, turns=[{"fields": {"seed": 1, "user": "me"}}] * 2)
    assert json.loads(sent(played)[-1]).keys() & {"seed", "user"} == {"seed"}


@pytest.mark.parametrize(("second", "is_mended"), [("Job one", True), ("Job two", False)])
def test_with_no_thread_name_only_a_request_that_goes_on_from_the_refused_one_is_mended(second, is_mended):
    rule = "{id: mine, when: {class: refused}, do: amend, edits: [{remove: top_p}], budget: mend}"
    text = f"{{schema: reknit/v1, extends: default, identity: {{thread: []}}, recover: [{rule}]}}"
    first, later = ([ASKED, SAID, {"role": "user", "content": job}] for job in ("Job one", second))
    turns = asking(first, [*later, SAID, ASKED], top_p=1)
    played = play(REFUSED, ANSWER, profile=policy_from_text(text, "team.yaml"), turns=turns)
    assert ["top_p" not in each for each in sent(played)] == [False, True, is_mended]


def test_a_model_that_stands_in_gets_none_of_the_threads_mends():
    swap = "{id: swap, when: {class: rate_limit}, do: amend, edits: [{set: {model: small}}], budget: mend}"
    profile = amending({"remove": "top_p"}, more=f"}}, {swap[:-1]}")
    throttled = [{"error": {"status": 429}}]
    played = play(
        REFUSED, [{"call": {}}, "finish"], throttled, ANSWER, profile=profile, turns=[{"fields": {"top_p": 1}}]
    )
    assert ["top_p" in each for each in sent(played)] == [True, False, False, True]


def test_the_changes_to_a_long_history_are_found_one_by_one():
    before = [{"n": n} for n in range(3000)]
    after = [each | {"more": 1} if each["n"] % 2 else each for each in before]
    found = list(differences(before, after))
    assert found == [((at, "more"), ABSENT, 1) for at in range(1, 3000, 2)]
    assert list(differences(before, before[:7] + before[8:])) == [((7,), {"n": 7}, ABSENT)]
