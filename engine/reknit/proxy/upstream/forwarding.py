"""A host's URL and headers: the credentials among them, and what goes on to each upstream."""

import base64
import hashlib
from collections.abc import AsyncIterator, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING
from urllib.parse import unquote

import httpx

from reknit.basics.jsonio import Json
from reknit.policy.facts import is_secret
from reknit.proxy.config.options import Route, Target, Upstream, is_standard
from reknit.proxy.upstream.address import Address
from reknit.proxy.upstream.cookies import COOKIES, Cookies
from reknit.proxy.upstream.signature import Signature
from reknit.wire.dialect import Dialect
from reknit.wire.dialects import DIALECTS
from reknit.wire.headers import HOP_BY_HOP, end_to_end, without_secrets
from reknit.wire.urls import Urls

if TYPE_CHECKING:
    from reknit.proxy.upstream.socket import UpstreamSocket

_CREDENTIALS = tuple(dict.fromkeys([*(each.credential[0] for each in DIALECTS.values()), "api-key", "x-goog-api-key"]))
_QUERY_CREDENTIALS = ("key", "api_key", "api-key", "access_token")
_SIGNATURES = ("sig", "code")  # query fields that grant access under a harmless name
_KEY_LENGTH = 20  # in a configured query, a value this long is taken for a key whatever its name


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
class Packed:
    """A compressed body."""

    plain: bytes
    data: bytes
    encoding: str


@dataclass(frozen=True)
class Origin:
    """What the driver keeps of a request. The engine never sees it, so no transcript can hold it."""

    headers: Mapping[str, str]
    address: Address
    route: Route
    cookies: Cookies
    packed: Packed | None = field(default=None, repr=False)
    is_guess: bool = False  # the request did not choose the route's first upstream, so its key is not for that one
    signature: Signature | None = None

    @property
    def is_signed(self) -> bool:
        """An upstream's own key takes the place of a signature."""
        return self.signature is not None and not self.route.targets[0].upstream.key

    socket: "UpstreamSocket | None" = None  # if the request came on a WebSocket

    def only_to(self, upstream: Upstream) -> "Origin":
        """With a route of that upstream alone, which is trusted no more than it was."""
        targets = tuple(each for each in self.route.targets if each.upstream == upstream)
        return replace(self, route=replace(self.route, targets=targets), is_guess=not self.trusts(upstream))

    def with_headers(self, edited: Mapping[str, str]) -> "Origin":
        """Those that edits have seen are replaced. They never see the credentials."""
        kept = {name: value for name, value in self.headers.items() if is_secret(name) or name in edited}
        packed = self.packed if "content-encoding" in edited else None
        return replace(self, headers={**kept, **edited, "content-type": self.headers["content-type"]}, packed=packed)

    def credential_for(self, upstream: Upstream) -> str:
        if upstream.key or not self.trusts(upstream):
            return upstream.key or ""
        return without_bearer(next((self.headers[name] for name in _CREDENTIALS if self.headers.get(name)), ""))

    @cached_property
    def account(self) -> str:
        headers = self.headers
        if self.signature:  # which differs with each request
            headers = {**headers, "authorization": self.signature.key_id + headers.get("x-amz-security-token", "")}
        identity = "\n".join([*(headers.get(name, "") for name in _CREDENTIALS), *self._query_secrets()])
        return hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:32]

    def secrets(self) -> list[str]:
        in_headers = [each for name, value in self.headers.items() if is_secret(name) for each in _secrets_in(value)]
        upstreams = [target.upstream for target in self.route.targets]
        keys = [upstream.key for upstream in upstreams if upstream.key]
        in_urls = [
            pair.partition("=")[2]
            for upstream in upstreams
            for pair in _pairs(upstream.query)
            if _is_secret_field(pair) or len(pair.partition("=")[2]) >= _KEY_LENGTH
        ]
        in_headers += [self.signature.key_id, self.signature.value] if self.signature else []
        return [*in_headers, *self._query_secrets(), *keys, *in_urls, *self.cookies.values]

    @property
    def has_credential(self) -> bool:
        return any(is_secret(name) and value for name, value in end_to_end(self.headers).items()) or any(
            self._query_secrets()
        )

    def model_request(self, target: Target, dialect: Dialect, request: Json, body: bytes) -> httpx.Request:
        """An untouched body goes on as it came, but only the upstream that the host meant is known to unpack it."""
        headers = self.headers_for(target.upstream, dialect)
        if self.packed and body is self.packed.plain and self.trusts(target.upstream):
            body = self.packed.data
            headers.append((b"content-encoding", self.packed.encoding.encode()))
        return self.request_to(target.upstream, self._model_url(target, dialect.urls, request), headers, body)

    def request_to(
        self, upstream: Upstream, url: str, headers: list[tuple[bytes, bytes]], body: bytes | AsyncIterator[bytes]
    ) -> httpx.Request:
        extensions = {COOKIES: self.cookies} if self.trusts(upstream) else {}
        return httpx.Request(
            self.address.method, _parsed_url(url), headers=headers, content=body, extensions=extensions
        )

    def headers_for(self, upstream: Upstream, dialect: Dialect) -> list[tuple[bytes, bytes]]:
        headers = end_to_end(self.headers)
        if not self.trusts(upstream):
            headers = without_secrets(headers)
        if upstream.key:
            headers = {name: value for name, value in headers.items() if name not in _CREDENTIALS}
            header, scheme = dialect.credential
            headers[header] = scheme + upstream.key
        if upstream.is_mirror and "origin" in self.headers:
            headers["origin"] = self.headers["origin"]
        headers["accept-encoding"] = "identity"  # a compressor would hold tokens back
        covered = self._covered_for(upstream)
        others = (each for each in headers.items() if each[0] not in dict(covered))
        return [(name.encode("latin-1"), value.encode("latin-1")) for name, value in (*others, *covered)]

    def _covered_for(self, upstream: Upstream) -> list[tuple[str, str]]:
        """The headers that a signature needs as they came. Those about the body are set with it."""
        if not (self.signature and self.is_signed and self.trusts(upstream)):
            return []
        ours = {*HOP_BY_HOP, "content-length", "content-encoding", *(() if upstream.is_mirror else ("host",))}
        return [each for each in self.signature.headers if each[0] not in ours]

    def url_for(self, target: Target) -> str:
        address = self.address.with_model(target.model) if target.model else self.address
        return self._with_query(target.upstream.url_for(address.path), target.upstream, address.query)

    def _model_url(self, target: Target, urls: Urls, request: Json) -> str:
        """A path that the host chose for one provider means nothing to another, which gets the API's usual one."""
        upstream, address = target.upstream, self.address.with_model(target.model) if target.model else self.address
        path, _, query = urls.rewrite(address.url, request).partition("?")
        is_known = self.trusts(upstream) or path.startswith(f"{upstream.base_path}/") or urls.base_of(path) == ""
        if upstream.is_mirror or (is_known and not is_standard(path)):
            return self._with_query(upstream.url_for(path), upstream, query)
        return self._with_query(upstream.base + urls.write(request).partition("?")[0], upstream, query)

    def _with_query(self, url: str, upstream: Upstream, asked: str) -> str:
        configured, pairs = _pairs(upstream.query), _pairs(asked)
        replaced = {*map(_name, configured), *(_QUERY_CREDENTIALS if upstream.key else ())}
        if not self.trusts(upstream):
            pairs = [pair for pair in pairs if not _is_secret_field(pair)]
        query = "&".join([*configured, *(pair for pair in pairs if _name(pair) not in replaced)])
        return f"{url}?{query}" if query else url

    def trusts(self, upstream: Upstream) -> bool:
        """The host's credentials were meant for the route's first upstream, and are shown to no other."""
        return not self.is_guess and upstream.base == self.route.targets[0].upstream.base

    def _query_secrets(self) -> list[str]:
        return [pair.partition("=")[2] for pair in _pairs(self.address.query) if _is_secret_field(pair)]


@lru_cache(maxsize=64)
def _parsed_url(url: str) -> httpx.URL:
    return httpx.URL(url)


def _pairs(query: str) -> list[str]:
    return query.split("&") if query else []


def _name(pair: str) -> str:
    return unquote(pair.partition("=")[0]).lower()


def _is_secret_field(pair: str) -> bool:
    return is_secret(_name(pair)) or _name(pair) in _SIGNATURES
