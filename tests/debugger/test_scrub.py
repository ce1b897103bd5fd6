import json

import pytest
from typer.testing import CliRunner

from planting import MARK, holds_marker, outcome, readable
from reknit.basics.bundled import bundled
from reknit.policy.load import load_policy
from reknit.standin.script import load_scenarios
from reknit.standin.virtual import Simulation
from reknit.transcript.encode import Encoder
from reknit.transcript.filler import Filler
from reknit.transcript.opening import open_bytes, open_recording
from reknit.transcript.scrub import scrub
from reknit.transcript.secrets import Secrets
from reknit.wire.effects import SaveState
from reknit.wire.inputs import HostRequest
from reknit_ui.cli.main import app
from support import DIALECTS, play

NOTICE = "The previous response was interrupted. Continue from where you left off without repeating completed content."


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

    clean = scrub(open_bytes("test", original)).data

    assert b"PRIVATE" in readable(original)
    assert b"PRIVATE" not in readable(clean)
    assert b"987654321" not in readable(clean)
    assert outcome(open_bytes("clean", clean)) == outcome(open_bytes("test", original))
    assert outcome(open_bytes("clean", clean))[1][0][2] == ["interrupted"]


@pytest.mark.parametrize("path", sorted(bundled("transcripts").glob("*.jsonl")), ids=lambda path: path.stem)
def test_every_example_keeps_its_decisions(path):
    assert outcome(open_bytes("clean", scrub(open_recording(path)).data)) == outcome(open_recording(path))


def test_unknown_frames_stay_barriers():
    original = open_bytes("test", play(["unknown_frame", "eof"], upstream="cursor").simulation.transcript())
    assert outcome(open_bytes("clean", scrub(original).data))[1] == [("failed", 1, [])]


def test_arguments_stay_whole_when_each_fragment_repeats_the_calls_id():
    def chunk(arguments, finish=None):
        call = {"index": 0, "id": "call_1", "function": {"name": "read", "arguments": arguments}}
        return f"data: {json.dumps({'choices': [{'delta': {'tool_calls': [call]}, 'finish_reason': finish}]})}\n\n"

    scrubs_alike((chunk('{"path": "PRIVATE ') + chunk('notes"}', "tool_calls") + "data: [DONE]\n\n").encode())


@pytest.mark.parametrize(
    ("system", "host"),
    [
        ("You are an expert coding assistant operating inside pi, in /home/PRIVATE", b'"host":"pi"'),
        ("You are a PRIVATE helper inside pi, at home", b'"host":"pi"'),
        ("Be PRIVATE.\nWorking directory: /home/PRIVATE", b'"host":"agent"'),
    ],
)
def test_a_host_that_is_known_by_its_system_prompt_still_is(system, host):
    played = play([{"text": "Hi"}, "finish"], turns=[{"history": [{"role": "system", "content": system}]}])
    assert host in scrubs_alike(played.simulation.transcript())


def kept_of(message, say="Hello", model="stand-in"):
    played = play([{"error": {"status": 400, "message": message}}], model=model, turns=[{"say": say}])
    return scrub(open_bytes("test", played.simulation.transcript())).kept


@pytest.mark.parametrize(
    "message",
    [
        "This model's maximum context length is 8192 tokens. However, your messages resulted in 9,050 tokens.",
        "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
        "The model `gpt-4o-2024-08-06` does not exist or you do not have access to it.",
        "Invalid 'messages[3].tool_calls': empty array. Expected an array with minimum length 1.",
    ],
)
def test_a_providers_own_wording_stays_readable(message):
    assert kept_of(message)["Error text"] == [message]


@pytest.mark.parametrize(
    ("say", "message", "kept"),
    [
        ("Hello", "Invalid value: 'delete my account' is too long", "Invalid value: … is too long"),
        ("Please delete the zebra account now", "Rejected: delete the zebra account now", "Rejected: … …"),
        ("delete my account", "Cannot process delete my account here", "Cannot process … here"),
        ("My PIN is 482913.", "The value 482913 is over 100", "The value … is over 100"),
        ("Hello", "No access for user@example.com at 10.1.2.3 or /home/user", "No access for … at … or …"),
        ("Hello", "Incorrect API key provided: sk-proj-a1B2c3D4", "Incorrect API key provided: …"),
    ],
)
def test_an_error_loses_what_it_quotes_or_repeats(say, message, kept):
    assert kept_of(message, say)["Error text"] == [kept]


@pytest.mark.parametrize(
    ("model", "kept"),
    [
        ("meta-llama/Llama-3.3-70B-Instruct", "meta-llama/Llama-3.3-70B-Instruct"),
        ("ft:gpt-4o-mini:acme:9x8Yz", "name1:gpt-4o-mini:name2:name3"),
    ],
)
def test_a_models_name_keeps_its_well_known_pieces(model, kept):
    assert kept in kept_of("Bad", model=model)["Names"]


def test_a_history_that_is_resent_is_masked_once(monkeypatch):
    answers = [f"Answer {number}" for number in range(20)]
    played = play(*([{"text": each}, "finish"] for each in answers), turns=[{"say": "More"}] * len(answers))
    filled, fill = [], Filler.__call__
    monkeypatch.setattr(Filler, "__call__", lambda filler, text: filled.append(text) or fill(filler, text))
    scrubs_alike(played.simulation.transcript())
    assert filled.count(answers[0]) == 2  # as output, and as history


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
    clean = scrub(open_bytes("test", original)).data
    assert b"PRIVATE" not in readable(clean)
    assert outcome(open_bytes("clean", clean)) == outcome(open_bytes("test", original))
    return clean


def written(kind, text):
    if kind == "arguments":
        return [{"cut_call": {"arguments": '{"command": "' + text}}]
    return [{kind: text[at : at + 500]} for at in range(0, len(text), 500)]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["text", "reasoning", "arguments"])
@pytest.mark.parametrize(("dialect", "upstream"), [*((each, "sse") for each in DIALECTS), ("chat", "cursor")])
@pytest.mark.parametrize("loops", [True, False])
def test_a_loop_stays_a_loop_and_a_long_answer_does_not_become_one(kind, dialect, upstream, loops):
    text = "".join(f"PRIVATE line {0 if loops else number}. " for number in range(2600))
    played = play([*written(kind, text), "finish"], [{"text": "Hi"}, "finish"], dialect=dialect, upstream=upstream)
    scrubs_alike(played.simulation.transcript())
    assert loops or "loop" not in [fault.fault_class for _, fault in played.turn.faults]


MENDS = load_scenarios(bundled("policies") / "scenarios/mends.yaml")[0].scenarios


@pytest.mark.slow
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


def marked(part, key=""):
    if isinstance(part, dict):
        return {name: marked(member, name) for name, member in part.items()}
    if isinstance(part, list):
        return [marked(member, key) for member in part]
    if not isinstance(part, str) or key in ("stage", "end"):  # only listed values load
        return part
    return part + (MARK.encode().hex() if key == "data" else MARK)


def test_no_text_of_the_state_is_left():
    call = {"call": {"arguments": {"command": MARK}}}
    played = play([{"checkpoint": MARK}, call, "results", {"text": "Hi"}, "finish"], upstream="cursor")
    first, rest = from_second_request(played.simulation).split(b"\n", 1)
    header = json.loads(first)
    assert header["state"]["turn"].keys() >= {"tools", "run"}
    planted = json.dumps(header | {"state": marked(header["state"])}).encode() + b"\n" + rest
    assert not holds_marker(readable(scrub(open_bytes("test", planted)).data))


@pytest.mark.parametrize("going_on", ["and then the PRIVATE end.", "This is the PRIVATE start of a long answer, again"])
def test_a_continuation_is_joined_or_not_as_it_was(going_on):
    start = [{"text": "This is the PRIVATE start of a long answer, "}, "eof"]
    scrubs_alike(play(start, [{"text": going_on}, "finish"], profile="seamless").simulation.transcript())


def test_a_field_that_the_error_names_gets_one_stand_in_and_is_still_mended():
    refusal = [{"error": {"status": 400, "message": "Unknown parameter: 'messages[0].zebra_flag'."}}]
    history = [{"role": "user", "content": "Hi", "zebra_flag": "on"}]
    played = play(refusal, [{"text": "Hi"}, "finish"], turns=[{"history": history}])
    assert played.turn.attempts == 2
    assert b"zebra" not in readable(scrubs_alike(played.simulation.transcript()))
