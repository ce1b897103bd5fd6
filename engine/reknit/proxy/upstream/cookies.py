"""The cookies of one request, on their way between a host and its upstream. The engine never sees them."""

import re
from collections.abc import Awaitable

import httpx
from starlette.datastructures import Headers
from starlette.types import Message, Send

from reknit.core.digests import digest

COOKIES = "cookies"  # a request's extension, if its upstream may have them
_OURS = re.compile(r"reknit-[0-9a-f]{8}[.=]")  # the web view's, and those marked for one upstream
_MAX_KEPT = 200


class Cookies:
    """A host keeps cookies under Reknit's address. Where several upstreams share that, names are marked with theirs."""

    def __init__(self, headers: Headers, path: str, *, is_shared: bool, is_in_place: bool = False) -> None:
        """`is_in_place` if the host uses the upstream's own address."""
        # A browser adds the cookies of every program that it has met on this machine.
        lines = [] if "sec-fetch-site" in headers and not is_in_place else headers.getlist("cookie")
        self._given = [pair.strip() for line in lines for pair in line.split(";") if pair.strip()]
        self._path = path
        self._is_shared, self._is_in_place = is_shared, is_in_place
        self._set_since: dict[str, str] = {}  # by redirects and earlier attempts
        self._for_host: list[str] = []

    @property
    def values(self) -> list[str]:
        return [pair.partition("=")[2].strip('"') for pair in self._given]

    def add_to(self, request: httpx.Request) -> None:
        if not (self._given or self._set_since or "cookie" in request.headers):
            return
        unmarked = (pair.removeprefix(_mark(request.url)) for pair in self._given)
        pairs = [pair for pair in unmarked if not _OURS.match(pair) and pair.partition("=")[0] not in self._set_since]
        pairs += [f"{name}={value}" for name, value in self._set_since.items() if value]
        others = [each for each in request.headers.raw if each[0] != b"cookie"]
        request.headers = httpx.Headers(others + ([(b"cookie", "; ".join(pairs).encode("latin-1"))] if pairs else []))

    def take(self, lines: list[str], url: httpx.URL) -> None:
        """The `Set-Cookie` headers of a response from `url`."""
        for line in lines[:_MAX_KEPT]:
            pair, *attributes = line.split(";")
            name, _, value = pair.partition("=")
            self._set_since[name.strip()] = value.strip()
            mark = _mark(url) if self._is_shared else ""
            kept = attributes if self._is_in_place else self._at_our_address(attributes, url)
            self._for_host.append(";".join([mark + pair, *kept]))
        del self._for_host[:-_MAX_KEPT]

    def passing_on(self, send: Send) -> Send:
        def with_cookies(message: Message) -> Awaitable[None]:
            if self._for_host and message["type"] in ("http.response.start", "websocket.accept"):
                lines = [(b"set-cookie", line.encode("latin-1")) for line in self._for_host]
                message = {**message, "headers": [*message["headers"], *lines]}
            return send(message)

        return with_cookies

    def _at_our_address(self, attributes: list[str], url: httpx.URL) -> list[str]:
        """Without what would stop the host from sending the cookie to Reknit."""
        has_moved = url.path != self._path
        dropped = ("domain", "secure", "path") if has_moved else ("domain", "secure")
        kept = [each for each in attributes if each.partition("=")[0].strip().lower() not in dropped]
        return [*kept, " Path=/"] if has_moved else kept


def _mark(url: httpx.URL) -> str:
    return f"reknit-{digest(url.netloc.decode())[:8]}."
