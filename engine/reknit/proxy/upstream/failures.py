"""How an exchange with an upstream can fail, and how to say so."""

import os
import re

import httpx

NETWORK_ERRORS = (httpx.HTTPError, httpx.InvalidURL, OSError)
_LOGIN_OR_QUERY = re.compile(r"(?<=://)[^/\s]*@|\?\S+")


class StaleConnectionError(httpx.NetworkError):
    """The request met a connection that had died in the pool."""


def how_it_failed(error: Exception) -> str:
    """The `end` of an attempt that got no response."""
    if isinstance(error, httpx.ConnectError | httpx.ProxyError | httpx.TimeoutException):
        return "unreachable"
    return "malformed" if isinstance(error, httpx.DecodingError) else "reset"


def explain(error: BaseException) -> str:
    """Without a URL's login and query, which may hold a proxy's password or an upstream's key."""
    if isinstance(error, ConnectionError) and error.errno:
        return os.strerror(error.errno)
    if isinstance(error, httpx.NetworkError) and not str(error):
        return "the connection broke"
    text = (isinstance(error, OSError) and error.strerror) or str(error) or type(error).__name__
    return _LOGIN_OR_QUERY.sub("", text)
