"""A host's headers: the credential among them, and those that go on upstream."""

import base64
import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from reknit.proxy.config import Route, Upstream
from reknit.wire.headers import HOP_BY_HOP, is_secret

_CREDENTIALS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
_QUERY_CREDENTIALS = ("key", "api_key", "api-key", "access_token")
_REWRITTEN = HOP_BY_HOP | {
    "host",
    "content-length",
    "content-encoding",
    "accept-encoding",
    "expect",
    "origin",
    "cookie",
}


def joined(headers: Iterable[tuple[str, str]]) -> dict[str, str]:
    """A header that comes twice is one list, except for those that can hold only one value."""
    found: dict[str, str] = {}
    for name, value in headers:
        if name not in found:
            found[name] = value
        elif name not in _CREDENTIALS and name != "content-type":
            found[name] += f", {value}"
    return found


def without_bearer(credential: str) -> str:
    return credential[7:].strip() if credential.lower().startswith("bearer ") else credential


def _secrets_in(header: str) -> list[str]:
    scheme, _, credential = header.rpartition(" ")
    if scheme.strip().lower() != "basic":
        return [credential]
    try:
        login = base64.b64decode(credential + "==").decode(errors="replace")
    except ValueError:
        return [credential]
    user, _, password = login.partition(":")
    return [credential, login, password or user]  # some providers take the key as the user


@dataclass(frozen=True)
class Origin:
    """What the driver keeps of a request. The engine never sees it, so no transcript can hold it."""

    headers: Mapping[str, str]
    query: str
    route: Route

    def credential_for(self, upstream: Upstream) -> str:
        if upstream.key or not self._trusts(upstream):
            return upstream.key or ""
        return without_bearer(next((self.headers[name] for name in _CREDENTIALS if self.headers.get(name)), ""))

    @property
    def account(self) -> str:
        identity = "\n".join([*(self.headers.get(name, "") for name in _CREDENTIALS), *self._query_secrets()])
        return hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:32]

    def secrets(self) -> list[str]:
        in_headers = [each for name, value in self.headers.items() if is_secret(name) for each in _secrets_in(value)]
        configured = [target.upstream.key for target in self.route.targets if target.upstream.key]
        return [*in_headers, *self._query_secrets(), *configured]

    def headers_for(self, upstream: Upstream, *, anthropic: bool) -> list[tuple[bytes, bytes]]:
        named = {name.strip() for name in self.headers.get("connection", "").lower().split(",")}
        headers = {
            name: value
            for name, value in self.headers.items()
            if name not in _REWRITTEN and name not in named and not name.startswith("x-reknit-")
        }
        if upstream.key or not self._trusts(upstream):
            headers = {name: value for name, value in headers.items() if name not in _CREDENTIALS}
        if upstream.key:
            headers |= {"x-api-key": upstream.key} if anthropic else {"authorization": f"Bearer {upstream.key}"}
        headers["accept-encoding"] = "identity"  # a compressor would hold tokens back
        return [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers.items()]

    def query_for(self, upstream: Upstream) -> str:
        """With its question mark, if there is any."""
        pairs = self.query.split("&")
        if upstream.key or not self._trusts(upstream):
            pairs = [pair for pair in pairs if pair.partition("=")[0].lower() not in _QUERY_CREDENTIALS]
        return f"?{query}" if (query := "&".join(pairs)) else ""

    def _trusts(self, upstream: Upstream) -> bool:
        """The host's key was meant for the route's first upstream, and is shown to no other."""
        return upstream.base == self.route.targets[0].upstream.base

    def _query_secrets(self) -> list[str]:
        pairs = (pair.partition("=") for pair in self.query.split("&"))
        return [value for name, _, value in pairs if is_secret(name.lower())]
