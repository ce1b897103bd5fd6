"""Redirects within an upstream. A host that followed one would leave Reknit, and drop its key at the new origin."""

import httpx

from reknit.proxy.config.options import Upstream

MAX_REDIRECTS = 10
_TURN_POST_TO_GET = (301, 302)
_SEE_OTHER = 303


def way_back(upstream: Upstream, response: httpx.Response) -> str | None:
    """For a redirect that only the host can follow: the path at Reknit that leads to the same place, if one does."""
    if (place := _place_within(response.request.url, response)) is None:
        return None
    path, mark, query = place.raw_path.decode().partition("?")
    leads_there = upstream.url_for(path) == upstream.server + path and not upstream.query and not path.startswith("//")
    return path + mark + query if leads_there else None


def _place_within(url: httpx.URL, response: httpx.Response) -> httpx.URL | None:
    """Where the response to a request for `url` redirects to, if that has the same scheme, host and port."""
    if not response.has_redirect_location:
        return None
    try:
        place = url.join(response.headers["location"])
    except (httpx.InvalidURL, ValueError):
        return None
    return place if (place.scheme, place.netloc, place.userinfo) == (url.scheme, url.netloc, b"") else None


def redirected(request: httpx.Request, response: httpx.Response) -> httpx.Request | None:
    """The request that a browser would make next, if it stays within the upstream and can be made."""
    if (place := _place_within(request.url, response)) is None:
        return None
    status, method, extensions = response.status_code, request.method, request.extensions
    if (status == _SEE_OTHER and method != "HEAD") or (status in _TURN_POST_TO_GET and method == "POST"):
        headers = [each for each in request.headers.raw if not each[0].lower().startswith((b"content-", b"transfer-"))]
        return httpx.Request("GET", place, headers=headers, extensions=extensions)
    if isinstance(request.stream, httpx.ByteStream):
        return httpx.Request(method, place, headers=request.headers, content=request.content, extensions=extensions)
    return None  # its body was passed on as it arrived
