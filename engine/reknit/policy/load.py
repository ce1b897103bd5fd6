"""From a profile's name or a file to a Policy, with every problem reported in one go."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, get_origin

from reknit.basics.bundled import bundled
from reknit.policy.check import check_references
from reknit.policy.compiled import Policy
from reknit.policy.diagnostics import Diagnostic, PolicyError, Span, in_file_order, suggest
from reknit.policy.merge import Layer, combine, inheritable, lay_over, settings_of, yield_to
from reknit.policy.names import Names, defined_names, joined, retired_names, used_names, with_retired
from reknit.policy.rules import RULE_SECTIONS, SCHEMA, Document, keys_of
from reknit.policy.shape import validate
from reknit.policy.tree import Node
from reknit.policy.versions import refuse_newer
from reknit.policy.yamlread import MAX_DEPTH, parse_yaml, read_text, traced_to_slips

_MAX_EXTENDS = 32


@cache
def profile_names() -> Sequence[str]:
    names = (path.stem for path in bundled("policies").glob("*.yaml"))
    return sorted(names, key=lambda name: (name != "default", name))


def is_shipped(source: str) -> bool:
    """Whether it is a shipped profile, or a combination of them."""
    return set(source.split(",")) <= set(profile_names())


def parts_of(source: str, folder: Path | None = Path()) -> list[str]:
    """The profiles and paths in `a,b`. A comma that is in the name of a file in `folder` parts nothing."""
    pieces, parts = source.split(","), []
    while pieces:
        runs = (",".join(pieces[:end]) for end in range(len(pieces), 0, -1))
        files = (run for run in runs if folder and os.path.exists(folder / os.path.expanduser(run.replace("\0", ""))))  # noqa: PTH110, PTH111
        parts.append(next(files, pieces[0].strip() if "," in source else source))
        del pieces[: parts[-1].count(",") + 1]
    return list(filter(None, parts)) or [source]


def with_paths(source: str, moved: Callable[[str], object], folder: Path = Path()) -> str:
    """The same choice of policies, for use from another folder."""
    return ",".join(part if is_shipped(part) else str(moved(part)) for part in parts_of(source, folder))


def load_policy(
    source: str | os.PathLike[str] = "default",
    *,
    settings: Iterable[str] = (),
    environment: Mapping[str, str] | None = None,
) -> Policy:
    """Load a profile by name, or a policy file by path. Several combine: `patient,buffered`.

    `settings` are `KEY=VALUE` texts, as for `--set`. `environment` is what the policy's `environment`
    rules read; by default they see no variables. Raises PolicyError.
    """
    loader = _Loader()
    parts = [loader.file(*loader.locate(part, Path(), Span(part))) for part in parts_of(os.fspath(source))]
    return loader.finish(loader.combined(parts).tree, settings, environment or {})


@lru_cache(maxsize=32)
def shipped_policy(name: str, *settings: str) -> Policy:
    """For those that ask for the same profile again and again. It is shared, so do not change it."""
    return load_policy(name, settings=settings)


def policy_from_text(text: str, label: str) -> Policy:
    """Load a policy that has no file. It may extend profiles, but reads no other path."""
    loader = _Loader()
    return loader.finish(loader.layer(loader.parse(text, label), None).tree, (), {})


def recorded_policy(resolved: Any, sources: Mapping[str, list[str]], settings: Iterable[str] = ()) -> Policy:
    """Rebuild the policy that a transcript holds. It gets the settings that it lacks, but its tables gain no entry."""
    tree = Node.of(resolved, Span("the recorded policy"))
    for section, places in sources.items():
        rules = tree.rules(section)
        rules[: len(places)] = [replace(rule, span=Span(place)) for rule, place in zip(rules, places, strict=False)]
    # Its names were checked when it was loaded, and not every recording lists the retired ones.
    tables = [path for path, kind in keys_of(Document) if get_origin(kind) is dict and tree.at(path)]
    loader = _Loader(used_names(tree), whole_tables=tables)
    return loader.finish(loader.layer(tree.without("extends"), None).tree, settings, {})


@dataclass(frozen=True)
class _Lineage:
    """A policy, and the layers that made it, by the real path of the file that brought them. Ancestors come first."""

    tree: Node
    layers: dict[str, list[Layer]]


class _Loader:
    def __init__(self, names: Names | None = None, whole_tables: Iterable[str] = ()) -> None:
        self._whole_tables = whole_tables  # those that take no entry from `default`
        self._problems: list[Diagnostic] = []
        self._files: dict[str, str] = {}
        self._parsed: dict[str, str] = {}  # each text, by its label
        self._chain: dict[str, str] = {}
        self._loaded: dict[str, _Lineage] = {}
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

    def file(self, path: Path, label: str) -> _Lineage:
        real = os.path.realpath(path)  # Path.resolve raises on a loop of links
        if real not in self._loaded:
            self._chain[real] = label
            try:
                text = self._files[str(path)] = read_text(path, label)
                self._loaded[real] = self.layer(self.parse(text, label, path), path.parent, real)
            finally:
                del self._chain[real]
        return self._loaded[real]

    def combined(self, parts: Sequence[_Lineage]) -> _Lineage:
        """Each file counts once, so a later part does not undo an earlier one by bringing their ancestor along."""
        if len(parts) == 1:
            return parts[0]
        layers = {file: its for part in parts for file, its in part.layers.items()}
        root = os.path.realpath(bundled("policies") / "default.yaml")  # even a file with no `extends` has its settings
        files = sorted(layers, key=lambda file: file != root)
        tree = combine(inheritable(self._base()), (layer for file in files for layer in layers[file]))
        for part in parts:
            self._names = joined(self._names, defined_names(part.tree))
        labels = {
            "name": ",".join(part.tree.text("name") or "policy" for part in parts)[:100],
            "version": ",".join(str(part.tree.plain().get("version", 0)) for part in parts),
        }
        return _Lineage(tree.with_fields(tree.fields | Node.of(labels, parts[0].tree.span).fields), layers)

    def parse(self, text: str, label: str, path: Path = Path()) -> Node:
        try:
            tree, problems = parse_yaml(text, label, is_ours=path.is_relative_to(bundled("policies")))
        except PolicyError as error:
            raise self._failure(*error.diagnostics) from None
        self._problems += problems
        self._parsed[label] = text
        if isinstance(tree.value, dict) and "name" not in tree.value:
            name = re.sub(r"[^A-Za-z0-9_.]+", "-", Path(label).stem).strip("-._")[:100] or "policy"
            tree = tree.with_fields(tree.value | {"name": Node(name, Span(label))})
        if (version := tree.fields.get("version")) and type(version.value) is float:
            # As a number, 1.10 would become 1.1.
            written = version.span.text[version.span.column - 1 :][: version.span.width]
            tree = tree.with_fields(tree.fields | {"version": replace(version, value=written)})
        return tree

    def layer(self, tree: Node, folder: Path | None, file: str = "") -> _Lineage:
        self._check_schema(tree)
        ancestors = self._ancestors(tree, folder)
        parent, layers = ancestors.tree, list[Layer]()
        budgets = {"budgets": used_names(settings_of(parent))["budgets"]}
        self._names = joined(self._names, defined_names(parent), budgets, retired_names(tree))
        for written in [*self._included(tree, folder), tree.without("include")]:
            layers.append(Layer(written, parent))
            parent = lay_over(inheritable(parent), written, self._problems)
        return _Lineage(parent, ancestors.layers | {file: layers})

    def _included(self, tree: Node, folder: Path | None) -> Iterator[Node]:
        """A file's label is relative to that of the file that includes it."""
        listed = tree.fields.get("include")
        for entry in listed.one_or_many if listed and listed.value is not None else ():
            name, fix = str(entry.value), "a path in `include` is relative to the file that holds it"
            if folder is None or not isinstance(entry.value, str) or not os.path.isfile(folder / name):  # noqa: PTH113
                raise self._failure(Diagnostic("unreadable", f"there is no file `{name}`", entry.span, fix))
            label = str(Path(entry.span.file).parent / name)
            text = self._files[str(folder / name)] = read_text(folder / name, label)
            part = self.parse(text, label, folder / name).without("name")
            if not isinstance(part.value, dict) or part.fields.keys() & {"extends", "include"}:
                fix = "it holds settings and rules, and no `extends` or `include` of its own"
                raise self._failure(Diagnostic("not-a-policy", f"`{name}` cannot be included", entry.span, fix))
            yield part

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
        default = parse_yaml(read_text(path, label), label, is_ours=True)[0]
        included = Node({}, default.span)
        for part in _Loader()._included(default, path.parent):
            included = lay_over(included, settings_of(part), [])
        settings = lay_over(settings_of(default.without("include")), included, self._problems)
        for table in self._whole_tables:
            settings = settings.without(*table.split("."))
        return settings

    def _ancestors(self, tree: Node, folder: Path | None) -> _Lineage:
        listed = tree.fields.get("extends")
        parents = [
            self._parent(reference, folder, entry.span)
            for entry in (listed.one_or_many if listed else ())
            if isinstance(entry.value, str)
            for reference in parts_of(entry.value, folder)
        ]
        return self.combined(parents) if parents else _Lineage(self._base(), {})

    def _parent(self, reference: str, folder: Path | None, span: Span) -> _Lineage:
        try:
            return self._extended_file(reference, folder, span)
        except PolicyError as error:
            # The rest of this file can still be checked for shape, against the default profile.
            self._problems = list(error.diagnostics)
            return self.file(*self.locate("default", None, span))

    def _extended_file(self, reference: str, folder: Path | None, span: Span) -> _Lineage:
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
        problems = [*self._problems, *last]
        for label, text in self._parsed.items():
            problems = traced_to_slips(problems, text, label)
        return PolicyError(*in_file_order(problems))
