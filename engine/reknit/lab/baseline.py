"""The policy inside a recording, restated as a short file that extends one of today's profiles."""

import contextlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from reknit.basics.json_paths import changed
from reknit.basics.jsonio import Json
from reknit.basics.plaintext import one_line
from reknit.policy.compiled import Policy
from reknit.policy.diagnostics import PolicyError, Span
from reknit.policy.load import is_shipped, policy_from_text, profile_names, shipped_policy
from reknit.policy.match import flow_yaml
from reknit.policy.merge import settings_of
from reknit.policy.rules import RULE_SECTIONS, SCHEMA
from reknit.policy.tree import Node
from reknit.policy.yamlwrite import policy_yaml

DRAFT_FILE = "what-if.yaml"
_LABELS = ("schema", "name", "version", "description", "extends")


@dataclass(frozen=True)
class Baseline:
    fields: Json
    about: list[str]  # what the file is, in sentences

    @cached_property
    def policy(self) -> Policy:
        return policy_from_text(self.text(), DRAFT_FILE)

    def text(self, changes: Json | None = None) -> str:
        comments = "".join(f"# {one_line(line, 400)}\n" for line in self.about)
        return comments + policy_yaml(Node.of(self.fields | (changes or {}), Span(DRAFT_FILE)), spread=("when",))


def baseline_of(recorded: Policy) -> Baseline:
    """Whatever was the user's own is copied, since the files that held it may not be here."""
    profile = _profile_under(recorded)
    labels = {"schema": SCHEMA, "name": "what-if"}
    if profile:
        with contextlib.suppress(PolicyError):
            is_older = _is_older(recorded, profile)
            short = _restated(recorded, profile, labels | {"extends": profile.name}, is_older=is_older)
            conduct = _conduct(short.policy)
            if is_older or conduct == _conduct(recorded):
                return short
    about = f"The whole of {recorded.title}, as it was recorded. It follows no shipped profile."
    return Baseline(labels | _conduct(recorded), [about])


def recorded_settings(recorded: Policy) -> list[str]:
    """As `--set` values: those in which the recorded policy departs from the profile under it."""
    profile = shipped_policy(profile_name_under(recorded))
    known = dict(settings_of(profile.tree).leaves())
    settings = _changed_settings(recorded, profile, is_older=_is_older(recorded, profile))
    return [_as_setting(path, value) for path, value in settings.items() if path in known]


def settings_left_out(recorded: Policy, other: Policy) -> list[str]:
    """Those of the recorded settings that the other policy does not have."""
    present = {_as_setting(path, node.plain()) for path, node in settings_of(other.tree).leaves()}
    return [setting for setting in recorded_settings(recorded) if setting not in present]


def profile_name_under(recorded: Policy) -> str:
    profile = _profile_under(recorded)
    return profile.name if profile else "default"


def _as_setting(path: tuple[str, ...], value: Any) -> str:
    return f"{'.'.join(path)}={flow_yaml(value)}"


def _profile_under(recorded: Policy) -> Policy | None:
    files = {_file_of(source) for sources in recorded.sources().values() for source in sources}
    used = [name for name in profile_names() if {f"{name}.yaml", name} & files]
    if not used:
        return None
    if is_shipped(recorded.name):
        return shipped_policy(recorded.name)
    ancestors = [shipped_policy(name).document.extends for name in used]
    return shipped_policy(",".join(name for name in used if name not in ancestors))


def _file_of(source: str) -> str:
    """A profile's included files count as their folder."""
    return source.rpartition(":")[0].replace("\\", "/").partition("/")[0]


def _is_shipped(source: str) -> bool:
    return _file_of(source).removesuffix(".yaml") in profile_names()


def _is_older(recorded: Policy, profile: Policy) -> bool:
    """A version number proves nothing, so the inherited rules are compared, each with its place."""

    def inherited(policy: Policy) -> list[tuple[str, Any]]:
        rules = (rule for section in policy.sections for rule in policy.tree.rules(section))
        return [(str(rule.span), rule.without("set").plain()) for rule in rules if _is_shipped(str(rule.span))]

    today = inherited(profile)
    return any(rule not in today for rule in inherited(recorded))


def _changed_settings(recorded: Policy, profile: Policy, *, is_older: bool) -> dict[tuple[str, ...], Any]:
    """`--set` also empties the overrides, so a value can matter even where it equals the profile's."""
    ours, theirs = (
        {rule.text("id"): {path for path, _ in rule.fields["set"].leaves()} for rule in policy.tree.rules("overrides")}
        for policy in (profile, recorded)
    )
    emptied = {path for name in ours.keys() & theirs.keys() for path in ours[name] - theirs[name]}
    usual = {path: node.plain() for path, node in settings_of(profile.tree).leaves()}
    skipped = (*_LABELS, "retired", *(["reading"] if is_older else []))  # those tables grow with each release
    return {
        path: node.plain()
        for path, node in settings_of(recorded.tree).leaves()
        if path[0] not in skipped and (usual.get(path) != node.plain() or path in emptied)
    }


def _restated(recorded: Policy, profile: Policy, labels: Json, *, is_older: bool) -> Baseline:
    settings = _changed_settings(recorded, profile, is_older=is_older)
    rules = {
        tuple(section.split(".")): own
        for section in RULE_SECTIONS
        if (own := _own_rules(recorded.tree.rules(section), profile.tree.rules(section), section, is_older=is_older))
    }
    fields = changed(labels, dict([*settings.items(), *rules.items()]))
    if "retired" in recorded.resolved:
        fields["retired"] = recorded.resolved["retired"]
    kept = [name for name, is_kept in (("settings", settings), ("own rules", rules)) if is_kept]
    return Baseline(fields, _about(recorded, profile, " and ".join(kept), is_older=is_older))


def _about(recorded: Policy, profile: Policy, kept: str, *, is_older: bool) -> list[str]:
    about = [f"Extends {profile.title}" + (f", with the {kept} that were recorded." if kept else ".")]
    if is_older:
        about.append(f"The recording was made with an older {profile.name}. Today's may decide otherwise.")
    if recorded.name != profile.name:
        about.append(f"It stands for {recorded.title}. To keep a change, copy it into that file.")
    return about


def _own_rules(recorded: list[Node], inherited: list[Node], section: str, *, is_older: bool) -> list[Json]:
    usual = {rule.text("id"): rule.plain() for rule in inherited}
    rules: list[Json] = []
    previous, is_on_top = None, True
    for rule in recorded:
        name = rule.text("id")
        # A recording does not say where its `environment` rules were written.
        is_changed = usual.get(name) != rule.plain() and not (is_older and name in usual)
        is_own = is_changed if section == "environment" else name not in usual or not _is_shipped(str(rule.span))
        if is_own:
            rules.append(rule.plain() | ({} if is_on_top or name in usual else {"after": previous}))
        if is_own or name in usual:
            previous, is_on_top = name, is_on_top and name not in usual
    present = {rule.text("id") for rule in recorded}
    return rules + [{"id": name, "remove": True} for name in usual if name not in present and not is_older]


def _conduct(policy: Policy) -> Json:
    return {key: value for key, value in policy.resolved.items() if key not in _LABELS}
