"""What a proxy is set up with."""

import fnmatch
import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import SplitResult, urlsplit

from reknit.basics.errors import UsageError

if TYPE_CHECKING:
    from reknit.transcript.recorder import Mode

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_KNOWN = {
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com/v1",
    "gemini": "https://generativelanguage.googleapis.com/v1beta",
    "chatgpt": "https://chatgpt.com/backend-api/codex",
    "cursor": "cursor+https://api2.cursor.sh",
}
_HOST_AND_PORT = re.compile(r"(\[[^]]+\]|[\w-]{1,63}(\.[\w-]{1,63})*\.?)(:(?P<port>.*))?")


class ConfigError(UsageError):
    """The proxy cannot start as asked. The text says why."""


@lru_cache(maxsize=64)
def is_standard(path: str) -> bool:
    """Whether it is one of the model routes, with or without `/v1`."""
    from reknit.wire.dialects import DIALECTS  # `run` reads its flags before the engine has loaded

    return any(dialect.urls.base_of(path) in ("", "/v1") for dialect in DIALECTS.values())


def secret_in(environment: Mapping[str, str], variable: str) -> str | None:
    """None unless the variable holds something that can go in a header."""
    value = environment.get(variable, "").strip()
    return value if value and value.isascii() and value.isprintable() else None


def split_address(address: str, schemes: tuple[str, ...] = ("http", "https")) -> SplitResult:
    """Raises ValueError, which says what is wrong and quotes nothing, since an address may hold a key."""
    if not address.isprintable() or " " in address:
        raise ValueError("it holds a space or a control character")
    try:
        url = urlsplit(address)
    except ValueError:
        raise ValueError("its host is malformed") from None
    if url.scheme not in schemes:
        raise ValueError(f"it does not begin with {' or '.join(f'{each}://' for each in schemes)}")
    if not url.hostname:
        raise ValueError("it names no host")
    if not (found := _HOST_AND_PORT.fullmatch(url.netloc.rpartition("@")[2])):
        raise ValueError("its host is malformed")
    if (port := found["port"]) is not None and not (re.fullmatch("[0-9]{1,5}", port) and 0 < int(port) < 1 << 16):
        raise ValueError("its `:` is not followed by a port from 1 to 65535")
    if re.fullmatch(r"\d+(\.\d+){3,}", url.hostname):
        try:
            ipaddress.IPv4Address(url.hostname)
        except ValueError:
            raise ValueError("its IP address is malformed") from None
    return url


@dataclass(frozen=True)
class Upstream:
    name: str
    kind: str  # `sse` or `cursor`
    base: str  # for `sse`, what `/chat/completions` is appended to
    key: str | None = field(default=None, repr=False)
    http2: bool = False
    query: str = field(default="", repr=False)  # of an exact URL; it may hold a key
    is_mirror: bool = False  # the host uses its own address and paths

    @staticmethod
    def parse(
        given: str, *, name: str = "", key: str | None = None, http2: bool = False, exact: bool = False
    ) -> "Upstream":
        address = _KNOWN.get(given, given)
        kind = "cursor" if address.startswith("cursor+") else "sse"
        try:
            url = split_address(address.removeprefix("cursor+"))
        except ValueError as flaw:
            shown = re.sub(r"(?s)(?<=//).*@|[?#].*", "", given)  # without a login or a key
            usable = f"{', '.join(_KNOWN)}, a base URL, or cursor+URL"
            raise ConfigError(f"`{shown}` is no upstream: {flaw}. Use {usable}") from None
        if "@" in url.netloc or url.fragment:
            raise ConfigError("an upstream's URL takes no login or fragment; give a key with --key-env")
        if url.query and not (exact and kind == "sse"):
            raise ConfigError("only an SSE upstream's URL takes a query, and only with --exact-url (`exact_url: true`)")
        base = f"{url.scheme}://{url.netloc}{url.path}".rstrip("/")
        if kind == "sse" and not (exact or given in _KNOWN or re.search(r"/v\d+\w*(/|$)", url.path)):
            base += "/v1"
        return Upstream(name or (given if given in _KNOWN else url.netloc), kind, base, key, http2, url.query)

    @staticmethod
    def mirror(server: str) -> "Upstream":
        """For a host that called `server` itself."""
        name = next((name for name, base in _KNOWN.items() if base.startswith(f"{server}/")), urlsplit(server).netloc)
        return Upstream(name, "sse", server, is_mirror=True)

    @property
    def base_path(self) -> str:
        return urlsplit(self.base).path

    @property
    def server(self) -> str:
        return self.base.removesuffix(self.base_path)

    def url_for(self, path: str) -> str:
        """Where a host's path leads. What the base URL already has of it is not doubled."""
        own, server = self.base_path, self.server
        if self.is_mirror:
            return server + path
        if own and path.startswith(f"{own}/"):
            return server + path
        if path.startswith("/v1/") or is_standard(path):
            return self.base + path.removeprefix("/v1")
        before, shared, _ = f"{own}/".partition(f"/{path.split('/')[1]}/")
        return server + (before if shared else re.sub(r"/v1(beta)?$", "", own)) + path


@dataclass(frozen=True)
class Target:
    upstream: Upstream
    model: str | None = None


@dataclass(frozen=True)
class Route:
    targets: tuple[Target, ...]  # the first, then those that `failover` moves to
    models: tuple[str, ...] = ("*",)  # with none, it is for requests that name no model
    profile: str | None = None
    apis: tuple[str, ...] = ()  # if any, it is only for requests in those dialects

    def takes(self, model: str) -> bool:
        return any(fnmatch.fnmatchcase(model, pattern) for pattern in self.models)


@dataclass(frozen=True, kw_only=True)
class Config:
    routes: tuple[Route, ...] = ()
    routes_file: Path | None = None  # in place of `routes`; it is reloaded
    data_dir: Path
    profile: str = "default"
    more_profiles: tuple[str, ...] = ()
    shadow: str | None = None
    observe: bool = False
    settings: tuple[str, ...] = ()
    record: "Mode" = "all"
    keep_size: int = 1 << 30
    keep_for: int = 14 * 86_400_000
    max_request: int = 64 << 20
    max_held_runs: int = 24
    drain: int = 30_000
    notify: str | None = None  # a command
    notify_after: int = 60_000
    ca_file: Path | None = None
    store: str | None = field(default=None, repr=False)  # a Redis URL; without one, SQLite in the data folder
    access_token: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.observe and any(upstream.kind == "cursor" for upstream in self.upstreams):
            raise ConfigError(
                "--observe needs an SSE upstream: no host speaks Cursor's protocol, so it cannot be relayed untouched. "
                "To try a policy without effect there, use --shadow"
            )
        if self.observe and len(self.routes) > 1:
            raise ConfigError("--observe relays to one upstream, so it takes one route")

    @property
    def upstreams(self) -> list[Upstream]:
        return [target.upstream for route in self.routes for target in route.targets]

    @cached_property
    def transcripts(self) -> Path:
        return self.data_dir / "transcripts"
