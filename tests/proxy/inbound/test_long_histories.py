"""A step takes over what the last one read, and must come to just what reading it all afresh would."""

import gzip
import json
import threading
from dataclasses import astuple, replace

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.kit import KEY, STREAM, WHOLE, ask
from reknit.basics import jsonio
from reknit.core.judging.identity import Caller
from reknit.proxy.inbound import model_endpoint, upload
from reknit.proxy.threads import recent_requests
from reknit.standin.beats import End
from reknit.standin.sockets import StandIn
from reknit.transcript.encode import Encoder
from reknit.transcript.opening import open_recording
from reknit.transcript.records import Asked
from reknit.wire import bodies
from reknit.wire.bodies import split
from reknit.wire.dialects import DIALECTS, parse, parse_after
from reknit.wire.inputs import HostRequest
from sse.kit import spoken
from support import policy, proxied

pytestmark = pytest.mark.anyio

POLICY = policy()
REMINDER = "<system-reminder>Mind</system-reminder>"
SAID = [[{"role": role, "content": text}] for role in ("user", "assistant", "system") for text in ("é😀]}", REMINDER)]


def pieces(rounds, others, dialect=""):
    """Whole rounds, their halves, and odd entries."""
    said = [spoken(dialect, each) for each in SAID]
    return [*said, *rounds, *rounds, *([entry] for each in (*rounds, others) for entry in each)]


def block(role, kind, **fields):
    return {"role": role, "content": [{"type": kind, **fields}]}


PIECES = {
    "chat": pieces(
        [
            [
                {"role": "assistant", "tool_calls": [{"id": id_, "function": {"name": "f", "arguments": "{}"}}]},
                {"role": "tool", "tool_call_id": id_, "content": "Done"},
            ]
            for id_ in "ab"
        ],
        [{"role": "tool", "content": "No id"}, {"role": "user", "content": []}],
    ),
    "messages": pieces(
        [
            [block("assistant", "tool_use", id=id_, input={"n": n}), block("user", "tool_result", tool_use_id=id_)]
            for id_, n in (("a", 1), ("a", True), ("b", 1.0))
        ],
        [
            block("assistant", "server_tool_use", id="a"),
            block("assistant", "thinking", thinking="Hm"),
            {"role": "assistant", "content": {"type": "server_tool_use", "id": "b"}},
            {"role": "user", "content": {"type": "tool_result", "tool_use_id": "a"}},
            block("user", "tool_result", tool_use_id="b", status="running"),
            block("user", "tool_result", tool_use_id="a", cache_control={"type": "ephemeral"}),
            {"role": "user", "content": []},
        ],
    ),
    "gemini": pieces(
        [
            [{"role": "model", "parts": [{"functionCall": named}]}, {"parts": [{"functionResponse": named}]}]
            for named in ({"name": "f"}, {"name": "g"}, {"name": "f", "id": "a"})
        ],
        [{"role": "model", "parts": [{"text": "Hm", "thought": True}]}, {"parts": {"text": "Alone"}}, {"parts": []}],
        "gemini",
    ),
    "responses": pieces(
        [
            [{"type": "function_call", "call_id": id_}, {"type": "function_call_output", "call_id": id_, "output": "1"}]
            for id_ in "abc"
        ],
        [
            {"type": "item_reference", "id": "r"},
            {"type": "reasoning"},
            {"type": "clock_call", "call_id": "a"},
            {"type": "local_shell_call_output", "id": "a"},
        ],
    ),
}
FIELDS = [{}, {}, {}, {"system": "Be brief", "instructions": "Be brief"}, {"conversation": "c", "resumption": "r"}]
FIELDS += [{"cachedContent": "c", "systemInstruction": {"parts": [{"text": "Be brief"}]}}]


def findings(parsed):
    request, caller = parsed.request, Caller(POLICY, parsed.request)
    pairs = [(astuple(pair.call), pair.result and pair.result.at, pair.is_orphan) for pair in parsed.pairing.pairs]
    facts = replace(request, editor=None, running_digest=None)
    return jsonio.dumps(parsed.source.body), facts, [*map(astuple, request.history)], pairs, caller.anchor, caller.exact


@pytest.mark.slow
@pytest.mark.parametrize("dialect", PIECES)
@settings(max_examples=150)
@given(data=st.data())
def test_taking_over_changes_no_result(dialect, data):
    field, entries, read = DIALECTS[dialect].history_field, [], []
    for _ in range(4):
        kept = entries[: len(entries) - data.draw(st.sampled_from([0, 0, 0, 1, 3]))]
        added = data.draw(st.lists(st.sampled_from(PIECES[dialect]), min_size=1, max_size=3))
        entries = kept + [entry for piece in added for entry in piece]
        raw = json.dumps(data.draw(st.sampled_from(FIELDS)) | {field: entries, "n": 1}, ensure_ascii=False).encode()
        found = split(raw, field, [each.source.entries for each, _ in read[-1:]])
        source = HostRequest(dialect=dialect, body=found.body, seed="", entries=found.entries)
        parsed = parse(source, read[-1][0] if found.earlier else None)
        read.append((parsed, findings(parse(HostRequest(dialect=dialect, body=jsonio.loads(raw), seed="")))))
        assert [findings(each) for each, _ in read] == [afresh for _, afresh in read]  # the earlier ones too


@pytest.mark.slow
@pytest.mark.parametrize("dialect", PIECES)
@settings(max_examples=100)
@given(data=st.data())
def test_nor_does_it_in_a_replay(dialect, data):
    entries, parsed = [], None
    for _ in range(4):
        kept = entries[: len(entries) - data.draw(st.sampled_from([0, 0, 1, 3]))]
        entries = kept + data.draw(st.sampled_from(PIECES[dialect]))
        body = data.draw(st.sampled_from(FIELDS)) | {DIALECTS[dialect].history_field: entries}
        parsed = parse_after(source := HostRequest(dialect=dialect, body=body, seed=""), parsed)
        assert parsed.source.entries.repeated >= len(kept)
        assert findings(parsed) == findings(parse(source))


def test_half_of_a_surrogate_pair_leaves_a_request_the_size_that_its_replay_finds():
    messages = [{"role": "user", "content": text} for text in ("é😀" * 100, "cut \ud83d")]
    source = HostRequest(dialect="chat", body={"messages": messages}, seed="")
    assert parse(source).request.size == parse_after(source, None).request.size


@pytest.mark.parametrize(
    "rest",
    [b"2]}", b",]}", b"]", b"],}", b"]}x", b",NaN]}", b'],"m":[]}', b"],1:1}", b',"\xff"]}', b" 2]}"],
)
def test_what_is_unusual_after_a_known_start_is_left_to_be_read_whole(rest):
    earlier = split(b'{"m":[{},{}]}', "m", []).entries
    assert split(b' { "m" : [{},{} , 2 ] } ', "m", [earlier]).entries.repeated == 2
    assert split(b'{"m":[{},{}' + rest, "m", [earlier]) is None


def test_half_a_pair_is_read_as_in_a_whole_body():
    assert split(b'{"m":[{},"\\ud83d"]}', "m", []).body == {"m": [{}, "\ud83d"]}


@pytest.mark.parametrize("window", range(1, 24))
def test_a_value_may_cross_the_edge_of_the_window(monkeypatch, window):
    monkeypatch.setattr(bodies, "_WINDOW", window)
    raw = '{"n": 1234.5e-10, "m": [12345678, "é😀 \\" ]", {"a": [1.25, true]}, -1e+5], "last": 0.125}'.encode()
    assert split(raw, "m", []).body == json.loads(raw)
    assert split(raw[:-1], "m", []) is None


def answering():
    return StandIn(lambda _: [STREAM, WHOLE.encode(), End("eof")])


def thread(*last):
    return [{"role": "user", "content": letter * 100_000} for letter in "abc"] + [
        {"role": "user", "content": "Go on", "n": each} for each in last
    ]


def kept(rig):
    return [entries.repeated for entries in rig.proxy.services.recent._kept]


def recorded(data_dir):
    records = [entry for each in data_dir.glob("transcripts/*") for _, entry in open_recording(each).records()]
    return [jsonio.dumps(entry.request.body["messages"]) for entry in records if isinstance(entry, Asked)]


async def test_a_recording_has_each_history_as_it_was_sent(tmp_path):
    histories, repeated = [thread(1), thread(1, 2), thread(True, 2), thread(1.0, 2), thread(1.0, 2)[1:]], []
    async with proxied(answering(), tmp_path) as rig:
        for messages in histories:
            await ask(rig.url, messages=messages, headers={"x-session-id": "one"})
            repeated.append(kept(rig))
    assert repeated == [[0], [4], [3], [3], [3, 0]]
    assert recorded(tmp_path) == [*map(jsonio.dumps, histories)]


async def test_accounts_share_nothing(tmp_path):
    async with proxied(answering(), tmp_path) as rig:
        for key in (KEY, "sk-another-0123456789"):
            await ask(rig.url, key=key, messages=thread())
        assert kept(rig) == [0, 0]


async def test_a_credential_that_becomes_known_is_masked_in_entries_that_were_taken_over(tmp_path):
    messages = thread("made-up-token")
    async with proxied(answering(), tmp_path) as rig:
        await ask(rig.url, messages=messages, headers={"x-session-id": "one"})
        (first,) = tmp_path.glob("transcripts/*")
        first.unlink()
        await ask(rig.url, messages=messages, headers={"x-session-id": "one", "x-gateway-token": "made-up-token"})
        assert kept(rig) == [4]
    assert recorded(tmp_path) == [jsonio.dumps(thread("*************"))]


async def test_a_new_entry_is_still_checked(tmp_path):
    async with proxied(answering(), tmp_path) as rig:
        await ask(rig.url, messages=thread())
        deep = await ask(rig.url, messages=thread(json.loads("[" * 300 + "]" * 300)))
        roleless = await ask(rig.url, messages=[*thread(), {}])
    assert "nested more than 200" in deep.text
    assert "`messages[3].role` is missing" in roleless.text


async def test_what_is_kept_is_bounded_and_let_go(tmp_path, monkeypatch):
    monkeypatch.setattr(recent_requests, "_MAX_BYTES", 700_000)
    async with proxied(answering(), tmp_path) as rig:
        for opening in ("One", "Two", "Three", "x" * 700_000):
            await ask(rig.url, messages=[{"role": "user", "content": opening}, *thread()])
        await rig.proxy.services.recent.forget_old()
        assert kept(rig) == [0, 0]
        monkeypatch.setattr(recent_requests, "_MAX_SECONDS", 0)
        await rig.proxy.services.recent.forget_old()
        assert kept(rig) == []


@pytest.mark.parametrize("encoding", ["identity", "gzip"])
async def test_a_very_large_request_is_read_and_recorded_beside_the_loop(tmp_path, monkeypatch, encoding):
    on_the_loop = {}

    def note_thread(owner, name):
        work = getattr(owner, name)

        def noting(*given):
            on_the_loop[name] = threading.current_thread() is threading.main_thread()
            return work(*given)

        monkeypatch.setattr(owner, name, noting)

    for place in ((upload, "split"), (model_endpoint, "parse"), (Encoder, "_request")):
        note_thread(*place)
    messages = [{"role": "user", "content": " ".join(map(str, range(at, 1_000_000, 5)))} for at in range(5)]
    body = json.dumps({"model": "m", "stream": True, "messages": messages}).encode()
    async with proxied(upstream := answering(), tmp_path) as rig, httpx.AsyncClient(trust_env=False) as http:
        content, headers = gzip.compress(body, 1) if encoding == "gzip" else body, {"content-encoding": encoding}
        answer = await http.post(f"{rig.url}/v1/chat/completions", content=content, headers=headers, timeout=60)
    assert (answer.text, upstream.visits[0].body) == (WHOLE, content)
    assert upstream.visits[0].headers.keys() & {"content-length", "transfer-encoding"} == {"content-length"}
    assert on_the_loop == {"split": False, "parse": False, "_request": False}
    assert recorded(tmp_path) == [jsonio.dumps(messages)]


@pytest.mark.parametrize(("ending", "has_message"), [("</system-reminder>", False), ("</system-reminder> Go on", True)])
def test_a_huge_part_is_still_judged_by_how_it_begins_and_ends(ending, has_message):
    body = {"messages": [{"role": "user", "content": "<system-reminder>" + "x" * 3_000_000 + ending}]}
    assert Caller(POLICY, parse(HostRequest(dialect="chat", body=body, seed="")).request).has_message is has_message
