import base64
import json

import pytest
from typer.testing import CliRunner

from reknit.bundled import bundled
from reknit.policy.load import load_policy, policy_from_text
from reknit.standin.script import load_scenarios
from reknit.standin.virtual import Simulation
from reknit.transcript.encode import Encoder
from reknit.transcript.opening import open_bytes, open_recording
from reknit.transcript.player import Player, policy_of
from reknit.transcript.records import RecordingError
from reknit.transcript.report import report
from reknit.transcript.scrub import scrubbed
from reknit.transcript.secrets import Secrets
from reknit.wire.effects import SaveState
from reknit.wire.inputs import HostRequest
from reknit_ui.cli.main import app
from support import DIALECTS, play

NOTICE = "The previous response was interrupted. Continue from where you left off without repeating completed content."


def outcome(recording):
    turns = report(Player(recording, policy_of(recording)).steps())
    decisions = [(step, each.section, each.rule, each.result) for turn in turns for step, each in turn.decisions]
    return decisions, [(turn.status, turn.attempts, [tool.status for tool in turn.tools]) for turn in turns]


def readable(data):
    frames = (json.loads(line).get("base64", "") for line in data.splitlines())
    return data + b"".join(map(base64.b64decode, frames))


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("upstream", ["sse", "cursor"])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_private_text_is_gone_and_the_decisions_stay(dialect, upstream, stream):
    arguments = {"PRIVATE key": 'a "PRIVATE" \\ é', "name": "PRIVATE", "pin": 987654321}
    said = [{"reasoning": "PRIVATE thought"}, {"text": "PRIVATE answer"}]
    turn = {
        "say": "PRIVATE prompt",
        "headers": {"x-workspace": "PRIVATE", "x-codex-turn-metadata": '{"turn_id": "1", "cwd": "PRIVATE"}'},
        "notice": [NOTICE, "<system-reminder>PRIVATE note</system-reminder>"],
        "rounds": [{"results": {"run_command": "PRIVATE output\naborted by user"}}],
    }
    cut = "row" if upstream == "cursor" else {"cut_call": {"arguments": '{"command": "PRIVATE'}}
    whole = [*said, {"checkpoint": "PRIVATE"}, {"call": {"arguments": arguments}}]
    whole += ["results", *said, "finish"] if upstream == "cursor" else ["finish"]
    played = play(
        [*said, cut, "eof"], whole, [*said, "finish"], dialect=dialect, upstream=upstream, stream=stream, turns=[turn]
    )
    original = played.simulation.transcript()

    clean = scrubbed(open_bytes("test", original))

    assert b"PRIVATE" in readable(original)
    assert b"PRIVATE" not in readable(clean)
    assert b"987654321" not in readable(clean)
    assert outcome(open_bytes("clean", clean)) == outcome(open_bytes("test", original))
    assert outcome(open_bytes("clean", clean))[1][0][2] == ["interrupted"]


@pytest.mark.parametrize("path", sorted(bundled("transcripts").glob("*.jsonl")), ids=lambda path: path.stem)
def test_every_example_keeps_its_decisions(path):
    assert outcome(open_bytes("clean", scrubbed(open_recording(path)))) == outcome(open_recording(path))


def test_unknown_frames_stay_barriers():
    original = open_bytes("test", play(["unknown_frame", "eof"], upstream="cursor").simulation.transcript())
    assert outcome(open_bytes("clean", scrubbed(original)))[1] == [("failed", 1, [])]


def test_it_refuses_when_a_rule_reads_the_text():
    text = "schema: reknit/v1\nextends: default\nidentity: {isolated: [{id: titles, when: {request.system: Title}}]}"
    turn = {"history": [{"role": "system", "content": "Title"}]}
    played = play([{"text": "Hi"}, "finish"], profile=policy_from_text(text, "team.yaml"), turns=[turn])
    with pytest.raises(RecordingError, match="the rule `titles` depends on the text"):
        scrubbed(open_bytes("test", played.simulation.transcript()))


def test_the_command_writes_a_private_file_and_never_the_recording_itself(examples, tmp_path):
    source, page = examples / "silence.jsonl", tmp_path / "report.html"
    before = source.read_bytes()
    assert CliRunner().invoke(app, ["export", str(source), "--scrub", "--html", "-o", str(page)]).exit_code == 0
    assert "Summarise the diff" not in page.read_text()
    assert "host-retries-server" in page.read_text()
    assert page.stat().st_mode & 0o777 == 0o600
    assert CliRunner().invoke(app, ["export", str(source), "--scrub", "-o", str(source)]).exit_code == 2
    assert source.read_bytes() == before


def scrubs_alike(original):
    clean = scrubbed(open_bytes("test", original))
    assert b"PRIVATE" not in readable(clean)
    assert outcome(open_bytes("clean", clean)) == outcome(open_bytes("test", original))
    return clean


def written(kind, text):
    if kind == "arguments":
        return [{"cut_call": {"arguments": '{"command": "' + text}}]
    return [{kind: text[at : at + 500]} for at in range(0, len(text), 500)]


@pytest.mark.parametrize("kind", ["text", "reasoning", "arguments"])
@pytest.mark.parametrize(("dialect", "upstream"), [*((each, "sse") for each in DIALECTS), ("chat", "cursor")])
@pytest.mark.parametrize("loops", [True, False])
def test_a_loop_stays_a_loop_and_a_long_answer_does_not_become_one(kind, dialect, upstream, loops):
    text = "".join(f"PRIVATE line {0 if loops else number}. " for number in range(2600))
    played = play([*written(kind, text), "finish"], [{"text": "Hi"}, "finish"], dialect=dialect, upstream=upstream)
    scrubs_alike(played.simulation.transcript())
    assert loops or "loop" not in [fault.fault_class for _, fault in played.turn.faults]


MENDS = load_scenarios(bundled("policies") / "scenarios/mends.yaml")[0].scenarios


@pytest.mark.parametrize("mend", MENDS, ids=lambda each: each.name)
def test_a_mended_history_keeps_its_decisions(mend):
    scrubs_alike(Simulation(mend, load_policy()).run().transcript())


def from_second_request(simulation):
    """The recording that a proxy would begin after the first turn, with what the thread remembers."""
    steps = simulation.steps
    start = [at for at, step in enumerate(steps) if isinstance(step.given, HostRequest)][1]
    *_, state = (each.state for step in steps[:start] for each in step.effects if isinstance(each, SaveState))
    encoder = Encoder(0, Secrets())
    lines = (encoder.step(step.at, step.given, step.effects) for step in steps[start:])
    return encoder.header(simulation.engine.machine.policy, state) + b"".join(lines)


def test_a_remembered_mend_is_still_made_and_holds_no_digest_of_the_text():
    thought = {"role": "assistant", "content": "PRIVATE", "reasoning_content": "PRIVATE thought"}
    refusal = [{"error": {"status": 400, "message": "Invalid signature in thinking block"}}]
    played = play(refusal, [{"text": "Hi"}, "finish"], turns=[{"history": [thought]}, {"say": "More"}])
    original = from_second_request(played.simulation)
    [digest] = json.loads(original.splitlines()[0])["state"]["mends"]["0:stand-in"][0]["parts"]
    clean = scrubs_alike(original)
    [edit] = (each for each in map(json.loads, clean.splitlines()) if each["type"] == "edit")
    assert [change["path"] for change in edit["changes"]] == ["messages.0.reasoning_content"]
    assert digest.encode() not in clean


def test_the_output_that_a_verdict_holds_is_gone():
    played = play([{"text": "PRIVATE"}, "eof"], settings=["budgets.transport=0"], turns=[{}, {"say": "More"}])
    original = from_second_request(played.simulation)
    assert b"PRIVATE" in original.splitlines()[0]
    scrubs_alike(original)


@pytest.mark.parametrize("going_on", ["and then the PRIVATE end.", "This is the PRIVATE start of a long answer, again"])
def test_a_continuation_is_joined_or_not_as_it_was(going_on):
    start = [{"text": "This is the PRIVATE start of a long answer, "}, "eof"]
    scrubs_alike(play(start, [{"text": going_on}, "finish"], profile="seamless").simulation.transcript())
