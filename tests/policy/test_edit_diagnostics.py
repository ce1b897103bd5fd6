"""Mistakes in edits, waits and included files are reported at their line."""

import pytest

from reknit import PolicyError, load_policy

OPENING = "schema: reknit/v1\nextends: default\n"


def problem(tmp_path, text):
    (path := tmp_path / "team.yaml").write_text(OPENING + text)
    with pytest.raises(PolicyError) as raised:
        load_policy(path)
    (found,) = raised.value.diagnostics
    return found.span.line, f"{found.message}; {found.fix}"


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ("{remove: messages..content}", "expected a path"),
        ("{remove: ''}", "expected a path"),
        ("{set: {'a[': 1}}", "expected a path"),
        ("{set: temperature}", "keys with values"),
        ("{remvoe: temperature}", "did you mean `remove`?"),
        ("{drop: reasonning}", "did you mean `reasoning`?"),
        ("{remove: a, drop: reasoning}", "one edit in each entry"),
        ("{rename: call_id}", "needs one of them"),
        ("{rename: {text.size: text.length}}", "without the path"),
        ("{rename: {header.x-old: header.x-new}}", "without the path"),
        ("{rename: {seed: 'a.*'}}", "without the path"),
        ("{rename: {messages.0: first}}", "one named field"),
        ("{rename: {seed: header.x-seed}}", "cannot become"),
        ("{rename: {streaming: stream}}", "cannot become"),
        ("{set: {header.content-encoding: gzip}}", "can only be removed"),
        ("{set: {header.authorization: key}}", "credential"),
        ("{drop: field}", "needs `at`"),
        ("{drop: blank_text, at: x}", "goes with: reasoning"),
        ("{drop: reasoning, at: '(?=x)'}", "RE2"),
    ],
)
def test_a_bad_edit(tmp_path, edit, words):
    line, said = problem(tmp_path, f"recover:\n  - id: mine\n    do: amend\n    edits:\n      - {edit}\n")
    assert line == 7
    assert words in said


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("recover: [{id: mine, do: resend, wait: soon}]", "expected a duration"),
        ("recover: [{id: mine, do: resend, wait: 1s, backoff: {initial: 1s, max: 1s, jitter: 0}}]", "contradict"),
        ("repairs: [{id: mine, edits: [{drop: reasoning, at: x}]}]", "no error to name a part"),
        ("repairs: [{id: mine, edits: [{take: {max_tokens: 'most (.+)'}}]}]", "no error to take from"),
        ("repairs: [{id: mine}]", "`do` is missing"),
        ("rests: [{id: mine, for: 30}]", "expected a duration"),
        ("limits: {step_time: 10}", "expected a duration"),
        ("watch: [{id: mine, when: {error.status: 500}, class: loop}]", "not known when `watch` rules run"),
        ("watch: [{id: mine, when: {spent.lop: 0}, class: loop}]", "did you mean `loop`?"),
        ("include: [nowhere.yaml]", "there is no file `nowhere.yaml`"),
        ("include: [team.yaml]", "cannot be included"),
    ],
)
def test_another_mistake(tmp_path, text, words):
    line, said = problem(tmp_path, text)
    assert line == 3
    assert words in said


def test_included_files_lie_between_the_parent_and_the_file_itself(tmp_path):
    (tmp_path / "part.yaml").write_text(
        "budgets: {server: 1, empty: 1}\nrecover:\n  - {id: mine, do: fail, before: give-up}"
    )
    (path := tmp_path / "team.yaml").write_text(OPENING + "include: [part.yaml]\nbudgets: {server: 2}")
    policy = load_policy(path)
    assert [policy.document.budgets.limit(name) for name in ("server", "empty", "transport")] == [2, 1, 12]
    assert policy.sources()["recover"][-2] == f"{tmp_path / 'part.yaml'}:3"
    assert (policy.name, "include" in policy.resolved, str(tmp_path / "part.yaml") in policy.files) == (
        "team",
        False,
        True,
    )
