import codecs

import pytest

from reknit.policy.diagnostics import PolicyError
from reknit.policy.load import load_policy, policy_from_text
from reknit.policy.yamlread import MAX_BYTES


def recover(when):
    return f"recover: [{{id: a, when: {when}, do: fail}}]"


MISTAKES = [
    ("timeuots: {headers: 1s}", "unknown-key", "timeuots", "`timeouts`"),
    ("timeouts: {read_idel: 1s}", "unknown-key", "read_idel", "`read_idle`"),
    ("timeouts: {read_idle: 30}", "wrong-type", "30", "with its unit"),
    ("timeouts: {read_idle: 0s}", "wrong-type", "0s", "above zero"),
    ("hold: {max_size: lots}", "wrong-type", "lots", "`32MB`"),
    ("backoff: {jitter: .nan}", "wrong-type", ".nan", "input should be"),
    ("budgets: {server: -1}", "wrong-type", "-1", "`unlimited`"),
    ("budgets: {trasnport: 1}", "unknown-budget", "trasnport", "`transport`"),
    ("recover: [{id: a, do: resend, budget: sever}]", "unknown-budget", "sever", "`server`"),
    ("recover: [{id: a, do: resnd}]", "unknown-value", "resnd", "`resend`"),
    ("recover: [{id: a}]", "missing-key", "{id: a}", "`do:`"),
    ("classify: [{id: a, clas: b}]", "unknown-key", "clas", "`class`"),
    ("recover: [{id: a, do: fail}, {id: a, do: fail}]", "duplicate-id", "a", "line 3"),
    ("backoff: {max: 1s, max: 2s}", "duplicate-key", "max", "line 3"),
    ("recover: [{id: give-upp, remove: true}]", "unknown-rule", "give-upp", "`give-up`"),
    ("recover: [{id: a, do: fail, before: giveup}]", "unknown-rule", "giveup", "`give-up`"),
    ("recover: [{id: a, do: fail, before: give-up, after: give-up}]", "conflict", "after", "keep one"),
    ("recover: [{id: give-up, remove: please}]", "wrong-type", "please", "`remove: true`"),
    ("repairs: [{id: a, when: {defect: duplicate_id}, do: move}]", "unknown-value", "move", "rename"),
    ("terminal: {signals: [{id: a, message: '{caus}'}]}", "unknown-value", "'{caus}'", "`cause`"),
    ("terminal: {signals: [{id: a, avoid: '('}]}", "bad-pattern", "'('", "RE2"),
    ("overrides: [{id: a, set: {timeouts: {header: 1s}}}]", "unknown-key", "header", "`headers`"),
    ("placeholders: [{id: a, text: b, when: {class: eof}}]", "unavailable-fact", "class", "recover"),
    (recover("{http.staus: 500}"), "unknown-fact", "http.staus", "`http.status`"),
    (recover("{http: {status: 500}}"), "unknown-fact", "http", "with a dot"),
    (recover("{class: rate_limt}"), "unknown-class", "rate_limt", "`rate_limit`"),
    (recover("{host: codx}"), "unknown-host", "codx", "`codex`"),
    (recover("{barriers: host-tol}"), "unknown-barrier", "host-tol", "`host-tool`"),
    (recover("{end: [eof, rest]}"), "unknown-value", "rest", "`reset`"),
    (recover("{http.status: {atleast: 1}}"), "unknown-operator", "atleast", "`at_least`"),
    (recover("{http.status: 5xx}"), "wrong-type", "5xx", "at_least"),
    (recover("{output.delivered: no}"), "wrong-type", "no", "`false`"),
    (recover("{model: {pattern: '(?=a)'}}"), "bad-pattern", "'(?=a)'", "RE2"),
    (recover("{model: []}"), "wrong-type", "[]", "give it a value"),
    (recover("{any: {model: a}}"), "wrong-type", "{model: a}", "any: ["),
    (recover("eof"), "wrong-type", "eof", "{fact: value}"),
    ("name: *nowhere", "syntax", "*nowhere", "anchor"),
    ("name: !!python/name:os.getcwd x", "syntax", "!!python/name:os.getcwd x", "remove the tag"),
    ("name: a\x00b", "syntax", "\x00", "quote"),
]


@pytest.mark.parametrize(("body", "code", "underlined", "fix"), MISTAKES)
def test_a_mistake_is_reported_once_with_its_place_and_a_fix(write, problems, body, code, underlined, fix):
    path = write(body)
    (found,) = problems(path)
    span = found.span
    assert (found.code, span.file, span.line) == (code, str(path), 3)
    assert span.text[span.column - 1 :][: span.width] == underlined
    assert fix in found.fix


def test_a_problem_is_printed_with_the_yaml_underlined():
    with pytest.raises(PolicyError) as refusal:
        policy_from_text("schema: reknit/v1\ntimeouts: {read_idel: 1s}\n", "team.yaml")
    assert str(refusal.value).splitlines() == [
        "error[unknown-key]: unknown key `read_idel`",
        " --> team.yaml:2:12",
        "2 | timeouts: {read_idel: 1s}",
        "  |            ^^^^^^^^^",
        "help: did you mean `read_idle`?",
    ]


def test_one_run_reports_the_problems_of_the_file_its_parent_and_the_settings(write, problems):
    parent = write("backoff: {max: soon}", "base.yaml")
    child = write(f"timeuots: {{}}\n{recover('{class: eoff}')}\nbudgets: {{server: many}}", extends="base.yaml")
    found = problems(child, settings=["hold.output=everything"])
    assert [(each.span.file, each.span.line, each.code) for each in found] == [
        ("--set", 0, "unknown-value"),
        (str(parent), 3, "wrong-type"),
        (str(child), 3, "unknown-key"),
        (str(child), 4, "unknown-class"),
        (str(child), 5, "wrong-type"),
    ]


def test_a_cycle_names_its_files_and_hides_no_other_problem(write, problems):
    write("", "b.yaml", extends="a.yaml")
    found = {each.code: each for each in problems(write("nmae: a", "a.yaml", extends="b.yaml"))}
    assert set(found) == {"extends-cycle", "unknown-key"}
    assert [step[-6:] for step in found["extends-cycle"].message.split(" → ")] == ["a.yaml", "b.yaml", "a.yaml"]


@pytest.mark.parametrize(
    ("parent", "code", "fix"), [("defualt", "unknown-profile", "`default`"), ("gone.yaml", "unreadable", "relative")]
)
def test_a_missing_parent_is_reported_where_it_is_named(write, problems, parent, code, fix):
    (found,) = problems(write("", extends=parent))
    assert (found.code, found.span.line) == (code, 2)
    assert fix in found.fix


def aliases_of_aliases():
    levels = (f"l{level}: &l{level} [{', '.join([f'*l{level - 1}'] * 10)}]" for level in range(1, 10))
    return "\n".join(["l0: &l0 x", *levels]).encode()


BAD_FILES = {
    "empty": (b"", "not-a-policy", "empty"),
    "a list": (b"- a", "not-a-policy", "keys with values"),
    "newer schema": (b"schema: reknit/v2\nnew_section: {}", "newer-schema", "reknit/v2"),
    "no schema": (b"name: a", "missing-key", "`schema`"),
    "open bracket": (b"a: [1", "syntax", "not valid YAML"),
    "tab": (b"a:\n\tb: 1", "syntax", "not valid YAML"),
    "two documents": (b"a: 1\n---\nb: 2", "syntax", "second YAML document"),
    "unknown YAML version": (b"%YAML 1.9\n---\na: 1", "syntax", "not valid YAML"),
    "impossible escape": (b'a: "\\UFFFFFFFF"', "syntax", "not valid YAML"),
    "alias of itself": (b"a: &a [*a]", "syntax", "anchor"),
    "latin-1": ("name: café".encode("latin-1"), "unreadable", "not UTF-8"),
    "too large": (b"#" * (MAX_BYTES + 1), "unreadable", "512 KB"),
    "too deep": (b"a: " + b"[" * 40 + b"]" * 40, "limit", "32 levels"),
    "too deep through an alias": (
        b"a: &a %s\nb: %s*a%s" % (b"[" * 20 + b"]" * 20, b"[" * 20, b"]" * 20),
        "limit",
        "32",
    ),
    "a huge number": (b"budgets: {server: %d}" % 10**24, "limit", "too large"),
    "aliases of aliases": (aliases_of_aliases(), "limit", "100,000"),
    "aliases of long text": (b"a: &a %s\nb: [%s]" % (b"x" * 20_000, b"*a, " * 600), "limit", "100,000"),
}


@pytest.mark.parametrize(("data", "code", "cause"), BAD_FILES.values(), ids=BAD_FILES)
def test_a_file_that_is_no_policy_is_refused_with_its_cause(tmp_path, problems, data, code, cause):
    (path := tmp_path / "bad.yaml").write_bytes(data)
    (found,) = problems(path)
    assert (found.code, found.span.file) == (code, str(path))
    assert cause in found.message


def test_a_path_that_cannot_be_read_is_refused(tmp_path, problems):
    (loop := tmp_path / "loop.yaml").symlink_to(loop)
    for path in (loop, tmp_path, tmp_path / "gone.yaml", tmp_path / ("x" * 300)):
        assert [each.code for each in problems(path)] == ["unreadable"]


SAVED = {
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank lines": lambda text: ("\n\n" + text.replace("\nplace", "\n\n  \nplace") + "\n\n").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_policy_reads_the_same_however_it_was_saved(write, save):
    path = write("placeholders:\n  - id: a\n    text: |\n      café\n      closed\n")
    clean = load_policy(path)
    path.write_bytes(save(path.read_text("utf-8")))
    assert load_policy(path).digest == clean.digest


@pytest.mark.parametrize("setting", ["timeouts.read_idle", "=1", "recover=[]", "extends=buffered", "a." * 2000 + "=1"])
def test_a_set_that_names_no_setting_is_refused(problems, setting):
    assert [each.code for each in problems("default", settings=[setting])] == ["bad-setting"]


def test_a_policy_without_a_file_cannot_extend_a_path(write):
    with pytest.raises(PolicyError, match="no profile named"):
        policy_from_text(f"schema: reknit/v1\nextends: {write('')}", "pasted")
