"""Reads an agent's own settings, as the agent would. Nothing is written."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyjson5

from reknit_ui.agents.arguments import flags_in
from reknit_ui.agents.scope import Scope, SetupError, merged
from reknit_ui.agents.table import KNOWN, Agent

Parser = Callable[[str], Any]
_ASSIGNMENT = re.compile(r"(?m)^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*['\"]?\w")


def read_setup(agent: Agent, command: Sequence[str], environment: Mapping[str, str]) -> Scope:
    """Raises SetupError."""
    user, cwd = Path.home(), Path.cwd()
    flags = {name: value or True for name, each in agent.flags.items() for _, value in flags_in(command, each)}
    scope = Scope(env=dict(environment), flag=flags, first="".join(command[1:2]), here=KNOWN)
    scope |= {"user": user, "cwd": cwd, "is_at_home": cwd == user}
    scope["repository"] = top if ((top := _up_to_repository(cwd)[-1]) / ".git").exists() else None
    scope["home"] = scope.value(agent.home)
    for source in filter(scope.allows, agent.reads):
        name = source.get("into", "config")
        for settings in settings_from(source, agent, scope, command):
            scope[name] = merged(scope.get(name), settings)
    overruled: dict[str, Any] = {}
    for path in agent.variables:
        overruled |= found if isinstance(found := scope.at(path), dict) else {}
    return Scope(scope, env=scope["env"] | overruled, overruled=overruled)


def settings_from(source: Mapping[str, Any], agent: Agent, scope: Scope, command: Sequence[str]) -> Iterator[Any]:
    decode: Parser = pyjson5.decode if agent.allows_comments else json.loads
    yield source.get("known", {})
    yield from (_pair(text) for _, text in flags_in(command, source.get("pairs", ())))
    if "variable" in source and (text := scope["env"].get(source["variable"])):
        yield _parsed(source["variable"], lambda: decode(text))
    if "flag" in source and (uses := list(flags_in(command, [source["flag"]]))):
        value = uses[-1][1]
        is_inline = value.lstrip().startswith("{")
        yield _parsed(source["flag"], lambda: decode(value)) if is_inline else _in_file(Path(value), decode)
    if pattern := scope.value(source.get("file")):
        start = scope.value(source.get("above"))
        for folder in reversed(_up_to_repository(Path(start).absolute())) if start else [Path()]:
            path = folder / os.path.expanduser(pattern)  # noqa: PTH111 - `Path.expanduser` raises on an unknown user
            # A star lets `.json` be `.jsonc`.
            files = [path.with_suffix(".json"), path.with_suffix(".jsonc")] if path.suffix == ".json*" else [path]
            yield from (_in_file(file, decode) for file in files if file.is_file())


def _up_to_repository(start: Path) -> list[Path]:
    folders = [start, *start.parents]
    return next((folders[: at + 1] for at, folder in enumerate(folders) if (folder / ".git").exists()), folders)


def _in_file(path: Path, decode: Parser) -> Any:
    if path.name.startswith(".env"):  # only the names matter
        return _parsed(str(path), lambda: dict.fromkeys(_ASSIGNMENT.findall(path.read_text("utf-8-sig", "replace")), 1))
    parse: Parser = tomllib.loads if path.suffix == ".toml" else decode
    return _parsed(str(path), lambda: parse(text) if (text := path.read_text("utf-8-sig").strip()) else {})


def _parsed(name: str, parse: Callable[[], Any]) -> Any:
    try:
        return parse()
    except OSError as error:
        raise SetupError(f"{name} cannot be read: {error.strerror}") from None
    except ValueError as error:
        raise SetupError(f"{name} cannot be read: {error}") from None
    except pyjson5.Json5Exception as error:
        raise SetupError(f"{name} cannot be read: {error.message}") from None  # the rest of it may hold a key


def _pair(text: str) -> Any:
    """`a.b=1`, where a value that is no TOML is text."""
    path, _, written = text.partition("=")
    try:
        value = tomllib.loads(f"value = {written}")["value"]
    except ValueError:
        value = written.strip().strip("\"'")
    for key in reversed(path.strip().split(".")):
        value = {key: value}
    return value
