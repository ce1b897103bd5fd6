"""What each file in known/ says of an agent. A field of type `Value` is worked out as `scope` describes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from reknit_ui.agents.arguments import flags_in

Value = Any
KNOWN = Path(__file__).with_name("known")


@dataclass(frozen=True, kw_only=True)
class Agent:
    untouched: list[str] = field(default_factory=list)
    """First arguments, and long flags, with which it asks no model, and so runs with no proxy."""
    flags: dict[str, list[str]] = field(default_factory=dict)
    """Those of its own flags that matter here, as `flag.NAME`."""
    home: Value = None
    allows_comments: bool = False
    """In its JSON. Where an agent would skip such a file, we must not act on it."""
    reads: list[dict[str, Any]]
    """Where its settings come from, the strongest last. Each is merged `into` a name, by default `config`."""
    variables: list[str] = field(default_factory=list)
    """The settings that overrule its environment."""
    expands: str | None = None
    """How an address in its settings names a variable."""
    obstacle: Value = None
    """Why no proxy can stand in front of it."""
    chosen: Value = None
    """The provider that it starts with, or `provider/model`."""
    providers: list[str] = field(default_factory=list)
    """Settings whose keys are the others that it may switch to."""
    let: dict[str, Value] = field(default_factory=dict)
    """Names for each provider's own values."""
    base: Value
    """The address that it would use for a provider."""
    adds_v1: Value = False
    """Whether it puts `/v1` after that address."""
    reads_host: bool = False
    """It words its requests by the host name that it finds in the address, so that name must stay in it."""
    ca_file: Value = None
    passes: dict[str, Any] = field(default_factory=dict)
    """How it takes settings for one run: as `pairs`, in a file named by a `flag`, or in a `variable`."""
    sets: list[dict[str, Any]]
    """For each provider: `config`, `env`, and `defaults` for variables that the user has not set."""
    connect: dict[str, Any] | None = None
    """What `reknit connect` prints beside `sets`, for an API `key` and for a subscription `login`."""

    def asks_no_model(self, command: Sequence[str]) -> bool:
        anywhere = [word for word in self.untouched if word.startswith("--")]
        return any(word in self.untouched for word in command[1:2]) or any(flags_in(command, anywhere))


def known_names() -> list[str]:
    return sorted(file.stem for file in KNOWN.glob("[a-z]*.yaml"))


def agent_for(program: str) -> Agent:
    name = Path(program).name
    return Agent(**YAML(typ="safe").load(KNOWN / f"{name if name in known_names() else '_other'}.yaml"))
