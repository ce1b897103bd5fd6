import pytest

from reknit.policy.load import policy_from_text
from reknit.policy.units import show_duration
from reknit.transcript.opening import open_bytes
from reknit.transcript.records import RecordingError
from reknit_ui.view.detail import detail_of
from reknit_ui.view.lanes import timeline_of
from reknit_ui.view.library import Library, trace_of
from reknit_ui.view.trace import Trace
from reknit_ui.view.verdict import verdict
from reknit_ui.view.what_if import compare, starting_text
from support import play, policy


def traced(*attempts, **fields):
    return trace_of(open_bytes("test", play(*attempts, **fields).simulation.transcript()))


def test_verdicts_of_the_examples(examples, snapshot):
    library = Library(examples)
    names = sorted(path.name for path in examples.iterdir())
    assert {name: [verdict(turn) for turn in library.trace(name).turns] for name in names} == snapshot


def test_a_recording_opens_at_its_first_fault_and_tokens_collapse():
    trace = traced([*[{"text": "word "}] * 50, "eof"], [{"text": "Done."}, "finish"])
    assert trace.rows[trace.row_number(trace.opening_step)].lines[0].kind == "fault"
    assert trace.rows[trace.row_number(trace.opening_step) - 1].lines[0].text.endswith("(51 events)")


def test_a_step_shows_the_rule_why_not_the_others_and_what_changed():
    trace = traced([{"error": {"status": 503}}], [{"text": "Done."}, "finish"])
    detail = detail_of(trace, trace.opening_step)
    recover = detail.rulings[0]
    assert (recover.rule, recover.yaml.splitlines()[0]) == (
        "resend-after-server-fault",
        "- id: resend-after-server-fault",
    )
    missed = next(each for each in recover.passed_over if each.rule == "resend-unseen")
    assert missed.wanted.startswith("class: [connection")
    assert missed.found == "class is server_error"
    changed = {field.name: field.value for field in detail.state if field.changed}
    assert changed["server budget"] == "1 of 12 spent"
    assert "backoff deadline" in changed
    assert "transport budget" not in changed


def test_protobuf_frames_are_decoded_beside_what_the_host_received():
    trace = traced([{"text": "Hello there"}, "finish"], upstream="cursor")
    detail = detail_of(trace, min(trace.find("hello there")))
    assert 'text: "Hello there"' in detail.decoded
    assert b"Hello there" in bytes.fromhex(detail.raw)
    assert '"content":"Hello there"' in detail.host


def test_the_timeline_is_to_scale():
    settings = ("timeouts.read_idle=30s", "backoff.initial=10s", "backoff.jitter=0")
    second = [{"checkpoint": "a"}, {"wait": "1s"}, "call", "results", {"text": "Done."}, "finish"]
    trace = traced(["silence"], second, upstream="cursor", settings=settings)
    spans = {span.shape: (span.start, span.end) for span in timeline_of(trace, trace.turns[0]).spans}
    assert spans["silence"] == spans["failed"] == (0, 30_000)
    assert spans["backoff"] == (30_000, 40_000)
    assert spans["checkpoint"] == (40_000, 40_000)
    assert spans["barrier"] == (41_000, 41_000)
    assert spans["tool"] == (41_000, 41_100)


def test_what_if_starts_where_the_runs_part_and_admits_where_the_recording_ends():
    trace = traced([{"text": "Half"}, "eof"], [{"text": "Whole"}, "finish"])
    (compared,) = compare(trace, Trace(trace.recording, policy("seamless")))
    assert compared.parted_at == trace.opening_step
    assert [side.badge[0] for side in compared.sides] == ["✓ completed", "? unknown"]
    assert compared.sides[1].rows[-1][1][0].text.startswith("the recording ends here")


def test_the_policy_offered_for_editing_changes_nothing_until_it_is_edited(examples):
    for path in examples.iterdir():
        trace = Library(path).trace(path.name)
        edited = Trace(trace.recording, policy_from_text(starting_text(trace), "what-if.yaml"))
        assert {turn.parted_at for turn in compare(trace, edited)} == {None}, path.name


def test_a_policy_of_your_own_is_offered_with_its_own_rules():
    text = "schema: reknit/v1\nextends: default\nclassify: [{id: ours, when: {http.status: 403}, class: server_error}]"
    trace = traced(
        [{"error": {"status": 403}}], ["call", "finish"], ["finish"], profile=policy_from_text(text, "team.yaml")
    )
    offered = policy_from_text(starting_text(trace), "what-if.yaml")
    assert offered.resolved == trace.policy.resolved | {"name": "what-if"}


def test_an_unreadable_file_is_one_marked_row(examples):
    (examples / "broken.jsonl").write_bytes(b"\x00\xff")
    listing = Library(examples).listing("status:unreadable")
    assert ([row.name for row in listing.rows], listing.total) == (["broken.jsonl"], 16)


@pytest.mark.parametrize("name", ["../hostile/hostile.jsonl", "link.jsonl", "{absolute}", "a\0b", ""])
def test_nothing_outside_the_folder_is_read(examples, hostile, name):
    (examples / "link.jsonl").symlink_to(hostile)
    with pytest.raises(RecordingError, match="there is no recording"):
        Library(examples).trace(name.format(absolute=hostile))


def test_an_edit_is_shown_as_a_before_and_after(examples):
    trace = Library(examples).trace("refused-history.jsonl")
    row = next(row for row in trace.rows if "kind:edit" in row.marks)
    place, *before, after = detail_of(trace, row.first).decoded.splitlines()
    assert (place, after) == ("messages.1.content.0", "after: nothing")
    assert before[:2] == ["before: {", '  "type": "thinking",']


@pytest.mark.parametrize("ending", ["retry_now_after", "give_up_after", "leave_after"])
def test_a_back_off_that_was_cut_short_is_labelled_with_its_real_length(ending):
    busy = [{"error": {"status": 503, "retry_after": "40s"}}]
    trace = traced(busy, [{"text": "Fine."}, "finish"], turns=[{ending: "7s", "retries": 0}])
    (wait,) = (span for span in timeline_of(trace, trace.turns[0]).spans if span.shape == "backoff")
    assert 6900 < wait.end - wait.start <= 7000
    assert wait.label == f"back-off {show_duration(wait.end - wait.start)}"
