"""The settings that point an agent at a proxy, and the command line and environment that carry them."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import reduce
from tempfile import NamedTemporaryFile
from typing import Any

from reknit_ui.agents.arguments import with_flags
from reknit_ui.agents.reading import settings_from
from reknit_ui.agents.scope import Scope, merged
from reknit_ui.agents.table import Agent


@dataclass
class Pointing:
    config: dict[str, Any] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)

    def add(self, entries: Iterable[Mapping[str, Any]], scope: Scope) -> None:
        for entry in filter(scope.allows, entries):
            self.config = merged(self.config, scope.filled(entry.get("config", {})))
            unset = {name: value for name, value in entry.get("defaults", {}).items() if name not in scope["env"]}
            self.env |= scope.filled(entry.get("env", {})) | unset

    def applied(
        self, agent: Agent, setup: Scope, command: Sequence[str], lifetime: ExitStack
    ) -> tuple[list[str], dict[str, str]]:
        """The command line, and the variables to add. What the user gave in the same flag or variable is kept."""
        passes, config = agent.passes, self.config
        if not config:
            return list(command), self.env
        if flags := passes.get("pairs"):
            return with_flags(command, [word for pair in _pairs(config) for word in (flags[0], pair)], flags), self.env
        text = json.dumps(reduce(merged, [*settings_from(passes, agent, setup, command), config]))
        if flag := passes.get("flag"):
            # The user's part may hold a key, which a command line would show to all.
            file = lifetime.enter_context(NamedTemporaryFile("w", encoding="utf-8", prefix="reknit-", suffix=".json"))  # noqa: SIM115
            print(text, file=file, flush=True)
            return with_flags(command, [flag, file.name], [flag]), self.env
        return with_flags(command, setup.filled(passes.get("arguments", [])), []), self.env | {passes["variable"]: text}


def _pairs(tree: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in tree.items():
        if isinstance(value, dict) and "." not in "".join(value):  # a path has no way to quote a dot
            yield from _pairs(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}={_toml(value)}"


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(member)}" for key, member in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)
