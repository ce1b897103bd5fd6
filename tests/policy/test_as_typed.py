"""Files as people paste and type them get an error that names the cause, in each YAML format."""

import pytest

from reknit.policy.diagnostics import PolicyError, suggest
from reknit.policy.load import load_policy
from reknit.proxy.config.routes_file import load_routes
from reknit.standin.script import load_scenarios

FORMATS = {
    "policy": (load_policy, "schema: reknit/v1\nbudgets:\n  server: 5\n"),
    "scenarios": (load_scenarios, "schema: reknit-scenarios/v1\nscenarios:\n  - {name: a, attempts: [[finish]]}\n"),
    "routes": (
        lambda path: load_routes(path, {}),
        "schema: reknit-routes/v1\nupstreams:\n  a: {url: openai}\nroutes: [{upstream: a}]\n",
    ),
}
SPOILT = {
    "fence": (lambda text: f"```yaml\n{text}```\n", 1, "Markdown"),
    "closing fence": (lambda text: f"{text}```\n", None, "Markdown"),
    "no-break space after a key": (lambda text: text.replace(": ", ":\xa0", 1), 1, "U+00A0"),
    "no-break spaces as indent": (lambda text: text.replace("\n  ", "\n\xa0\xa0"), 3, "U+00A0"),
    "wide space as indent": (lambda text: text.replace("\n  ", "\n\u3000"), 3, "U+3000"),
    "empty": (lambda _: "# nothing yet\n", 0, "the file is empty"),
}


def refusal(read, path, text):
    path.write_text(text, "utf-8")
    with pytest.raises(PolicyError) as refused:
        read(path)
    return refused.value.diagnostics


@pytest.mark.parametrize(("read", "text"), FORMATS.values(), ids=FORMATS)
@pytest.mark.parametrize(("spoil", "line", "cause"), SPOILT.values(), ids=SPOILT)
def test_the_cause_is_named_on_its_line(tmp_path, read, text, spoil, line, cause):
    found = refusal(read, tmp_path / "a.yaml", spoil(text))
    assert any(cause in f"{each.message} {each.fix}" and line in (None, each.span.line) for each in found), found


def test_odd_spaces_and_fences_inside_text_are_left_alone(write):
    body = 'description: "a:\xa0b"\ncontinuation:\n  prompt: |\n    ```\n    \xa0c\n'
    document = load_policy(write(body)).document
    assert (document.description, document.continuation.prompt) == ("a:\xa0b", "```\n\xa0c\n")


@pytest.mark.parametrize(
    "body",
    [
        'budgets: {server: "5"}',
        "backoff: {jitter: '0.5'}",
        'unbounded: "true"',
        'classify: [{id: a, when: {http.status: "403"}, class: eof}]',
        'classify: [{id: a, when: {output.delivered: "false"}, class: eof}]',
    ],
)
def test_a_quoted_number_or_flag_is_told_to_lose_its_quotes(write, problems, body):
    (found,) = problems(write(body))
    assert "without quotes" in found.fix


@pytest.mark.parametrize("body", ['timeouts: {headers: "30"}', 'budgets: {server: "true"}', 'unbounded: "1"'])
def test_quotes_are_not_blamed_where_removing_them_would_not_help(write, problems, body):
    assert "without quotes" not in problems(write(body))[0].fix


@pytest.mark.parametrize("typed", ["DEFAULT", "\uff44\uff45\uff46\uff41\uff55\uff4c\uff54"])
def test_a_name_in_capitals_or_wide_letters_gets_its_spelling(typed):
    assert suggest(typed, ["buffered", "default"]) == "did you mean `default`?"
