import codecs
import json
from pathlib import Path

import pytest

from reknit.basics.bundled import bundled
from reknit.lab.baseline import recorded_settings
from reknit.transcript.opening import open_bytes
from reknit.transcript.player import Player, policy_of
from reknit.transcript.records import RecordingError
from reknit.transcript.report import report
from support import play, policy

ANSWER = [{"text": "Héllo"}, "finish"]
EXAMPLES = [
    *sorted(bundled("transcripts").glob("*.jsonl")),
    Path(__file__).parents[2] / "examples/gateway-restart.jsonl",
]


@pytest.fixture(scope="module")
def data():
    return play([{"error": {"status": 503}}], ANSWER).simulation.transcript()


def as_json(turns):
    return [turn.as_json() for turn in turns]


def with_header(data, **fields):
    header, rest = data.split(b"\n", 1)
    return json.dumps(json.loads(header) | fields).encode() + b"\n" + rest


@pytest.mark.parametrize("path", sorted(bundled("transcripts").glob("*.jsonl")), ids=lambda path: path.stem)
def test_the_examples_keep_their_decisions(replay, snapshot, path):
    lines = []
    for turn in replay(path.read_bytes()):
        lines.append(f"turn {turn.number}: {turn.status}, attempts: {turn.attempts}")
        lines += [f"  {each.section}: {each.rule} -> {each.result}" for _, each in turn.decisions]
    assert "\n".join(lines) == snapshot


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_the_examples_were_recorded_under_todays_profiles(path):
    recorded = policy_of(open_bytes(path.name, path.read_bytes()))
    assert recorded.digest == policy(recorded.name, *recorded_settings(recorded)).digest, "run `make examples`"


@pytest.mark.slow
def test_a_recording_cut_at_any_byte_after_its_header_opens_as_far_as_it_goes():
    data = play(ANSWER, turns=[{"tools": []}]).simulation.transcript()
    for end in range(data.index(b"\n"), len(data) + 1):
        recording = open_bytes("cut", data[:end])
        turns = report(Player(recording, policy()).steps())
        is_between_lines = b"\n" in data[end - 1 : end + 1]
        last_line = data.count(b"\n", 0, end) + 1
        assert recording.warnings == ([] if is_between_lines else [f"line {last_line} is cut off"])
        assert all(turn.status in ("running", "completed") and "Héllo".startswith(turn.text) for turn in turns)
    assert [turn.status for turn in turns] == ["completed"]


def test_a_cut_in_a_later_turn_is_never_mistaken_for_another_policy(replay):
    turns = [{"rounds": [{"stop": True}]}, {"say": "Never mind"}]
    played = play(["call", "finish"], [{"text": "Hel"}, "eof"], ANSWER, turns=turns, host="codex")
    assert b"superseded" in played.simulation.transcript()
    lines = played.simulation.transcript().splitlines(keepends=True)
    statuses = {turn.status for end in range(len(lines)) for turn in replay(b"".join(lines[: end + 1]), policy())}
    assert {"running", "completed"} <= statuses
    assert "unknown" not in statuses


def test_reading_stops_at_a_damaged_line_and_names_it(data):
    lines = data.splitlines(keepends=True)
    recording = open_bytes("damaged", b"".join([*lines[:8], b"oops\n", *lines[8:]]))
    assert [turn.status for turn in report(Player(recording, policy()).steps())] == ["running"]
    assert recording.warnings == ["line 9 is damaged, and the lines after it were not read"]


SAVED = {
    "bom": lambda data: codecs.BOM_UTF8 + data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "cr": lambda data: data.replace(b"\n", b"\r"),
    "blank lines": lambda data: b"\n" + data.replace(b"\n", b"\n \n"),
    "no last newline": bytes.rstrip,
    "utf-16": lambda data: data.decode().replace("\n", "\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_recording_reads_the_same_however_it_was_saved(replay, data, save):
    assert as_json(replay(save(data))) == as_json(replay(data))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"version": 3}, "format version 3.*upgrade"),
        ({"version": 0}, "line 1"),
        ({"policy": {"packed": "KLUv/QQ="}}, "policy is damaged.*unpacked.*--profile"),
        ({"policy": {"packed": 7}}, "policy is damaged.*unpacked.*--profile"),
        ({"version": "one"}, "line 1"),
        ({"state": {"version": 2}}, "thread state"),
        ({"state": {"turn": []}}, "thread state"),
        ({"policy": {"resolved": 7}}, "policy is damaged.*--profile"),
    ],
)
def test_a_bad_header_is_refused_with_its_cause(replay, data, fields, cause):
    with pytest.raises(RecordingError, match=cause):
        replay(with_header(data, **fields))


def test_history_that_the_host_resends_is_stored_once(replay):
    said = "a long first message " * 50
    played = play(*[["call", "finish"]] * 3, ANSWER, turns=[{"say": said}])
    data = played.simulation.transcript()
    assert (data.count(b'"type":"request"'), data.count(said.encode())) == (4, 1)
    assert as_json(replay(data)) == as_json(played.turns)


def test_a_key_in_the_policy_is_left_out_and_the_policy_still_counts_as_recorded():
    settings = ("cursor.headers.X-Api-Key=made-up-key",)
    data = play(ANSWER, settings=settings).simulation.transcript()
    assert b"made-up-key" not in data
    assert policy_of(open_bytes("recording", data)).digest == policy("default", *settings).digest


def test_records_of_an_unknown_type_are_skipped_with_one_warning(data):
    recording = open_bytes("edited", data.replace(b'"type":"frame"', b'"type":"FRAME"'))
    list(recording.records())
    (warning,) = recording.warnings
    assert "unknown type `FRAME`" in warning


def test_a_whole_last_line_that_is_damaged_is_not_called_cut_off(data):
    recording = open_bytes("edited", data.rstrip()[:-1] + b",}\n")
    list(recording.records())
    assert recording.warnings == [f"line {len(data.splitlines())} is damaged"]


WRAPPED = {
    "fence": lambda data: b"```json\n" + data + b"```\n",
    "comment": lambda data: b"// from Ann\n" + data,
    "array": lambda data: json.dumps(list(map(json.loads, data.splitlines())), indent=1).encode(),
    "array on one line": lambda data: b"[" + b",".join(data.splitlines()) + b"]",
    "indented": lambda data: "\n".join(json.dumps(json.loads(line), indent=1) for line in data.splitlines()).encode(),
}


@pytest.mark.parametrize("wrap", WRAPPED.values(), ids=WRAPPED)
def test_a_transcript_that_was_wrapped_or_reformatted_is_told_what_it_needs(data, wrap):
    with pytest.raises(RecordingError, match="header on the first line, and one record on each"):
        open_bytes("pasted", wrap(data))
