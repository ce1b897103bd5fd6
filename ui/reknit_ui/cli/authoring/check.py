"""`reknit check`."""

import contextlib
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from reknit.basics.jsonio import Json
from reknit.basics.plaintext import counted, inert
from reknit.lab.warnings import warnings_for
from reknit.policy.compiled import Policy
from reknit.policy.diagnostics import Diagnostic, PolicyError, Span
from reknit.policy.load import is_shipped
from reknit.policy.rules import Document
from reknit.policy.yamlread import parse_yaml, read_text
from reknit_ui.cli.common import FINDINGS, AsJson, Settings, chosen_policy, print_json

_COMMON_KEYS = {"name", "version", "description", "environment", "include", "extends"}  # other programs have them too
_Checked = tuple[list[Policy], str, Json]  # the policies that it names, and what it holds, in words and as JSON


def check(
    file: Annotated[str, typer.Argument(metavar="POLICY|ROUTES", help="A profile's name, a policy or a routes file.")],
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    try:
        policies, contents, described = (_routes if _is_routes(file) else _policy)(file, settings)
    except PolicyError as error:
        problems = _other_kind(file) or error.diagnostics
        if as_json:
            print_json({"ok": False, "problems": [each.as_json() for each in problems], "warnings": []})
        else:
            print(inert(f"{PolicyError(*problems)}\n\n{counted(len(problems), 'problem')} in {file}"))
        raise typer.Exit(FINDINGS) from None
    warnings = [warning for policy in policies for warning in warnings_for(policy)]
    if as_json:
        print_json({"ok": True, "problems": [], "warnings": [each.as_json() for each in warnings], **described})
        return
    for warning in warnings:
        print(inert(f"{warning}\n"), file=sys.stderr)
    verdict = f"no problems, but {counted(len(warnings), 'warning')}" if warnings else "no problems"
    print(inert(f"{file}: {verdict} ({contents})"))


def _policy(source: str, settings: list[str] | None) -> _Checked:
    policy = chosen_policy(source, settings)
    rules = counted(sum(len(section.entries) for section in policy.sections.values()), "rule")
    described = {"name": policy.name, "version": policy.version, "digest": policy.digest}
    return [policy], f"{policy.title}, {rules}", described


def _routes(file: str, settings: list[str] | None) -> _Checked:
    from reknit.proxy.config.routes_file import load_routes

    routes = load_routes(Path(file), os.environ)
    policies = [chosen_policy(name, settings) for name in dict.fromkeys(each.profile or "default" for each in routes)]
    upstreams = len({target.upstream.name for route in routes for target in route.targets})
    listed = sum(bool(route.models) for route in routes)  # `without_model` is held as a route too
    contents = f"{counted(listed, 'route')} to {counted(upstreams, 'upstream')}"
    return policies, contents, {"routes": listed, "upstreams": upstreams}


def _top_level(file: str) -> dict[str, object]:
    """Empty for a profile's name, and for what is no YAML mapping."""
    if is_shipped(file) or not os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises on a long name)
        return {}
    with contextlib.suppress(PolicyError):
        return {key: node.value for key, node in parse_yaml(read_text(Path(file), file), file)[0].fields.items()}
    return {}


def _is_routes(file: str) -> bool:
    keys = _top_level(file)
    return str(keys.get("schema")).startswith("reknit-routes/") or {"upstreams", "routes"} <= keys.keys()


def _other_kind(file: str) -> list[Diagnostic]:
    """In place of the many problems that such a file has as a policy."""
    from reknit.transcript.opening import open_recording
    from reknit.transcript.records import RecordingError

    keys = _top_level(file).keys()
    if "schema" in keys or _is_routes(file) or not os.path.isfile(file):  # noqa: PTH113
        return []
    with contextlib.suppress(RecordingError):
        open_recording(Path(file))
        return [Diagnostic("wrong-file", "this is a recording, not a policy", Span(file), "use `reknit replay`")]
    if keys - _COMMON_KEYS and not (keys & Document.model_fields.keys()) - _COMMON_KEYS:
        message = "this is neither a policy nor a routes file: it has no `schema` line, and none of their sections"
        fix = "`reknit test` runs scenarios" if "scenarios" in keys else "start one with `reknit policy new FILE`"
        return [Diagnostic("wrong-file", message, Span(file), fix)]
    return []
