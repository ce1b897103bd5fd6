"""A loose search of the environment and the agents' settings. It decides what is opened, never where a call goes."""

import contextlib
import glob
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from reknit_ui.gate.known import KNOWN, Agent, matches
from reknit_ui.gate.servers import Server

PROXY_VARIABLES = ("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY")
# A name and its value, as JSON, TOML, a .env file and a command line have them.
_ADDRESS = re.compile(r"""(?<![\w-])([\w-]+)[\\"']*[\s:=]+[\\"']*(https?://[\w.:@%\[\]-]+)""", re.IGNORECASE)
_ASSIGNMENT = re.compile(r"""^\s*(?:export\s+)?(\w+)\s*=[ \t]*["']?([^"'\s]*)""", re.MULTILINE)
_COMMENT = re.compile(r"^\s*(#|//).*", re.MULTILINE)
_MAX_FILE = 1 << 20


def agent_in(words: Sequence[str]) -> Agent | None:
    return KNOWN.agents.get(Path(words[0]).name)


def model_servers(words: Sequence[str], environment: Mapping[str, str]) -> list[Server]:
    agents, here = KNOWN.agents.values(), Path.cwd()
    own = [each for agent in agents for each in agent.settings]
    folders = [glob.escape(str(each)) for each in (here, *here.parents)]
    projects = [f"{folder}/{each}" for folder in folders for agent in agents for each in agent.project]
    named = [glob.escape(each.rpartition("=")[2]) for each in words[1:] if each.endswith((".json", ".toml", ".yaml"))]
    variables = [f"{name}={value}" for name, value in environment.items()]
    found = []
    for text in (" ".join(words), *variables, *_texts([*own, *projects, *named])):
        for name, address in _ADDRESS.findall(text):
            if matches(name, KNOWN.address_names):
                with contextlib.suppress(ValueError):
                    found.append(Server.at(address))
    return list(dict.fromkeys(found))


def network_settings(files: Iterable[str], given: str = "") -> dict[str, str]:
    """The proxy and the certificates that an agent sets for itself, as variables. This is read strictly."""
    found = {}
    for text in (*_texts(each for each in files if not each.endswith(".toml")), given):
        for name, value in _variables_in(text).items():
            if name.upper() in (*PROXY_VARIABLES, *KNOWN.trust_variables) and value and isinstance(value, str):
                found[name.upper()] = value
    return found


def _variables_in(text: str) -> Mapping[str, object]:
    if not text.lstrip().startswith("{"):
        return dict(_ASSIGNMENT.findall(text))
    try:
        settings = json.loads(text)
        proxy = next((settings[name] for name in KNOWN.proxy_names if name in settings), None)
        return {"HTTPS_PROXY": proxy, **settings.get("env", {})}
    except (ValueError, TypeError):
        return {}


def split_off(words: Sequence[str], flag: str | None) -> tuple[list[str], str]:
    """The words without a flag that takes JSON or its file, and that JSON."""
    rest = [part for word in words for part in (word.split("=", 1) if word.startswith(f"{flag}=") else [word])]
    if flag is None or flag not in rest[:-1]:
        return rest, "{}"
    given = rest[(at := rest.index(flag)) + 1]
    return rest[:at] + rest[at + 2 :], next(_texts([glob.escape(given)]), given)


def _texts(patterns: Iterable[str]) -> Iterator[str]:
    for pattern in patterns:
        for name in sorted(glob.glob(os.path.expandvars(os.path.expanduser(pattern)))):  # noqa: PTH111, PTH207
            with contextlib.suppress(OSError):
                if Path(name).is_file():  # a .env may be a pipe, which reading would empty
                    with Path(name).open(encoding="utf-8-sig", errors="replace") as file:
                        yield _COMMENT.sub("", file.read(_MAX_FILE))
