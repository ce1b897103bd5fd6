"""What a Run's frames decode to, bad ones included, and what goes back."""

import base64
import gzip
import json
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cursor.desk import Desk, classes, history_of, requests, run, written
from cursor.frames import DONE, TURN_ENDED, asked, checkpoint, said, text, user
from reknit.standin.cursor_beats import framed
from reknit.wire import effects as fx
from reknit.wire.cursor import agent_pb2 as pb
from reknit.wire.cursor.errors import connect_failure
from reknit.wire.cursor.values import from_value, to_value
from reknit.wire.framing import MAX_FRAME, envelope

EXECS = {field.name: field for field in pb.Exec.DESCRIPTOR.oneofs_by_name["exec"].fields}
QUERIES = {field.name: field for field in pb.Query.DESCRIPTOR.oneofs_by_name["query"].fields}


def detail(kind, value, **more):
    return {"type": kind, "value": base64.b64encode(value).decode().rstrip("="), **more}


def test_error_details_are_read_from_unpadded_bytes_under_a_prefixed_type():
    value = bytes.fromhex("0832" + "120c" + "0a04") + b"Slow" + b"\x12\x02up" + b"\x20\x00"
    details = [detail("type.googleapis.com/aiserver.v1.ErrorDetails", value)]
    failure = connect_failure({"code": "resource_exhausted", "message": "Error", "details": details})
    assert (failure.reason, failure.message, failure.retryable) == ("RATE_LIMITED", "Slow: up", False)


def test_the_debug_form_fills_in_what_the_bytes_lack():
    shown = {"title": "Bad", "isRetryable": True, "additionalInfo": {"providerStatusCode": "400"}}
    details = [detail("aiserver.v1.ErrorDetails", b"", debug={"error": "ERROR_NEW_KIND", "details": shown})]
    failure = connect_failure({"code": "unknown", "details": details})
    assert (failure.reason, failure.message, failure.retryable, failure.status) == ("NEW_KIND", "Bad", True, 400)


@pytest.mark.parametrize("value", ["!", "A", "////", "é", 7, None])
def test_damaged_details_leave_the_code_and_message(value):
    details = [{"type": "aiserver.v1.ErrorDetails", "value": value}, "stray"]
    failure = connect_failure({"code": "internal", "message": "Oops", "details": details})
    assert (failure.code, failure.message, failure.reason) == ("internal", "Oops", None)


def test_error_details_are_facts_for_the_rules():
    [decision] = run([{"error": {"code": "internal", "reason": 12, "retryable": False}}]).decided("classify")
    assert (decision.facts["error.reason"], decision.facts["error.retryable"]) == ("AUTH_TOKEN_EXPIRED", False)
    assert decision.result == "auth"


@pytest.mark.parametrize("name", sorted(EXECS.keys() - {"request_context", "mcp_state", "host_tool", "list_resources"}))
def test_each_native_exec_is_refused_under_its_own_number(name):
    desk = Desk().ask(user("Go")).send(asked(id=3, exec_id="e", **{name: {} if EXECS[name].message_type else b""}))
    *results, closing = written(desk)
    assert {each.exec_result.ListFields()[-1][0].number for each in results} == {max(EXECS[name].number, 15)}
    assert {each.exec_result.WhichOneof("result") for each in results} == {name}
    assert "run_command, Task" in str(results)
    assert closing.exec_control.close.id == 3


def test_an_unknown_exec_is_thrown_and_closed():
    thrown, closing = written(Desk().ask(user("Go")).send(asked(id=3)))
    assert (thrown.exec_control.throw.id, closing.exec_control.close.id) == (3, 3)


@pytest.mark.parametrize("name", sorted(QUERIES.keys() - {"setup_vm"}))
def test_each_query_is_refused_under_its_own_number(name):
    [reply] = written(Desk().ask(user("Go")).send(framed(pb.ServerMessage(query=pb.Query(id=2, **{name: b""})))))
    assert [field.number for field, _ in reply.query_response.ListFields()] == [1, QUERIES[name].number]
    assert "run_command, Task" in str(reply)


def test_values_keep_their_order_and_their_integers():
    value = {"z": [1, 2.5, None, True, "é"], "a": {}, "n": [], "zero": 0}
    assert json.dumps(from_value(pb.Value.FromString(to_value(value)))) == json.dumps(value)


def test_a_number_beyond_a_double_is_clamped():
    assert from_value(pb.Value.FromString(to_value(10**400))) == sys.float_info.max


def test_a_lone_surrogate_is_replaced():
    assert requests(Desk().ask(user("a\ud83d")))[0].action.send.message.text == "a\ufffd"


@pytest.mark.parametrize("limit", [3, 4, 192])
def test_a_long_history_is_merged_into_the_allowed_roots_and_nothing_is_lost(limit):
    past = [each for number in range(150) for each in (user(f"<q{number}>"), said(f"<a{number}>"))]
    desk = Desk("default", f"cursor.max_roots={limit}").ask({"role": "system", "content": "S"}, *past, user("Go"))
    roots, _ = history_of(desk.effects(fx.OpenUpstream)[0])
    assert len(roots) == limit
    assert all("".join(roots).count(each["content"]) == 1 for each in past)


@pytest.mark.parametrize(
    "tail", [checkpoint(b"torn")[:-2], b"\xffgarbage", envelope(b"\xff\xff"), envelope(b'{"error": {}}', 2)]
)
def test_nothing_after_turn_ended_takes_the_success_back(tail):
    desk = Desk().ask(user("Go")).send(text("Done."), TURN_ENDED, tail).end_stream()
    assert (desk.seen.succeeded, classes(desk)) == (True, [])


def test_a_finished_run_that_stays_open_is_closed_after_a_short_drain():
    desk = Desk().ask(user("Go")).send(text("Done."), TURN_ENDED).wait(499).send(checkpoint(b"final"))
    assert (desk.ended, desk.wait(1).ended) == (False, True)
    assert requests(desk.ask(user("Go"), said("Done."), user("More")))[1].state == b"final"


def test_a_frame_that_inflates_past_the_limit_is_malformed():
    bomb = envelope(gzip.compress(bytes(MAX_FRAME + 1), 1), 1)
    assert classes(Desk().ask(user("Go")).send(bomb)) == ["malformed"]


def test_frames_may_be_split_at_any_byte():
    desk = Desk().ask(user("Go"))
    for byte in text("Hé") + DONE:
        desk.send(bytes([byte]))
    assert (desk.seen.text, desk.seen.succeeded) == ("Hé", True)


def nested(children):
    field = st.tuples(st.sampled_from([1, 2, 3, 4, 5, 7, 11, 14, 15]), children)
    return st.lists(field, max_size=3).map(
        lambda fields: b"".join(bytes([number << 3 | 2, len(body[:127])]) + body[:127] for number, body in fields)
    )


@settings(max_examples=150)
@given(st.lists(st.tuples(st.sampled_from([0, 0, 0, 1, 2]), st.recursive(st.binary(max_size=3), nested)), max_size=5))
def test_any_frames_at_all_lead_to_one_ending(frames):
    desk = Desk("default", "budgets.transport=0", "budgets.server=0").ask(user("Go"))
    desk.send(*(envelope(payload, flags) for flags, payload in frames)).wait(3_600_000)
    assert (len(desk.effects(fx.HostEnd)), desk.engine.machine.wake_at) == (1, None)
