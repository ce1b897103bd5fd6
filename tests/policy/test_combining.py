"""`a,b` and a list in `extends`."""

import itertools

import pytest

from reknit.lab.baseline import baseline_of
from reknit.policy.load import load_policy, profile_names, recorded_policy, with_paths
from reknit.proxy.config.reloading import Watched


def conduct(policy):
    return {key: value for key, value in policy.resolved.items() if key not in ("name", "version", "description")}


def ids(policy):
    return [rule.id for rule in policy.document.recover]


@pytest.mark.parametrize("source", ["patient,buffered", "buffered, patient", "patient,buffered,default,patient,"])
def test_neither_undoes_the_other(write, source):
    assert conduct(load_policy(source)) == conduct(load_policy(write("hold: {output: all}", extends="patient")))


@pytest.mark.parametrize("extends", ["[patient, buffered]", "patient,buffered"])
def test_extends_takes_several_and_the_file_itself_comes_last(write, extends):
    policy = load_policy(write("limits: {step_time: 2h}", extends=extends))
    assert (policy.name, policy.document.hold.output, policy.document.limits.step_time) == ("team", "all", 7_200_000)
    assert "wait-for-the-reset" in ids(policy)


@pytest.mark.parametrize("pair", list(itertools.combinations(profile_names()[1:], 2)), ids=",".join)
def test_shipped_profiles_combine_and_can_be_recorded(pair):
    policy = load_policy(",".join(pair))
    assert policy.name == ",".join(pair)
    assert recorded_policy(policy.resolved, policy.sources()).digest == policy.digest


def test_the_later_wins_only_where_both_speak(write):
    a = write("timeouts: {headers: 1s, read_idle: 2s}", "a.yaml")
    b = write("timeouts: {headers: 3s}", "b.yaml")
    timeouts = load_policy(f"{a},{b}").document.timeouts
    assert (timeouts.headers, timeouts.read_idle) == (3000, 2000)


def test_a_file_with_no_extends_is_not_undone_by_default(write):
    bare = write("timeouts: {headers: 1s}", extends="")
    assert load_policy(f"{bare},patient").document.timeouts.headers == 1000


def test_a_rule_that_one_removes_can_be_removed_replaced_or_placed_by_in_another(write):
    usual = ids(load_policy())
    at = usual.index("fail-back")
    gone, again = (write("recover: [{id: fail-back, remove: true}]", name) for name in ("gone.yaml", "again.yaml"))
    placed = write("recover: [{id: mine, do: fail, after: fail-back}]", "placed.yaml")
    replaced = write("recover: [{id: fail-back, do: fail}]", "replaced.yaml")
    for source in (f"{gone},buffered", f"{gone},{again}", f"{replaced},{gone}"):
        assert ids(load_policy(source)) == usual[:at] + usual[at + 1 :]
    for source in (f"{gone},{placed}", f"{placed},{gone}"):
        assert ids(load_policy(source)) == [*usual[:at], "mine", *usual[at + 1 :]]
    assert ids(load_policy(f"{gone},{replaced}")) == usual


def test_a_comma_in_a_files_name_parts_nothing(write, tmp_path):
    file = write("timeouts: {headers: 1s}", "x,y/patient,buffered.yaml")
    assert load_policy(file).document.hold.output != "all"
    moved = with_paths("buffered,patient,buffered.yaml", file.parent.joinpath, file.parent)
    policy = load_policy(moved)
    assert (policy.document.hold.output, policy.document.timeouts.headers) == ("all", 1000)


def test_each_mistake_is_shown_where_it_was_written(write, problems):
    broken = write("timeouts: {headres: 1s}", "broken.yaml")
    found = problems(write("", extends="[pateint, broken.yaml, 5]"))
    assert [(each.code, each.span.line, each.span.column) for each in found] == [
        ("unknown-key", 3, 12),
        ("wrong-type", 2, 10),
        ("unknown-profile", 2, 11),
    ]
    assert found[0].span.file == str(broken)
    assert "`buffered`" in problems("patient,bufered")[0].fix


def test_a_cycle_through_a_list_is_found(write, problems):
    assert [each.code for each in problems(write("", extends="[patient, team.yaml]"))] == ["extends-cycle"]


def test_an_edit_to_any_part_is_reloaded(write):
    file = write("timeouts: {headers: 1s}")
    watched = Watched(lambda: load_policy(f"{file},patient"), repr)
    write("timeouts: {headers: 2s}")
    watched.refresh()
    watched.refresh()
    assert watched.current.document.timeouts.headers == 2000


def test_what_if_starts_from_the_combination_that_was_recorded(write):
    assert baseline_of(load_policy("patient,buffered")).fields["extends"] == "patient,buffered"
    assert baseline_of(load_policy(write("", extends="[patient, seamless]"))).fields["extends"] == "patient,seamless"
