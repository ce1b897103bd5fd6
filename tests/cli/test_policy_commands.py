import json
from pathlib import Path

import pytest

from reknit.basics.bundled import bundled
from reknit.policy.load import load_policy, profile_names
from reknit.policy.schema import json_schema

BAD = "schema: reknit/v1\nextends: default\ntimeuots: {}\nbudgets: {server: many}\n"


def test_check_passes_a_good_policy(reknit):
    assert "no problems" in reknit("check", "default").stdout
    assert json.loads(reknit("check", "default", "--json").stdout)["ok"] is True


def test_check_lists_every_problem_and_exits_1(reknit):
    Path("bad.yaml").write_text(BAD)
    shown = reknit("check", "bad.yaml", exits=1).stdout
    assert all(part in shown for part in ("bad.yaml:3:1", "bad.yaml:4:19", "^^^^", "2 problems in bad.yaml"))
    found = json.loads(reknit("check", "bad.yaml", "--json", exits=1).stdout)
    assert [(each["code"], each["line"]) for each in found["problems"]] == [("unknown-key", 3), ("wrong-type", 4)]


def test_check_without_a_policy_is_wrong_usage(reknit):
    assert "POLICY" in reknit("check", exits=2).stderr


def test_check_shows_terminal_escapes_without_obeying_them(reknit):
    Path("bad.yaml").write_text('schema: reknit/v1\n"\\e[2J": 1')
    assert "unknown key `\\x1b[2J`" in reknit("check", "bad.yaml", exits=1).stdout


def test_list_names_every_profile_with_default_first(reknit):
    names = [line.split()[0] for line in reknit("policy", "list").stdout.splitlines()]
    assert names == profile_names() == [each["name"] for each in json.loads(reknit("policy", "list", "--json").stdout)]
    assert names[0] == "default"


@pytest.mark.parametrize("name", profile_names())
def test_what_show_prints_loads_as_the_same_policy(reknit, name):
    Path("shown.yaml").write_text(reknit("policy", "show", name).stdout, "utf-8")
    assert load_policy("shown.yaml").resolved == load_policy(name).resolved


def test_show_prints_the_policy_that_a_recording_holds(reknit):
    shown = json.loads(reknit("policy", "show", str(bundled("transcripts") / "demo-silence.jsonl"), "--json").stdout)
    assert shown["policy"]["timeouts"]["read_idle"] != load_policy().resolved["timeouts"]["read_idle"]
    assert shown["sources"]["recover"] == list(load_policy().sources()["recover"])


def test_show_says_where_each_value_came_from(reknit):
    Path("team.yaml").write_text("schema: reknit/v1\nextends: default\nbackoff: {max: 7s}")
    arguments = ("policy", "show", "team.yaml", "--set", "backoff.initial=3s")
    shown = " ".join(reknit(*arguments).stdout.split())
    assert "initial: 3s # --set max: 7s # team.yaml:3 jitter: 0.2 # default.yaml:" in shown
    assert json.loads(reknit(*arguments, "--json").stdout)["sources"]["backoff.max"] == "team.yaml:3"


def test_new_writes_a_valid_policy_with_its_schema(reknit):
    reknit("policy", "new", "base", "--extends", "buffered")
    reknit("policy", "new", "sub/my team.yaml", "--extends", "base.yaml")
    policy = load_policy("sub/my team.yaml")
    assert (policy.name, policy.document.hold.output) == ("my-team", "all")
    assert json.loads(Path("sub/reknit.schema.json").read_text()) == json_schema()


def test_the_examples_in_a_new_policy_work_when_uncommented(reknit):
    reknit("policy", "new", "team.yaml")
    text = (path := Path("team.yaml")).read_text()
    for start in ("timeouts:", "budgets:", "classify:", "  "):
        text = text.replace(f"\n# {start}", f"\n{start}")
    path.write_text(text)
    policy = load_policy(path)
    assert (policy.classify.entries[0].rule.id, policy.document.budgets.limit("server")) == ("flaky-gateway", 5)


def test_new_refuses_an_existing_file_a_folder_and_an_unknown_parent(reknit):
    Path("team.yaml").write_text("mine")
    assert "already exists" in reknit("policy", "new", "team.yaml", exits=1).stderr
    assert "is a folder" in reknit("policy", "new", ".", exits=2).stderr
    assert "`buffered`" in reknit("policy", "new", "other.yaml", "--extends", "bufered", exits=1).stderr
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("team.yaml", "mine")]
