"""A character that is missing from a policy is named, on the line that lacks it."""

from pathlib import Path

import pytest

from reknit.policy.diagnostics import PolicyError
from reknit.policy.load import policy_from_text

SAMPLE = Path(__file__).with_name("slips.yaml").read_text("utf-8")
NAMES = {'"': 'quote (")', "'": "quote (')", ":": "colon", "[": "`[`", "]": "`]`", "{": "`{`", "}": "`}`"}


def first_problem(text):
    try:
        policy_from_text(text, "team.yaml")
    except PolicyError as error:
        return error.diagnostics[0]


@pytest.mark.parametrize("character", NAMES)
def test_each_one_that_is_deleted_is_found(character):
    assert first_problem(SAMPLE) is None
    for at in (at for at, each in enumerate(SAMPLE) if each == character):
        text, line = SAMPLE[:at] + SAMPLE[at + 1 :], SAMPLE.count("\n", 0, at) + 1
        typed = text.split("\n")[line - 1]
        if found := first_problem(text):
            assert found.span.line == (line if typed.strip() else line - 1), typed
            assert f"{NAMES[character]} is missing" in found.message, typed
        else:
            assert any(text in typed for text in ("description:", "It didn", "pattern:", "gpt")), (
                typed
            )  # any text is valid


@pytest.mark.parametrize(
    ("typed", "line", "words"),
    [
        ("budgets:\n  a: 1\n   b: 2\n", 5, "a key cannot start here"),
        ("budgets:\n    a: 1\n  b: 2\n", 5, "does not fit the lines above"),
        ("description: Note: ours\nname: a\n", 3, "a key cannot start here"),
        ('description: "a\\d"\n', 3, "backslash"),
        ("description: @ours\n", 3, "cannot start with this character"),
        ("budgets:\n\ta: 1\n", 4, "tab"),
        ("recover:\n  - id:ours\n    do: fail\n", 4, "a space is missing"),
        ('recover:\n  - when: {model: "big\n    do: fail\nname: "a"\n', 4, "is not closed"),
        ("recover:\n  - when: {class: [eof\n    do: fail\n", 4, "is not closed"),
        ("budgets: {a: 1 b: 2}\n", 3, "a comma is missing"),
        ("budgets: {a: 1\r\n\r\n# why\r\nname: a\r\n", 3, "`}` is missing"),
        ("budgets: {a: 1\nname: a\ndescription: 'ours\n", 3, "`}` is missing"),
        ("budgets: {a: 1,\nb: 2}\ntimeouts:\n    a: 1\n  b: 2\n", 7, "does not fit"),
    ],
)
def test_other_slips_are_told_in_plain_words(typed, line, words):
    found = first_problem(f"schema: reknit/v1\nextends: default\n{typed}")
    assert (found.span.line, found.code) == (line, "syntax")
    assert words in found.message
