"""The settings that point an agent at a proxy, and the command line and environment that carry them."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from reknit_ui.agents.arguments import with_flags
from reknit_ui.agents.reading import given_in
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
        self, agent: Agent, setup: Scope, command: Sequence[str], scratch: Path
    ) -> tuple[list[str], dict[str, str]]:
        """The command line, and the variables to add. What the user gave in the same flag or variable is kept."""
        passes, config = agent.passes, self.config
        if not config:
            return list(command), self.env
        for given in given_in(passes, setup, command):
            config = merged(given, config)
        if flag := passes.get("pairs"):
            spellings = next(source["pairs"] for source in agent.reads if "pairs" in source)
            return with_flags(command, [word for pair in _pairs(config) for word in (flag, pair)], spellings), self.env
        if flag := passes.get("flag"):
            file = scratch / "settings.json"  # the user's part may hold a key, which a command line would show to all
            file.write_text(json.dumps(config))
            return with_flags(command, [flag, str(file)], [flag]), self.env
        arguments = setup.filled(passes.get("arguments", []))
        return with_flags(command, arguments, []), self.env | {passes["variable"]: json.dumps(config)}


def _pairs(tree: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _pairs(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}={json.dumps(value, ensure_ascii=False)}"
