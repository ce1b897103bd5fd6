"""A recording that grows is replayed from where it was left, and shows what opening it afresh would."""

import os
import tracemalloc
from itertools import accumulate

import pytest

from debugger.kit import FINE, saved, traced
from proxy.files import recordings
from proxy.kit import ask
from reknit.basics.bundled import bundled
from reknit.basics.locks import hold
from reknit.transcript.decode import Decoder
from reknit.transcript.player import Player
from reknit.wire.engine import Engine
from reknit_ui.view import lanes, steps
from reknit_ui.view.conversation import Reader
from reknit_ui.view.detail import detail_of
from reknit_ui.view.library import Library
from reknit_ui.view.what_if import compare, replayed
from reknit_ui.web import payloads, reading
from sse.kit import CUT
from support import play, policy, proxied, scenario

EXAMPLES = sorted(path.name for path in bundled("transcripts").glob("*.jsonl") if path.stat().st_size < 20_000)


@pytest.fixture(autouse=True)
def _small_pages_and_a_still_clock(monkeypatch):
    monkeypatch.setattr(steps, "_PAGE", 4)
    monkeypatch.setattr(lanes, "now_in_ms", lambda: 0)


@pytest.fixture
def count(monkeypatch):
    """Gives a list that gains an entry at each call of a method."""

    def counting(owner, name):
        calls, method = [], getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: calls.append(given[1:]) or method(*given))
        return calls

    return counting


def shown(trace):
    return {
        "overview": payloads.overview(trace) | {"warnings": [*trace.recording.warnings]},
        "turns": [turn.as_json() for turn in trace.turns],
        "last steps": [detail_of(trace, number) for number in range(len(trace.steps))[:-3:-1]],
        "reading": reading.whole(trace),
        "is_live": trace.is_live,
    }


def example(name="demo-cut-answer.jsonl"):
    return (bundled("transcripts") / name).read_bytes()


def through(data, words):
    """To the end of the first line that has them."""
    return data[: data.index(b"\n", data.index(words)) + 1]


def cuts_in(data):
    """After each line, and in the middle of the next."""
    ends = accumulate(map(len, data.splitlines(keepends=True)))
    cuts = [cut for end in ends if end >= len(through(data, b'"type":"request"')) for cut in (end, end + 9)]
    return cuts[:-1]


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.jsonl"


@pytest.fixture
def writer(path):
    """The file, held as a proxy holds it."""
    with path.open("ab", buffering=0) as file:
        hold(file.fileno())
        yield file


@pytest.mark.slow
@pytest.mark.parametrize("name", EXAMPLES)
def test_at_every_cut_it_shows_what_a_fresh_opening_does(path, writer, name):
    data, library, seen = example(name), Library(path), []
    for cut in cuts_in(data):
        writer.write(data[writer.tell() : cut])
        trace, fresh = library.trace(path.name), shown(traced(path))
        assert shown(trace) == fresh
        seen.append((trace, fresh))
    for earlier, fresh in seen[::3]:  # a screen may still be drawing one
        assert shown(earlier) | {"overview": None} == fresh | {"overview": None}
        assert payloads.overview(earlier) | {"warnings": fresh["overview"]["warnings"]} == fresh["overview"]
    whole, backward = traced(path), range(len(trace.steps))[::-1]
    assert [detail_of(trace, number) for number in backward] == [detail_of(whole, number) for number in backward]
    assert trace.find("e") == whole.find("e") != {}
    assert compare(trace, replayed(trace, policy("buffered"))) == compare(whole, replayed(whole, policy("buffered")))


@pytest.mark.parametrize("name", ["demo-silence.jsonl", "demo-cursor-tool-loop.jsonl"])
def test_each_line_is_read_once_and_each_input_is_fed_once(path, writer, count, name):
    data, library = example(name), Library(path)
    fed, lines, taken = count(Engine, "feed"), count(Decoder, "_record_in"), count(Reader, "_take")
    for cut in cuts_in(data):
        writer.write(data[writer.tell() : cut])
        assert (trace := library.trace(path.name)).conversation.blocks
    assert b"".join(line for (line,) in lines if line.endswith(b"\n")) == data
    assert len(taken) == len(trace.steps)
    in_parts = len(fed)
    traced(path)
    assert len(fed) == 2 * in_parts


def test_a_conversation_that_is_asked_for_late_ends_where_its_trace_does(path, writer):
    data, library = example(), Library(path)
    writer.write(through(data, b'"type":"fault"'))
    earlier, fresh = library.trace(path.name), traced(path)
    writer.write(data[writer.tell() :])
    assert len(library.trace(path.name).conversation.blocks) > len(fresh.conversation.blocks)
    assert reading.whole(earlier) == reading.whole(fresh)


def answer_of(words, **fields):
    return play([{"text": words}, "finish"], **fields).simulation.transcript()


def rotate(path, data):
    path.rename(path.with_suffix(".old"))
    path.write_bytes(data)


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda path, data: path.write_bytes(through(data, b"Before")), id="shortened"),
        pytest.param(lambda path, data: path.write_bytes(answer_of("Something longer")), id="overwritten"),
        pytest.param(lambda path, data: rotate(path, data.replace(b"Before", b"Latest") + b"\n"), id="rotated"),
        pytest.param(lambda path, data: path.write_bytes(data.replace(b"Before", b"Latest")), id="edited"),
        pytest.param(lambda path, data: path.write_bytes(data.replace(b"default", b"renamed", 1) + b"\n"), id="header"),
        pytest.param(lambda path, data: path.write_bytes(data.decode().encode("utf-16")), id="recoded"),
        pytest.param(lambda path, data: append(path, b"damaged\n" + data.partition(b"\n")[2]), id="damaged"),
    ],
)
def test_a_file_that_did_more_than_grow_is_not_mistaken_for_what_it_was(path, change):
    path.write_bytes(data := answer_of("Before"))
    os.utime(path, (0, 0))  # or the change may come within the same tick of the clock
    library = Library(path)
    before = library.trace(path.name)
    change(path, data)
    assert library.trace(path.name) is not before
    assert library.trace(path.name).recording.policy == traced(path).recording.policy
    assert shown(library.trace(path.name)) == shown(traced(path))


@pytest.mark.parametrize("rest", [b"\n{", b"more\n"])
def test_a_last_line_that_lacked_only_its_end_may_go_on(path, rest):
    path.write_bytes(answer_of("Hi").rstrip())
    library = Library(path)
    assert library.trace(path.name).recording.warnings == []
    append(path, rest)
    assert library.trace(path.name).recording.warnings == traced(path).recording.warnings != []


def test_a_proxy_that_goes_is_noticed_without_a_replay_and_is_not_held_against_what_follows(path, writer, count):
    data, library = example(), Library(path)
    writer.write(begun := through(data, b'"type":"frame"'))
    assert library.trace(path.name).turns[0].status == "running"
    writer.close()
    fed = count(Engine, "feed")
    assert (library.trace(path.name).turns[0].status, len(fed)) == ("interrupted", 1)
    append(path, data[len(begun) :])
    assert shown(library.trace(path.name)) == shown(traced(path))


def test_a_poll_that_was_stopped_loses_nothing(path, writer):
    def stop(_):
        raise LookupError

    data, library = example(), Library(path)
    writer.write(through(data, b'"type":"frame"'))
    library.trace(path.name)
    writer.write(data[writer.tell() :])
    with pytest.raises(LookupError):
        library.trace(path.name, stop)
    assert shown(library.trace(path.name)) == shown(traced(path))


def test_an_import_that_grows_is_read_again(tmp_path):
    path, token = tmp_path / "a.sse", b'data: {"choices":[{"index":0,"delta":{"content":"la"}}]}\n\n'
    path.write_bytes(token)
    library = Library(path)
    assert library.trace(path.name).turns[0].text == "la"
    append(path, token)
    assert library.trace(path.name).turns[0].text == "lala"


@pytest.mark.slow
@pytest.mark.anyio
async def test_a_turn_that_goes_on_after_a_restart_is_followed_and_neither_file_is_read_twice(tmp_path, count):
    for script in (CUT, FINE):
        async with proxied(scenario(script), tmp_path) as rig:
            await ask(rig.url)
    first, path = sorted(recordings(tmp_path), key=lambda each: each.stat().st_mtime_ns)
    data, library = path.read_bytes(), Library(path)
    path.write_bytes(b"")
    lines = count(Decoder, "_record_in")
    for part in (through(data, b'"type":"frame"'), data, data + b"\n"):
        with path.open("ab", buffering=0) as writer:
            hold(writer.fileno())
            writer.write(part[writer.tell() :])
            trace = library.trace(path.name)
    assert sum(len(line) for (line,) in lines) == first.stat().st_size + path.stat().st_size
    assert (trace.turns[0].status, trace.turns[0].attempts) == ("completed", 2)
    assert shown(trace) == shown(traced(path))


def test_packed_steps_come_back_as_they_were_played(path):
    trace = traced(saved(path, [*({"text": f"{number} "} for number in range(30)), "finish"]))
    played = list(Player(trace.recording, trace.policy).steps())
    assert [step.given for step in trace.steps] == [step.given for step in played]
    assert [trace.steps[at] for at in range(32, 1, -1)] == played[32:1:-1]


@pytest.mark.slow
def test_a_recording_of_tokens_never_takes_twice_its_size_in_memory(path, monkeypatch):
    monkeypatch.undo()
    traced(saved(path, [*({"text": f"t{number} "} for number in range(8000)), "finish"]))
    tracemalloc.start()
    try:
        traced(path)
        assert tracemalloc.get_traced_memory()[1] < 2 * path.stat().st_size
    finally:
        tracemalloc.stop()
