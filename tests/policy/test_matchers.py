import pytest

from reknit.policy.match import compile_condition, flow_yaml
from reknit.policy.units import parse_duration, parse_size
from reknit.policy.yamlread import parse_yaml


def read(text):
    return parse_yaml(text, "test")[0].plain()


@pytest.mark.parametrize(
    ("when", "matching", "others"),
    [
        ("{http.status: 429}", [429], [500, None]),
        ("{http.status: [408, {at_least: 500, below: 503}]}", [408, 500, 502], [409, 503, None]),
        ("{http.status: {above: 400, at_most: 402}}", [401, 402], [400, 403]),
        ("{retry_after: {above: 1m}}", [60_001], [60_000, None]),
        ("{retry_after: {exists: true}}", [0, 5], [None]),
        ("{error.retryable: false}", [False], [True, None]),
        ("{error.code: 400}", ["400"], ["401", None]),
        ("{error.code: [{exists: false}, a]}", [None, "a"], ["b"]),
        ("{model: {glob: 'composer-*'}}", ["composer-2"], ["my-composer-2", "Composer-2", None]),
        ("{error.message: {pattern: '(?i)busy$'}}", ["Too BUSY", "\ud83d busy"], ["busy now", None]),
        ("{error.message: {pattern: '^(a+)+$'}}", ["aaa"], ["a" * 5000 + "!"]),
        ("{error.names: [a, {pattern: ^x}]}", [("b", "a"), ("xy",)], [("b",), (), None]),
        ("{error.names: {unlike: '^(a|b)$'}}", [("a", "c"), ("c",)], [("a", "b"), (), None]),
        ("{error.names: {exists: false}}", [(), None], [("a",)]),
    ],
)
def test_a_matcher_takes_its_values_and_no_others(when, matching, others):
    (name,), condition = read(when), compile_condition(read(when))
    assert [value for value in matching + others if condition.failing_clause({name: value}) is None] == matching


@pytest.mark.parametrize(
    ("when", "holds"),
    [
        ("{}", True),
        ("{model: a, end: reset}", False),
        ("{all: [{model: a}, {end: eof}]}", True),
        ("{all: [{model: a}, {end: reset}]}", False),
        ("{any: [{model: b}, {end: eof}]}", True),
        ("{any: [{model: b}, {end: reset}]}", False),
        ("{not: {model: a, end: reset}}", True),
        ("{not: {any: [{model: a}, {end: reset}]}}", False),
        ("{not: {http.status: 500}}", True),
        ("{header.X-Team: red}", True),
    ],
)
def test_clauses_combine(when, holds):
    facts = {"model": "a", "end": "eof", "header.x-team": "red"}
    assert (compile_condition(read(when)).failing_clause(facts) is None) is holds


def test_a_condition_says_which_clause_failed_and_what_it_saw():
    facts = {"model": "a", "retry_after": 2000}
    clause = compile_condition(read("{model: a, retry_after: {above: 60s}}")).failing_clause(facts)
    assert (clause.text, clause.actual(facts)) == ("retry_after: {above: 60s}", "retry_after is 2s")


@pytest.mark.parametrize("text", ["true", "Null", "12", "1.5", "30s", "0xa", "a: b", "#", "", "*a", "a\nb", "é"])
def test_text_is_written_as_yaml_that_reads_back_the_same(text):
    assert read(flow_yaml({"header.a": [text], f"header.{text}": 1})) == {"header.a": [text], f"header.{text}": 1}


def test_units_read_as_people_write_them():
    assert [parse_duration(each) for each in ("250ms", "1.5s", "10 m", "2h", 0)] == [250, 1500, 600_000, 7_200_000, 0]
    assert [parse_size(each) for each in ("10B", "1.5KB", "2 MB")] == [10, 1536, 2 << 20]
