"""Which headers cross the proxy, and which must never be written down."""

import re
from collections.abc import Mapping, Sequence
from itertools import islice
from urllib.parse import quote

from reknit.core.interface.plan import Mended
from reknit.policy.facts import is_secret

MENDED = "x-reknit-mended"
_MOST_MENDED = 8  # clients limit the size of a header
HOP_BY_HOP = frozenset(
    {
        "connection",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    }
)
# We frame and encode the body ourselves, and a provider's CORS grant is not ours to give.
_NOT_PASSED = HOP_BY_HOP | {
    "content-length",
    "content-encoding",
    "content-type",
    "date",
    "server",
    "alt-svc",
    "set-cookie",
}
_REWRITTEN = HOP_BY_HOP | {
    "host",
    "content-length",
    "content-encoding",
    "accept-encoding",
    "expect",
    "origin",
    "cookie",
}
_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


def without_secrets(headers: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if not is_secret(name)}


def end_to_end(request_headers: Mapping[str, str]) -> dict[str, str]:
    """Those of a host that go on as they came. The rest are for the proxy, or are written anew for each attempt."""
    named = {name.strip() for name in request_headers.get("connection", "").lower().split(",")}
    return {
        name: value
        for name, value in request_headers.items()
        if name not in _REWRITTEN and name not in named and not name.startswith("x-reknit-")
    }


def is_writable(name: str, value: str) -> bool:
    """Clients read headers that no server may write."""
    return _NAME.fullmatch(name) is not None and _CONTROL.search(value) is None


def mended_value(mended: Sequence[Mended]) -> str:
    """A structured list, as in RFC 9651."""
    members = (f'"{quote(each.rule)}";at="{" ".join(each.places)}";loses={each.loses}' for each in mended)
    return ", ".join(islice(members, _MOST_MENDED))


def passable(response_headers: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in response_headers.items()
        if name not in _NOT_PASSED and not name.startswith(("access-control-", ":")) and is_writable(name, value)
    }
