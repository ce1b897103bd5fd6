"""A key that an answer spells over several tokens is not recorded, and a dummy key damages nothing."""

import gzip
import json
import re
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.kit import ask
from reknit.standin.live import play_host
from reknit.transcript.opening import open_bytes
from reknit.transcript.recorder import Recorder
from reknit.transcript.secrets import Secrets
from reknit.transcript.spelling import Speller
from reknit.wire.cursor import agent_pb2 as pb
from reknit.wire.inputs import Frame
from sse.kit import chunk, frame
from support import DIALECTS, play, policy, proxied, scenario

pytestmark = pytest.mark.anyio

KEY = "sk-Zebr/Quar+Walr0123Lynx"
STARS = "*" * len(KEY)
TOKENS = ["It is sk", "-Zebr", "/Quar", "+Walr", "0123", "Lynx, yes"]
PARTS = (b"Zebr", b"Quar", b"Walr", b"Lynx")


def leaked(data):
    frames = [entry.data for _, entry in open_bytes("file", data).records() if isinstance(entry, Frame)]
    return [part for part in PARTS if part in b"".join([data, *frames])]


async def recorded(played, data_dir, key=KEY, **config):
    async with proxied(played, data_dir, **config) as rig:
        agent = await play_host(played, rig.url, key=key)
    (path,) = data_dir.glob("transcripts/*")
    return agent.responses[-1][-1], path.read_bytes()


def through(frames, kind="sse", key=KEY):
    """One at a time, as a slow model's tokens come."""
    speller = Speller(Secrets([key]))
    batches = [*([(0, Frame(1, kind, data), [])] for data in frames), []]
    return [given.data for batch in batches for _, given, _ in speller.ready(batch, all_of_them=not batch)]


@pytest.mark.parametrize(("upstream", "dialect"), [*(("sse", name) for name in DIALECTS), ("cursor", "chat")])
async def test_the_host_gets_the_key_and_the_recording_does_not(upstream, dialect, replay, tmp_path):
    cues = [{kind: token} for kind in ("reasoning", "text") for token in TOKENS]
    seen, data = await recorded(scenario([*cues, "finish"], upstream=upstream, dialect=dialect), tmp_path)
    assert (seen.text, leaked(data)) == (f"It is {KEY}, yes", [])
    assert [(turn.status, turn.text) for turn in replay(data)] == [("completed", f"It is {STARS}, yes")]


async def test_a_key_that_a_cut_splits_is_blanked_in_both_attempts(tmp_path):
    first, second = ([{"text": token} for token in half] for half in (TOKENS[:3], TOKENS[3:]))
    played = scenario([*first, "eof"], [*second, "finish"])
    seen, data = await recorded(played, tmp_path, profile="seamless")
    assert (seen.text, leaked(data)) == (f"It is {KEY}, yes", [])


ARGUMENTS = {
    "chat": lambda at, text: chunk({"tool_calls": [{"index": at, "function": {"arguments": text}}]}),
    "responses": lambda at, text: {"type": "response.function_call_arguments.delta", "output_index": at, "delta": text},
    "messages": lambda at, text: {"type": "content_block_delta", "index": at, "delta": {"partial_json": text}},
}


@given(
    dialect=st.sampled_from(list(ARGUMENTS)),
    spelt=st.sampled_from([KEY, KEY.replace("/", "\\/"), KEY.replace("+", "\\u002B"), KEY.replace("/", "%2F")]),
    cuts=st.sets(st.integers(1, 50)),
)
def test_arguments_stay_json_and_lose_the_key_however_they_are_cut_and_interleaved(dialect, spelt, cuts):
    whole, places = f'{{"key": "é\\n{spelt}\\"s"}}', [0, *sorted(cuts), None]
    tokens = [whole[start:end] for start, end in pairwise(places)]
    events = [ARGUMENTS[dialect](at, text) for token in tokens for at, text in enumerate([token, "other"])]
    written = through([frame(event).encode() for event in events])
    assert written[1::2] == [frame(event).encode() for event in events[1::2]]
    texts = (re.split('"(?:arguments|delta|partial_json)": "', data.decode())[1] for data in written[::2])
    joined = "".join(json.JSONDecoder().raw_decode(f'"{text}')[0] for text in texts)
    assert json.loads(joined)["key"].replace("*", "") in ('é\n"s', 'é\ns"s', 'é\nsk"s', 'é\nsk-"s')


@pytest.mark.parametrize("packed", [lambda data: b"\0" + data, lambda data: b"\1" + gzip.compress(data)])
def test_a_runs_partial_arguments_lose_the_key(packed):
    rows = [pb.ServerMessage(update={"partial_tool": {"call_id": "c", "arguments_delta": each}}) for each in TOKENS]
    written = through([packed(row.SerializeToString()) for row in rows], "connect")
    deltas = [pb.ServerMessage.FromString(data[1:]).update.partial_tool.arguments_delta for data in written]
    assert "".join(deltas) == f"It is sk{STARS[2:]}, yes"


def likelihoods(*tokens):
    spelt = [{"token": each, "bytes": list(each.encode())} for each in tokens]
    return {"content": [each | {"top_logprobs": [each]} for each in spelt]}


def test_logprobs_go_only_from_the_frames_that_spell_the_key():
    choices = [{"index": 0, "delta": {"content": each}, "logprobs": likelihoods(each)} for each in ["**So**", *TOKENS]]
    frames = [frame({"choices": [each]}).encode() for each in choices]
    written = through(frames)
    assert written[:2] == frames[:2]
    assert [json.loads(each.removeprefix(b"data:"))["choices"][0]["logprobs"] for each in written[2:]] == [{}] * 5


async def test_a_whole_answers_logprobs_do_not_spell_the_key(tmp_path):
    message = {"role": "assistant", "content": "é" * 200_000 + "".join(TOKENS)}
    body = {"choices": [{"index": 0, "message": message, "logprobs": likelihoods(*TOKENS), "finish_reason": "stop"}]}
    seen, data = await recorded(scenario([{"error": {"status": 200, "body": body}}], stream=False), tmp_path)
    assert (json.loads(seen.raw), leaked(data)) == (body, [])


def test_text_that_only_begins_like_the_key_is_recorded_as_it_came():
    frames = [frame(chunk({"content": token})).encode() for token in ("Keys", " like sk-Zebr", "/Quar", "ts", " sk-Z")]
    assert through(frames) == frames


def test_a_kill_at_any_token_leaves_a_readable_file_with_all_but_the_keys_start(tmp_path, replay):
    steps = play([*({"text": token} for token in ["Keys", " ", *TOKENS]), "finish"]).simulation.steps
    recorder, texts = Recorder(tmp_path, "all", Secrets([KEY]), pytest.fail), []
    recorder.may_start(0, policy(), {"version": 1}, steps[0].effects, continuous=False)
    for step in steps:
        recorder.record(step.at, step.given, step.effects)
        recorder.catch_up()
        assert leaked(recorder.path.read_bytes()) == []
        texts.append(replay(recorder.path.read_bytes())[0].text)
    recorder.rest()
    assert list(dict.fromkeys(texts)) == ["", "Keys", "Keys ", "Keys It is sk", f"Keys It is sk{STARS[2:]}, yes"]


@pytest.mark.parametrize("stream", [True, False])
async def test_a_dummy_key_that_is_a_word_stays_in_prompts_and_answers(stream, replay, tmp_path):
    answer = [{"text": "Not anything, "}, {"text": "any"}, {"text": "thing."}, "finish"]
    played = scenario(answer, stream=stream, turns=[{"say": "Do not delete anything"}])
    seen, data = await recorded(played, tmp_path, "anything")
    assert b"Do not delete anything" in data
    assert b"***" not in data.partition(b"\n")[2]
    assert replay(data)[0].text == seen.text


@pytest.mark.parametrize("status", [401, None])
async def test_a_word_is_still_blanked_where_an_error_echoes_it(status, tmp_path):
    echo = {"error": {"status": status, "type": "authentication_error", "message": "Bad key sunshine"}}
    async with proxied(scenario([echo]), tmp_path) as rig:
        await ask(rig.url, key="sunshine")
    (path,) = tmp_path.glob("transcripts/*")
    assert (b"Bad key ***" in path.read_bytes(), b"sunshine" in path.read_bytes()) == (True, False)
