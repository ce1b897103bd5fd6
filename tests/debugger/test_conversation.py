"""What the conversation holds, whichever debugger draws it."""

import json
from pathlib import Path

import pytest

from debugger.kit import FINE, saved, traced
from reknit.basics import jsonio
from reknit.transcript.scrub import scrub
from reknit.wire.chat import dialect as chat
from reknit.wire.dialect import list_of_objects
from reknit_ui.view.blocks import Block, readable_arguments
from reknit_ui.view.library import trace_of
from reknit_ui.view.sent import as_json, sent_at
from reknit_ui.web.reading import whole

RECORDED = Path(__file__).with_name("conversation.jsonl")
FOLDED_ORDER = "Order 1055"  # in the middle of its longest prompt
FROZEN = sorted(Path(__file__).parents[1].glob("fixtures/*/recordings/*.jsonl"))
DIALECTS = ["chat", "responses", "messages", "gemini"]
NEVER_SEEN = "the host never saw this"


def said(trace, *kinds):
    return [(block.kind, block.text, block.note) for block in trace.conversation.blocks if block.kind in kinds]


def test_a_real_agents_thread_reads_in_order_with_each_thing_once(snapshot):
    lines = [
        f"{block.step:3} {block.title} [{block.note}] {block.pointed_at}{block.text[:60]!r}"
        for block in traced(RECORDED).conversation.blocks
    ]
    assert "\n".join(lines) == snapshot


def test_a_row_of_tokens_shows_its_reasoning():
    trace = traced(RECORDED)
    (alone,), (thought, text) = (trace.rows[trace.row_number(step)].lines for step in (35, 98))
    assert (alone.kind, thought.kind, text.kind) == ("reasoning", "reasoning", "text")
    assert thought.text.startswith("Seven bars")


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_what_the_host_sends_back_is_not_shown_again(tmp_path, dialect, stream):
    first = [{"reasoning": "Hm."}, {"text": "Looking."}, "call", "finish"]
    turns = [{"say": "One"}, {"say": "Two"}]
    trace = traced(saved(tmp_path / "a.jsonl", first, FINE, dialect=dialect, stream=stream, turns=turns))
    assert [(block.kind, block.text, block.note) for block in trace.conversation.blocks if block.kind != "turn"] == [
        ("user", "One", ""),
        ("reasoning", "Hm.", ""),
        ("assistant", "Looking.", ""),
        ("call", "command: ls", ""),
        ("result", "ok", ""),
        ("assistant", "Fine.", ""),
        ("user", "Two", ""),
        ("assistant", "Fine.", ""),
    ]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_an_attempt_that_was_held_back_is_marked_though_its_retry_says_the_same(tmp_path, dialect):
    start = [{"reasoning": "Hm."}, {"text": "Fine."}]
    path = saved(tmp_path / "a.jsonl", [*start, "reset"], [*start, "finish"], dialect=dialect, profile="buffered")
    assert said(traced(path), "reasoning", "assistant") == [
        ("reasoning", "Hm.", NEVER_SEEN),
        ("assistant", "Fine.", NEVER_SEEN),
        ("reasoning", "Hm.", ""),
        ("assistant", "Fine.", ""),
    ]


@pytest.mark.parametrize(("dialect", "socket"), [*((each, False) for each in DIALECTS), ("responses", True)])
def test_a_continuation_shows_our_words_the_repeat_and_the_seam(tmp_path, dialect, socket):
    cut, rest = [{"text": "Drop the orders table"}, "eof"], [{"text": "orders table after the backup."}, "finish"]
    trace = traced(saved(tmp_path / "a.jsonl", cut, rest, dialect=dialect, socket=socket, profile="seamless"))
    before, added, repeat, joined = said(trace, "assistant", "added")
    assert (before[1], repeat[1], joined[1]) == ("Drop the orders table", "orders table", " after the backup.")
    assert (repeat[2], joined[2]) == ("said again, so left out", "joined here to what the host already had")
    assert added[1].startswith("Your reply was cut off")
    assert added[1] in sent_at(trace.steps, len(trace.steps) - 1).blocks()[-1].text


def test_a_resumed_run_delivers_what_its_checkpoint_covers(tmp_path):
    cut = [{"text": "Kept. "}, {"checkpoint": "a"}, "reset"]
    path = saved(tmp_path / "a.jsonl", cut, FINE, upstream="cursor", host="opencode", profile="buffered")
    assert said(traced(path), "assistant") == [("assistant", "Kept. ", ""), ("assistant", "Fine.", "")]


def test_a_run_is_shown_with_the_history_that_the_model_reads(tmp_path):
    turns = [{"say": "Two", "history": [{"role": "user", "content": "One"}, {"role": "assistant", "content": "Yes"}]}]
    trace = traced(saved(tmp_path / "a.jsonl", FINE, upstream="cursor", host="opencode", turns=turns))
    fields = sent_at(trace.steps, 0).fields()
    assert [each["content"][0]["text"] for each in fields["history"]] == ["One", "Yes"]
    assert fields["action"]["send"]["message"]["text"] == "Two"


def test_a_long_block_that_a_mend_takes_out_is_shown_whole_though_its_record_is_short(tmp_path):
    block = {"type": "thinking", "thinking": "long " * 300, "signature": "stale", "more": "long " * 300}
    history = [
        {"role": "user", "content": "One"},
        {"role": "assistant", "content": [block, {"type": "text", "text": "A"}]},
    ]
    refusal = [{"error": {"status": 400, "message": "messages.1.content.0: Invalid `signature` in `thinking` block"}}]
    path = saved(tmp_path / "a.jsonl", refusal, FINE, host="claude-code", turns=[{"history": history}])
    (recorded,) = (line for line in path.read_text().splitlines() if '"type":"edit"' in line)
    blocks = traced(path).conversation.blocks
    pointer, before = (each for each in blocks if each.kind in ("pointer", "before"))
    assert "stale" not in recorded
    assert json.loads(before.text) == json.loads(pointer.text) == block
    assert blocks[pointer.leads_to].pointed_at == "the error points at messages.1.content.0"
    assert blocks[pointer.leads_to].kind == "reasoning"


def test_a_compacted_history_says_so_and_shows_its_summary(tmp_path):
    turns = [{"say": "One", "rounds": [{"summary": "So far: a listing."}]}]
    blocks = traced(
        saved(tmp_path / "a.jsonl", ["call", "finish"], FINE, host="codex", turns=turns)
    ).conversation.blocks
    assert [block.text or block.title for block in blocks[-3:-1]] == [
        "the host has dropped or rewritten 1 part of its history",
        "So far: a listing.",
    ]


def test_reasoning_in_a_field_of_an_earlier_message_is_shown(tmp_path):
    history = [{"role": "user", "content": "One"}, {"role": "assistant", "content": "Yes", "reasoning_content": "Hm."}]
    trace = traced(saved(tmp_path / "a.jsonl", FINE, turns=[{"history": history}]))
    assert said(trace, "reasoning") == [("reasoning", "Hm.", "")]


@pytest.mark.parametrize("path", FROZEN, ids=lambda path: path.stem)
def test_a_released_recording_can_be_read_and_exported(path):
    page = whole(traced(path))
    assert {"turn", "user"} <= {block["kind"] for block in page["blocks"]}
    assert len(page["requests"]) == len(page["outline"]["sent"]) > 0


def test_a_scrubbed_recording_keeps_its_marks_and_none_of_its_words():
    page = whole(trace_of(scrub(traced(RECORDED).recording).recording))
    assert {"call", "result", "fault", "pointer", "before"} <= {block["kind"] for block in page["blocks"]}
    assert not any(word in json.dumps(page) for word in ("basket", "refunds", "iVBOR"))


def test_an_import_can_be_read(tmp_path):
    (path := tmp_path / "a.sse").write_text('data: {"choices":[{"index":0,"delta":{"content":"Half"}}]}\n\n')
    assert [text for _, text, _ in said(traced(path), "assistant")] == ["Half"]


def test_an_exported_page_grows_with_the_thread_and_not_with_its_square(tmp_path):
    def size(turns):
        path = saved(tmp_path / f"{turns}.jsonl", FINE, turns=[{"say": f"{at} " * 200} for at in range(10, 10 + turns)])
        return len(jsonio.dumps(whole(traced(path))))

    assert size(40) < 2.1 * size(20)


@pytest.mark.parametrize(
    ("address", "is_drawn"),
    [
        ("data:image/png;base64,AAAA", True),
        ("data:image/svg+xml;base64,AAAA", False),
        ("data:text/html;base64,AAAA", False),
        ("data:image/png,<svg/>", False),
        ("https://example.com/a.png", False),
    ],
)
def test_only_raster_data_is_drawn(address, is_drawn):
    (attachment,) = Block("user", 0, "user", media=(address,)).shown().attachments
    assert attachment.image == (address if is_drawn else "")


@pytest.mark.parametrize("text", ["short", "line\n" * 99 + "end", "x" * 5000, "a\n" + "x" * 5000 + "\nb"])
def test_folding_loses_nothing(text):
    stretches = Block("result", 0, "result", text).shown().stretches
    assert "".join(each.text for each in stretches) == text
    assert sum(len(each.text) for each in stretches if not each.more) < 700


def test_folded_json_keeps_every_key_in_sight():
    text = as_json({"thinking": "long " * 900, "signature": "stale", "more": "long " * 900})
    stretches = Block("before", 0, "before", text).shown().stretches
    in_sight = "".join(each.more or each.text for each in stretches)
    assert "".join(each.text for each in stretches) == text
    assert '"signature": "stale"' in in_sight
    assert in_sight.count("more characters") == 2


def test_an_attachment_that_has_no_address_is_shown_whole(tmp_path):
    document = {"type": "document", "source": {"type": "text", "data": "line\n" * 200 + "end"}}
    turns = [{"history": [{"role": "user", "content": [document]}]}]
    ((_, text, _),) = said(traced(saved(tmp_path / "a.jsonl", FINE, dialect="messages", turns=turns)), "attachment")
    assert text.endswith("  line\n" * 200 + "  end")


def test_arguments_are_laid_out_without_escapes():
    given = {"path": "a", "edits": [{"old": "x\ny", "count": 2}], "none": [], "blank": ""}
    assert readable_arguments(json.dumps(given)).splitlines() == [
        "path: a",
        "edits:",
        "  - old:",
        "      x",
        "      y",
        "    count: 2",
        "none: []",
        'blank: ""',
    ]


@pytest.mark.parametrize(
    ("dialect", "fields"),
    [
        ("chat", {"content": None, "refusal": "I cannot."}),
        ("chat", {"content": [{"type": "refusal", "refusal": "I cannot."}]}),
        ("responses", {"content": [{"type": "refusal", "refusal": "I cannot."}]}),
    ],
)
def test_a_refusal_in_the_history_is_read_as_its_words(tmp_path, dialect, fields):
    history = [{"role": "user", "content": "Do it"}, {"role": "assistant", **fields}]
    trace = traced(saved(tmp_path / "a.jsonl", FINE, dialect=dialect, turns=[{"history": history}]))
    assert said(trace, "assistant") == [("assistant", "I cannot.", ""), ("assistant", "Fine.", "")]


def test_a_request_shows_no_header_that_stayed_at_the_proxy(tmp_path):
    headers = {"host": "localhost:8787", "content-length": "9", "x-reknit-project": "shop", "x-team": "red"}
    trace = traced(saved(tmp_path / "a.jsonl", FINE, turns=[{"headers": headers}]))
    assert sent_at(trace.steps, 0).fields()["headers"].keys() & headers.keys() == {"x-team"}


def test_a_long_history_is_not_gone_through_again_for_each_message(long_thread, monkeypatch):
    trace, calls = traced(long_thread), []
    monkeypatch.setattr(chat, "list_of_objects", lambda *given: calls.append(1) or list_of_objects(*given))
    assert len(trace.conversation.blocks) > 2000
    assert 0 < len(calls) < 20
