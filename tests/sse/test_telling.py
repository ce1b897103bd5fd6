"""Every mend is told, without the request's words or values."""

import json

import pytest

from debugger.kit import reknit, saved
from reknit.policy.load import policy_from_text
from reknit.wire.effects import HostData, HostHead
from sse.kit import ANSWER
from sse.test_refusals import AGENTS
from support import play

ERROR = {"status": 400, "message": "Unsupported parameter: 'temperature' is not supported with this model."}
REFUSES = [{"if": "temperature", "error": ERROR}]
WARM = {"fields": {"temperature": 0.25}}
TOLD = '"drop-refused-setting";at="temperature";loses=settings'


def headers(played):
    return [head.headers.get("x-reknit-mended") for head in played.effects(HostHead)]


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("dialect", AGENTS)
def test_a_remembered_mend_is_told_whenever_it_changes_something(dialect, stream):
    turns = [WARM, WARM | {"say": "More"}, {"say": "And more"}]
    played = play(ANSWER, dialect=dialect, host=AGENTS[dialect], stream=stream, refuses=REFUSES, turns=turns)
    assert [turn.attempts for turn in played.turns] == [2, 1, 1]
    assert headers(played) == [TOLD, TOLD, None]


def test_after_the_headers_it_is_told_in_a_comment():
    played = play([{"wait": "100s"}, {"error": ERROR}], ANSWER, host="opencode", turns=[WARM])
    assert (headers(played), played.responses[0].text) == ([None], "Hello, world.")
    assert (
        b"".join(each.data for each in played.effects(HostData)).count(f": x-reknit-mended: {TOLD}\n\n".encode()) == 1
    )


def test_each_rule_answers_for_its_own_places_and_odd_names_stay_out():
    rules = """
      - {id: küche, edits: [{set: {top_p: 1}}]}
      - {id: idle, edits: [{remove: seed}]}
      - {id: blank, edits: [{remove: metadata.*}]}"""
    own = policy_from_text(f"schema: reknit/v1\nextends: default\nrepairs:{rules}", "own.yaml")
    played = play(ANSWER, profile=own, turns=[{"fields": {"metadata": {'my "diary"\r\n': "x"}}}])
    assert headers(played) == ['"k%C3%BCche";at="top_p";loses=settings, "blank";at="metadata.*";loses=nothing']


def test_the_list_tells_of_it_in_later_turns_too(tmp_path):
    turns = [WARM, WARM | {"say": "More"}, {"say": "And more"}]
    path = saved(tmp_path / "a.jsonl", ANSWER, host="opencode", refuses=REFUSES, turns=turns)
    told = "temperature (drop-refused-setting, loses settings)"
    listed = json.loads(reknit("list", path, "--json").stdout)["recordings"][0]["turns"]
    assert [turn["mended"] for turn in listed] == [[told], [told], []]
    assert [reknit("list", path).stdout.count(each) for each in (told, "[mended]")] == [0, 2]
    assert [reknit("list", path, f'"{told}"').stdout.count(each) for each in (told, "[mended]")] == [2, 0]
