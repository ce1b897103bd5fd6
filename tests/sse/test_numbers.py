"""Numbers keep their value wherever JSON is read and written again."""

import copy
import json
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reknit.basics import jsonio
from reknit.wire.bodies import split
from reknit.wire.effects import OpenUpstream
from reknit.wire.forms import said_once
from sse.kit import ANSWER, chunk, error, once, raw
from support import play

NUMBERS = ["123456789012345678901234", "-9223372036854775809", "0.12345678901234567890123", "1e400", "1E-400"]
every_number = pytest.mark.parametrize("number", NUMBERS)
PAIRS = [("1" * 24, "1" * 23 + "2"), ("0.1", "0.10000000000000000001"), ("1e400", "2e400"), ("0.0", "1e-400")]


@settings(max_examples=300)
@given(st.from_regex(r"-?(0|[1-9][0-9]{0,25})(\.[0-9]{1,25})?([eE][-+]?[0-9]{1,4})?", fullmatch=True))
def test_any_number_keeps_its_value(number):
    assert Decimal(jsonio.dumps(jsonio.loads(number)).decode()) == Decimal(number)


@pytest.mark.parametrize("beside", ["null", '"\\ud83d"', "[" * 400 + "{}" + "]" * 400], ids=["null", "half", "deep"])
@pytest.mark.parametrize("number", [*NUMBERS, "1e" + "9" * 30], ids=lambda each: each[:30])
def test_whatever_stands_beside_it(number, beside):
    data = f'{{"m":[{{"n":{number}}},{beside}],"é":true}}'.encode()
    assert jsonio.dumps(jsonio.loads(data)) == jsonio.dumps(split(data, "m", []).body) == data
    assert jsonio.dumps(copy.deepcopy(jsonio.loads(number))).decode() == number


def test_even_one_that_is_too_long_for_an_int():
    assert jsonio.dumps(jsonio.loads(b"9" * 5000)) == b"9" * 5000


@every_number
def test_where_it_is_shown_to_people(number):
    assert jsonio.indented(jsonio.loads(f"[{number}]")) == f"[\n  {number}\n]"


@every_number
def test_in_a_repaired_history(number):
    use = {"type": "tool_use", "id": "a", "name": "pay", "input": {"wei": jsonio.loads(number)}}
    history = [{"role": role, "content": said} for role, said in [("user", "a"), ("assistant", [use]), ("user", "b")]]
    (opened,) = play(ANSWER, dialect="messages", turns=once(fields={"messages": history})).effects(OpenUpstream)
    assert (b"tool_result" in opened.body(), f'"wei":{number}'.encode() in opened.body()) == (True, True)


@every_number
def test_in_an_answer_that_is_made_a_stream(number):
    use = {"type": "tool_use", "id": "a", "name": "pay", "input": {"wei": "NUMBER"}}
    body = json.dumps({"content": [use], "stop_reason": "tool_use"}).replace('"NUMBER"', number)
    (seen,) = play([error(200, body=body)], dialect="messages", turns=once(rounds=[{"stop": True}])).responses
    assert [call.arguments for call in seen.calls.values()] == [f'{{"wei":{number}}}']


@pytest.mark.parametrize("pair", PAIRS, ids=str)
def test_calls_that_differ_only_in_a_number_are_two(pair):
    both = [f'{{"n":{each}}}' for each in pair]
    calls = [{"index": at, "id": "a", "function": {"name": "run", "arguments": each}} for at, each in enumerate(both)]
    script = [raw(chunk({"tool_calls": calls}), chunk({}, "tool_calls")), "eof"]
    (seen,) = play(script, turns=once(rounds=[{"stop": True}])).responses
    assert [call.arguments for call in seen.calls.values()] == both
    assert (said_once(both[0] + both[1]), said_once(both[1] * 2)) == (None, both[1])
