"""A continuation is joined on exactly, or not at all."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reknit.core.answer.splice import Splice
from support import policy

PROSE = "You can drop the orders table once the backup "
every_size = pytest.mark.parametrize("size", [1, 4, 1000])


def joined(delivered, continuation, size=1000, method="user_message"):
    splice = Splice(delivered, method, policy().document.continuation)
    chunks = [continuation[at : at + size] for at in range(0, len(continuation), size)]
    rest = "".join(map(splice.feed, chunks)) + splice.flush()
    return None if splice.failed else delivered + rest


@every_size
@pytest.mark.parametrize("method", ["user_message", "prefill"])
@pytest.mark.parametrize("continuation", ["is done.", " is done.", f"{PROSE}is done."])
def test_a_continuation_or_an_echo_is_joined_however_it_is_chunked(continuation, method, size):
    assert joined(PROSE, continuation, size, method) == f"{PROSE}is done."


@every_size
def test_a_repeated_phrase_is_trimmed_unless_it_follows_a_prefill(size):
    assert joined(PROSE, "the backup is done.", size) == f"{PROSE}is done."
    assert joined(PROSE, "the backup is done.", size, "prefill") is None


@every_size
@pytest.mark.parametrize("method", ["user_message", "prefill"])
@pytest.mark.parametrize(
    ("delivered", "rest"),
    [
        ("He sang: row your boat", " row your boat all day"),
        ("Bora", " Bora is an island"),
        ("very", " very good"),
        ("mur", "muring pines"),
        ("1, 2, 3,", "1, 2, 3, 4"),
    ],
)
def test_what_may_be_an_echo_or_said_twice_on_purpose_is_not_guessed_at(delivered, rest, method, size):
    assert joined(delivered, rest, size, method) is None


@every_size
@pytest.mark.parametrize(
    ("delivered", "rest"),
    [
        ("The answer is 42", "is 42"),
        ("Hello wor", "world!"),
        ("The total is 12", "1234 units"),
        ("I will be there in the", "In the morning."),
        ("Hello, wor", "Hello, there!"),
        ("Sure! Here is the list that you", "Sure, here it is."),
    ],
)
def test_a_short_repeat_or_a_fresh_start_is_not_added_to_the_text(delivered, rest, size):
    assert joined(delivered, rest, size) is None


@every_size
@pytest.mark.parametrize(
    ("delivered", "rest"), [("We saw the ", "theory fail."), ("The backup is done at last. ", "The rest can wait.")]
)
def test_a_new_word_or_sentence_that_begins_like_an_earlier_one_is_joined(delivered, rest, size):
    assert joined(delivered, rest, size) == delivered + rest


@every_size
def test_an_answer_that_starts_over_and_goes_on_is_joined(size):
    assert joined("It works.\n\nNext:\n", "It works.\n\nNext:\n- ship", size) == "It works.\n\nNext:\n- ship"


LOOK_LIKE_REPEATS = {
    "zeros": ("limit = 1000000", "000000  # bytes"),
    "rows": ("grid = [\n    [0, 0, 0],\n", "    [0, 0, 0],\n]\n"),
    "rows cut in the middle": ("not set yet\nnot set", " yet\nnot set yet\nend"),
    "the only row so far": ("print the next line\n", "print the next line\ndone"),
    "a row before its newline": ("Chorus:\nlet it be", "\nlet it be\nend"),
    "closing tags": ("<div><div>x</div>", "</div></body>"),
    "indented closing tags": ("  <div>\n    <div>\n    </div>\n", "  </div>\n</body>"),
    "list members": ("states: to do, in review", ", in review, done"),
    "a doubled word": ("I know that ", "that is so"),
}


@every_size
@pytest.mark.parametrize(("delivered", "rest"), LOOK_LIKE_REPEATS.values(), ids=LOOK_LIKE_REPEATS)
def test_what_may_be_a_repeat_or_more_of_the_same_is_not_guessed_at(delivered, rest, size):
    assert joined(delivered, rest, size) is None


@pytest.mark.parametrize("name", ["zeros", "rows cut in the middle", "closing tags", "list members"])
def test_a_prefill_goes_on_from_the_very_character(name):
    delivered, rest = LOOK_LIKE_REPEATS[name]
    assert joined(delivered, rest, method="prefill") == delivered + rest


@pytest.mark.parametrize(
    ("delivered", "rest"), [("one\n", "\ntwo"), ("if x:\n  ", "  y()"), ("hel", "lo there"), ("n = 100", "0 or so")]
)
def test_whitespace_and_short_likenesses_at_the_seam_are_kept(delivered, rest):
    assert joined(delivered, rest) == delivered + rest


@pytest.mark.parametrize("continuation", ["You can drop the orders table right now.", "You can drop", "the orders"])
def test_an_answer_that_starts_over_and_departs_or_only_repeats_is_refused(continuation):
    assert joined(PROSE, continuation) is None


@settings(max_examples=500)
@given(
    st.lists(st.sampled_from(["  </li>", "0, 0, 0,", "| not set | n/a |", "pass the salt", ""]), min_size=3), st.data()
)
def test_an_exact_continuation_of_repetitive_text_is_never_changed(rows, data):
    text = "Here it is:\n" + "\n".join(rows)
    cut = data.draw(st.integers(12, len(text) - 1))
    assert joined(text[:cut], text[cut:], data.draw(st.integers(1, 9))) in (text, None)


def test_words_that_only_begin_alike_are_no_fresh_start():
    splice = Splice("w0 w1 w2 ", "user_message", policy().document.continuation)
    assert (splice.feed("w3 w4"), splice.failed) == ("w3 w4", False)
