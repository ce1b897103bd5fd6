"""Reads a file of upstreams and routes. A stored format."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, StrictBool

from reknit.policy.diagnostics import Diagnostic, PolicyError, in_file_order, suggest
from reknit.policy.facts import DialectName
from reknit.policy.load import is_shipped, parts_of, profile_names, with_paths
from reknit.policy.settings import Section
from reknit.policy.shape import validate
from reknit.policy.tree import Node
from reknit.policy.versions import refuse_newer
from reknit.policy.yamlread import parse_yaml, read_text
from reknit.proxy.config.options import ConfigError, Route, Target, Upstream, secret_in

SCHEMA = "reknit-routes/v1"


class _Upstream(Section):
    url: str
    key_env: str | None = None
    http2: StrictBool = False
    exact_url: StrictBool = False


class _Target(Section):
    upstream: str
    model: str | None = None


class _Route(_Target):
    models: Annotated[list[str], Field(min_length=1)] = ["*"]
    apis: Annotated[list[DialectName], Field(min_length=1)] = []
    profile: str | None = None
    failover: list[_Target] = []


class _File(Section):
    schema_: Literal["reknit-routes/v1"] = Field(alias="schema")
    upstreams: dict[str, _Upstream]
    routes: Annotated[list[_Route], Field(min_length=1)]
    without_model: str | None = None


def load_routes(path: Path, environment: Mapping[str, str]) -> tuple[Route, ...]:
    return parse_routes(read_text(path, str(path)), path, environment)


def parse_routes(text: str, path: Path, environment: Mapping[str, str]) -> tuple[Route, ...]:
    """Raises PolicyError, with the same diagnostics as for a policy."""
    try:
        return _routes(text, path, environment)
    except PolicyError as error:
        raise PolicyError(*map(_without_query, error.diagnostics)) from None


def _without_query(problem: Diagnostic) -> Diagnostic:
    """A URL's query may hold a key, so its line is not quoted."""
    return replace(problem, span=problem.span.without_text()) if re.search(r"\?\S*=", problem.span.text) else problem


def _routes(text: str, path: Path, environment: Mapping[str, str]) -> tuple[Route, ...]:
    tree, found = parse_yaml(text, str(path))
    refuse_newer(tree, SCHEMA)
    problems = list(found)
    file = validate(_File, tree, problems)
    if file is None:
        raise PolicyError(*in_file_order(problems))
    upstreams = {
        name: _upstream(name, given, tree.fields["upstreams"].fields[name], environment, problems)
        for name, given in file.upstreams.items()
    }
    routes = tuple(
        _route(given, node, upstreams, path.parent, problems)
        for given, node in zip(file.routes, tree.rules("routes"), strict=True)
    )
    if file.without_model is not None and (
        upstream := _named(file.without_model, tree.fields["without_model"], upstreams, problems)
    ):
        routes += (Route((Target(upstream),), models=()),)
    if problems:
        raise PolicyError(*in_file_order(problems))
    return routes


def _upstream(
    name: str, given: _Upstream, node: Node, environment: Mapping[str, str], problems: list[Diagnostic]
) -> Upstream | None:
    key = given.key_env and secret_in(environment, given.key_env)
    if given.key_env and not key:
        # The value is not shown: a key that was pasted here by mistake must not reach a log.
        span, fix = node.fields["key_env"].span, "export the variable, and give its name here"
        problems.append(Diagnostic("missing-key", f"the variable for `{name}` holds no key", span.without_text(), fix))
    try:
        return Upstream.parse(given.url, name=name, key=key or None, http2=given.http2, exact=given.exact_url)
    except ConfigError as error:
        span = node.fields["url"].span.without_text()
        problems.append(Diagnostic("wrong-type", str(error), span, "write the provider's base URL"))
        return None


def _named(
    name: str, node: Node, upstreams: Mapping[str, Upstream | None], problems: list[Diagnostic]
) -> Upstream | None:
    if name not in upstreams:
        message = f"`upstreams` has no `{name}`"
        problems.append(Diagnostic("unknown-upstream", message, node.span, suggest(name, upstreams)))
    return upstreams.get(name)


def _route(
    given: _Route, node: Node, upstreams: Mapping[str, Upstream | None], folder: Path, problems: list[Diagnostic]
) -> Route:
    targets: list[Target] = []
    for target, place in zip([given, *given.failover], [node, *node.rules("failover")], strict=True):
        span = place.fields["upstream"].span
        if upstream := _named(target.upstream, place.fields["upstream"], upstreams, problems):
            if targets and upstream.kind != targets[0].upstream.kind:
                fix = "fail over from Cursor to Cursor, or between upstreams of one dialect"
                problems.append(Diagnostic("conflict", f"`{target.upstream}` speaks another protocol", span, fix))
            targets.append(Target(upstream, target.model))
    for part in parts_of(given.profile, folder) if given.profile else ():
        if not is_shipped(part) and not os.path.exists(folder / part):  # noqa: PTH110 (Path.exists raises on a long name)
            message, span = f"there is no profile or file named `{part}`", node.fields["profile"].span
            problems.append(Diagnostic("unknown-profile", message, span, suggest(part, profile_names())))
    profile = given.profile and with_paths(given.profile, folder.joinpath, folder)
    return Route(tuple(targets), tuple(given.models), profile, apis=tuple(given.apis))
