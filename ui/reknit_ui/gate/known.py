"""The lists in known.yaml."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from ruamel.yaml import YAML


@dataclass(frozen=True)
class Agent:
    settings: list[str] = field(default_factory=list)
    project: list[str] = field(default_factory=list)
    settings_flag: str | None = None
    overrules_proxy: bool = False
    falls_back_on_http_proxy: bool = False


@dataclass(frozen=True)
class Known:
    providers: list[str]
    address_names: list[str]
    protected_paths: list[str]
    unprotected_paths: list[str]
    api_paths: list[str]
    signatures: list[str]
    kept_signatures: list[str]
    trust_variables: list[str]
    own_trust: list[str]
    variables: dict[str, str]
    variables_for_recovery: dict[str, str]
    base_urls: dict[str, str]
    never_pointed: list[str]
    agents: dict[str, Agent]
    proxy_names: list[str]


def matches(text: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(text.lower(), pattern.lower()) for pattern in patterns)


_lists = YAML(typ="safe").load(Path(__file__).with_suffix(".yaml"))
KNOWN = Known(**_lists | {"agents": {name: Agent(**each) for name, each in _lists["agents"].items()}})
