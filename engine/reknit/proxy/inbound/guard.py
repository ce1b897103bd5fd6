"""Keeps web pages, and callers without the access token, away from the server."""

import secrets
from collections.abc import Mapping
from urllib.parse import urlsplit

from reknit.proxy.config.options import LOOPBACK_NAMES, Config
from reknit.proxy.upstream.forwarding import without_bearer


def browser_objection(headers: Mapping[str, str], *, any_host: bool = False, allow_links: bool = False) -> str | None:
    """Why the request looks like the work of a foreign page, if it does."""
    host = headers.get("host", "")
    try:
        name = urlsplit(f"//{host}").hostname if "@" not in host else None
    except ValueError:
        name = None
    # A page can point its own name at 127.0.0.1, but it cannot change the Host that the browser sends.
    if not any_host and name not in LOOPBACK_NAMES:
        return "Reknit answers only to localhost, 127.0.0.1 and [::1]; the Host header names something else"
    foreign_origin = headers.get("origin", f"http://{host}") not in (f"http://{host}", f"https://{host}")
    is_link = allow_links and headers.get("sec-fetch-mode") == "navigate"
    if foreign_origin or (headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_link):
        return "Reknit does not serve requests from web pages; the Origin is not its own"
    return None


def has_access(headers: Mapping[str, str], config: Config) -> bool:
    if config.access_token is None:
        return True
    offered = [headers.get("x-reknit-token", "")]
    # The token may stand in for an API key only where no upstream would then be sent it.
    if all(upstream.key for upstream in config.upstreams):
        offered += [without_bearer(headers.get("authorization", "")), headers.get("x-api-key", "")]
    return any(secrets.compare_digest(each.encode(errors="replace"), config.access_token.encode()) for each in offered)
