"""From a profile's name or a file to a Policy, with every problem reported in one go."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_origin

from reknit.bundled import bundled
from reknit.policy.check import check_references
from reknit.policy.compiled import Policy
from reknit.policy.diagnostics import Diagnostic, PolicyError, Span, in_file_order, suggest
from reknit.policy.merge import extend, lay_over, settings_of, yield_to
from reknit.policy.names import Names, defined_names, joined, retired_names, used_names, with_retired
from reknit.policy.rules import RULE_SECTIONS, SCHEMA, Document
from reknit.policy.settings import Section
from reknit.policy.shape import validate
from reknit.policy.tree import Node
from reknit.policy.versions import refuse_newer
from reknit.policy.yamlread import MAX_DEPTH, parse_yaml, read_text

_MAX_EXTENDS = 32


def profile_names() -> list[str]:
    names = (path.stem for path in bundled("policies").glob("*.yaml"))
    return sorted(names, key=lambda name: (name != "default", name))


def load_policy(
    source: str | os.PathLike[str] = "default",
    *,
    settings: Iterable[str] = (),
    environment: Mapping[str, str] | None = None,
) -> Policy:
    """Load a profile by name, or a policy file by path.

    `settings` are `KEY=VALUE` texts, as for `--set`. `environment` is what the policy's `environment`
    rules read; by default they see no variables. Raises PolicyError.
    """
    loader = _Loader()
    path, label = loader.locate(os.fspath(source), Path(), Span(os.fspath(source)))
    return loader.finish(loader.file(path, label), settings, environment or {})


def policy_from_text(text: str, label: str) -> Policy:
    """Load a policy that has no file. It may extend profiles, but reads no other path."""
    loader = _Loader()
    return loader.finish(loader.layer(loader.parse(text, label), None), (), {})


def recorded_policy(resolved: Any, sources: Mapping[str, list[str]], settings: Iterable[str] = ()) -> Policy:
    """Rebuild the policy that a transcript holds. It gets the settings that it lacks, but its tables gain no entry."""
    tree = Node.of(resolved, Span("the recorded policy"))
    for section, places in sources.items():
        rules = tree.rules(section)
        rules[: len(places)] = [replace(rule, span=Span(place)) for rule, place in zip(rules, places, strict=False)]
    # Its names were checked when it was loaded, and not every recording lists the retired ones.
    loader = _Loader(used_names(tree), whole_tables=[path for path in _tables_in(Document) if tree.at(path)])
    return loader.finish(loader.layer(tree.without("extends"), None), settings, {})


def _tables_in(section: type[Section], prefix: str = "") -> Iterator[str]:
    """The paths of the settings whose keys are the author's to choose."""
    for name, field in section.model_fields.items():
        if get_origin(kind := field.annotation) is dict:
            yield prefix + name
        elif isinstance(kind, type) and issubclass(kind, Section):
            yield from _tables_in(kind, f"{prefix}{name}.")


class _Loader:
    def __init__(self, names: Names | None = None, whole_tables: Iterable[str] = ()) -> None:
        self._whole_tables = whole_tables  # those that take no entry from `default`
        self._problems: list[Diagnostic] = []
        self._files: dict[str, str] = {}
        self._chain: dict[str, str] = {}
        self._names = names or {}  # those that may be used though no rule defines them

    def locate(self, reference: str, folder: Path | None, span: Span) -> tuple[Path, str]:
        if reference in profile_names():
            return bundled("policies") / f"{reference}.yaml", f"{reference}.yaml"
        if folder is not None and "\0" not in reference:
            path = folder / os.path.expanduser(reference)  # noqa: PTH111 (Path.expanduser raises on unknown users)
            if path.suffix or len(Path(reference).parts) > 1 or os.path.exists(path):  # noqa: PTH110
                return path, str(path)
        message = f"there is no profile named `{reference}`"
        raise self._failure(Diagnostic("unknown-profile", message, span, suggest(reference, profile_names())))

    def file(self, path: Path, label: str) -> Node:
        self._chain[os.path.realpath(path)] = label  # Path.resolve raises on a loop of links
        text = self._files[str(path)] = read_text(path, label)
        return self.layer(self.parse(text, label), path.parent)

    def parse(self, text: str, label: str) -> Node:
        try:
            tree, problems = parse_yaml(text, label)
        except PolicyError as error:
            raise self._failure(*error.diagnostics) from None
        self._problems += problems
        if isinstance(tree.value, dict) and "name" not in tree.value:
            name = re.sub(r"[^A-Za-z0-9_.]+", "-", Path(label).stem).strip("-._")[:100] or "policy"
            tree = tree.with_fields(tree.value | {"name": Node(name, Span(label))})
        if (version := tree.fields.get("version")) and type(version.value) is float:
            # As a number, 1.10 would become 1.1.
            written = version.span.text[version.span.column - 1 :][: version.span.width]
            tree = tree.with_fields(tree.fields | {"version": replace(version, value=written)})
        return tree

    def layer(self, tree: Node, folder: Path | None) -> Node:
        self._check_schema(tree)
        parent = self._parent(tree, folder)
        budgets = {"budgets": used_names(settings_of(parent))["budgets"]}
        self._names = joined(self._names, defined_names(parent), budgets, retired_names(tree))
        return extend(self._with_included(parent, tree, folder), tree.without("include"), self._problems)

    def _with_included(self, below: Node, tree: Node, folder: Path | None) -> Node:
        """Each file is laid over those before it. Its label is relative to that of the file that includes it."""
        listed = tree.fields.get("include")
        for entry in listed.one_or_many if listed and listed.value is not None else ():
            name, fix = str(entry.value), "a path in `include` is relative to the file that holds it"
            if folder is None or not isinstance(entry.value, str) or not os.path.isfile(folder / name):  # noqa: PTH113
                raise self._failure(Diagnostic("unreadable", f"there is no file `{name}`", entry.span, fix))
            label = str(Path(entry.span.file).parent / name)
            text = self._files[str(folder / name)] = read_text(folder / name, label)
            part = self.parse(text, label).without("name")
            if not isinstance(part.value, dict) or part.fields.keys() & {"extends", "include"}:
                fix = "it holds settings and rules, and no `extends` or `include` of its own"
                raise self._failure(Diagnostic("not-a-policy", f"`{name}` cannot be included", entry.span, fix))
            below = lay_over(below, part, self._problems)
        return below

    def finish(self, tree: Node, settings: Iterable[str], environment: Mapping[str, str]) -> Policy:
        for rule in tree.rules("environment"):
            value = environment.get(rule.text("variable") or "", "").strip().lower()
            wanted = [str(each.value).lower() for each in rule.rules("values")]
            if value in wanted and (changes := rule.at("set")) and changes.fields:
                tree = lay_over(tree, changes, self._problems)
        for setting in settings:
            changes = self._setting(setting)
            tree = lay_over(yield_to(changes, tree, "environment"), changes, self._problems)
        document = validate(Document, tree, self._problems)
        self._problems += check_references(tree, self._names)
        if self._problems or document is None:
            raise self._failure()
        return Policy(document, with_retired(tree, self._base()), self._files)

    def _check_schema(self, tree: Node) -> None:
        if not isinstance(tree.value, dict):
            what = "the file is empty" if tree.value is None else "a policy is made of keys with values"
            raise self._failure(Diagnostic("not-a-policy", what, tree.span, "start one with `reknit policy new FILE`"))
        refuse_newer(tree, SCHEMA)
        if "schema" not in tree.fields:
            fix = f"add `schema: {SCHEMA}` as the first line"
            self._problems.append(Diagnostic("missing-key", "`schema` is missing", tree.span, fix))

    def _base(self) -> Node:
        """What a policy has without `extends`: the settings of `default`."""
        path, label = self.locate("default", None, Span("default"))
        default = parse_yaml(read_text(path, label), label)[0]
        included = _Loader()._with_included(Node({}, default.span), default, path.parent)
        settings = settings_of(lay_over(default.without("include"), included, self._problems))
        for table in self._whole_tables:
            settings = settings.without(*table.split("."))
        return settings

    def _parent(self, tree: Node, folder: Path | None) -> Node:
        reference = tree.text("extends")
        if reference is None:
            return self._base()
        span = tree.fields["extends"].span
        try:
            return self._extended_file(reference, folder, span)
        except PolicyError as error:
            # The rest of this file can still be checked for shape, against the default profile.
            self._problems = list(error.diagnostics)
            self._chain.clear()
            return self.file(*self.locate("default", None, span))

    def _extended_file(self, reference: str, folder: Path | None, span: Span) -> Node:
        path, label = self.locate(reference, folder, span)
        if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
            fix = "a path in `extends` is relative to the file that holds it"
            raise self._failure(Diagnostic("unreadable", f"there is no file `{label}`", span, fix))
        if os.path.realpath(path) in self._chain or len(self._chain) > _MAX_EXTENDS:
            cycle = " → ".join([*self._chain.values(), label])
            fix = "make one of these extend a profile, such as `default`"
            raise self._failure(Diagnostic("extends-cycle", f"`extends` never ends: {cycle}", span, fix))
        try:
            return self.file(path, label)
        except PolicyError as error:
            raise self._failure(*error.diagnostics) from None

    def _setting(self, setting: str) -> Node:
        key, equals, text = setting.partition("=")
        key = key.strip()
        key_span = Span("--set", 0, 1, len(key), setting)
        if not equals or not key or key in (*RULE_SECTIONS, "extends", "include") or key.count(".") > MAX_DEPTH:
            fix = "write `--set KEY=VALUE`, such as `--set timeouts.read_idle=30s`; rules go in a policy file"
            self._problems.append(Diagnostic("bad-setting", f"`{setting}` does not set a setting", key_span, fix))
            return Node({}, key_span)
        try:
            value = parse_yaml(text, "--set")[0].plain()
        except PolicyError:
            value = text
        node = Node.of(value, Span("--set", 0, len(key) + 2, len(text), setting))
        for part in reversed(key.split(".")):
            node = Node({part: replace(node, key_span=key_span)}, key_span)
        return node

    def _failure(self, *last: Diagnostic) -> PolicyError:
        return PolicyError(*in_file_order([*self._problems, *last]))
