import pytest

from reknit.policy.load import load_policy, profile_names, recorded_policy


def ids(policy):
    return [entry.rule.id for entry in policy.recover]


def settings_for(policy, **facts):
    return policy.settings_with([entry.rule for entry in policy.overrides.matching(facts)])


@pytest.fixture
def base(write):
    path = write("", "base.yaml")
    path.write_text("schema: reknit/v1\nrecover: [{id: a, do: resend}, {id: b, do: resend}, {id: c, do: fail}]")


@pytest.mark.parametrize(
    ("rules", "order"),
    [
        ("{id: x, do: fail}, {id: y, do: fail}", "xyabc"),
        ("{id: b, do: fail}", "abc"),
        ("{id: b, remove: true}", "ac"),
        ("{id: x, do: fail, before: c}, {id: y, do: fail, before: c}", "abxyc"),
        ("{id: x, do: fail, after: a}, {id: y, do: fail, after: a}", "axybc"),
        ("{id: a, do: fail, after: c}", "bca"),
        ("{id: x, do: fail, after: y}, {id: y, do: fail, after: b}", "abyxc"),
        ("", "abc"),
    ],
)
def test_rules_are_added_replaced_removed_and_placed_by_id(base, write, rules, order):
    assert ids(load_policy(write(f"recover: [{rules}]", extends="base.yaml"))) == list(order)


def test_a_replaced_rule_keeps_nothing_of_the_old_one(write):
    path = write("recover: [{id: resend-unseen, do: fail}]")
    (entry,) = [entry for entry in load_policy(path).recover if entry.rule.id == "resend-unseen"]
    assert (entry.rule.when, entry.rule.budget, entry.source) == (None, None, f"{path}:3")


def test_settings_merge_by_key_through_a_parent_in_another_folder(write):
    write("backoff: {initial: 2s, max: 9s}", "base.yaml")
    backoff = load_policy(write("backoff: {max: 5s}", "sub/team.yaml", extends="../base.yaml")).document.backoff
    assert (backoff.initial, backoff.max, backoff.jitter) == (2000, 5000, 0.2)


def test_name_and_version_are_not_inherited(write):
    policy = load_policy(write("", "my team.yaml"))
    assert (policy.name, policy.version) == ("my-team", "0")


def test_a_version_that_looks_like_a_number_stays_as_written(write):
    assert load_policy(write("version: 1.10  # tenth")).version == "1.10"


def test_inherited_rules_may_still_name_a_class_whose_rule_was_removed(write):
    policy = load_policy(write("classify: [{id: early-eof, remove: true}]"))
    assert "early-eof" not in [entry.rule.id for entry in policy.classify]
    assert recorded_policy(policy.resolved, policy.sources()).digest == policy.digest


def test_the_first_matching_override_wins_for_each_key(write):
    policy = load_policy(
        write("""
        overrides:
          - {id: slow, when: {model: slow}, set: {timeouts: {read_idle: 7s}}}
          - {id: all, set: {timeouts: {read_idle: 3s, headers: 2s}}}
        """)
    )
    timeouts = settings_for(policy, model="slow").timeouts
    assert (timeouts.read_idle, timeouts.headers) == (7000, 2000)
    assert settings_for(policy, model="fast").timeouts.read_idle == 3000


def test_set_beats_values_and_overrides_but_only_for_its_key(write):
    path = write("timeouts: {read_idle: 9s}\noverrides: [{id: a, set: {timeouts: {read_idle: 7s, linger: 2s}}}]")
    timeouts = settings_for(load_policy(path, settings=["timeouts.read_idle=250ms"]), upstream="cursor").timeouts
    assert (timeouts.read_idle, timeouts.linger) == (250, 2000)


def test_a_setting_beats_the_overrides_that_it_inherits(write):
    assert settings_for(load_policy(write("timeouts: {headers: 4s}")), upstream="cursor").timeouts.headers == 4000


@pytest.mark.parametrize("body", ["timeouts:\n  # headers: 1s", "overrides: [{id: a, set: {timeouts: }}]", "recover:"])
def test_a_section_with_its_entries_commented_out_changes_nothing(write, body):
    policy, default = load_policy(write(body)), load_policy()
    assert settings_for(policy, upstream="cursor").timeouts == settings_for(default, upstream="cursor").timeouts
    assert ids(policy) == ids(default)


@pytest.mark.parametrize(("value", "limit"), [("1", None), (" TRUE ", None), ("0", 10), ("", 10)])
def test_an_environment_rule_acts_only_on_its_values(value, limit):
    policy = load_policy("cursor-cli", environment={"CURSOR_ENDLESS_RETRIES": value})
    assert policy.document.budgets.limit("transport") == limit


def test_the_variable_lifts_the_same_budgets_as_the_endless_profile():
    lifted = load_policy("cursor-cli", environment={"CURSOR_ENDLESS_RETRIES": "1"})
    assert lifted.document.budgets == load_policy("endless").document.budgets


def test_set_beats_an_environment_rule():
    policy = load_policy("cursor-cli", settings=["budgets.server=2"], environment={"CURSOR_ENDLESS_RETRIES": "1"})
    assert (policy.document.budgets.limit("server"), policy.document.budgets.limit("transport")) == (2, None)


def test_the_process_environment_is_read_only_when_passed(monkeypatch):
    monkeypatch.setenv("CURSOR_ENDLESS_RETRIES", "1")
    assert load_policy("cursor-cli").document.budgets.limit("transport") == 10


@pytest.mark.parametrize("name", profile_names())
def test_a_recorded_profile_is_rebuilt_with_its_digest_and_sources(name):
    policy = load_policy(name)
    rebuilt = recorded_policy(policy.resolved, policy.sources())
    assert (rebuilt.digest, rebuilt.sources()) == (policy.digest, policy.sources())
