"""How an exchange with an upstream can fail, and how to say so."""

import errno
import os
import re
import socket
import ssl
from collections.abc import Iterator

import httpx

from reknit.proxy.upstream.tunnel import TunnelRefusedError

NETWORK_ERRORS = (httpx.HTTPError, httpx.InvalidURL, OSError)
_LOGIN_OR_QUERY = re.compile(r"(?<=://)[^/\s]*@|\?\S+")
_TUNNEL_REFUSALS = {"401": "proxy_login", "407": "proxy_login", "403": "proxy_ban", "405": "proxy_ban"}
# OpenSSL's reasons for two sides that have nothing in common. Any other may be a handshake that was disturbed.
_TLS_MISMATCH = re.compile(
    r"WRONG_VERSION_NUMBER|RECORD_LAYER_FAILURE|PROTOCOL_VERSION|UNSUPPORTED_PROTOCOL|APPLICATION_PROTOCOL|"
    r"ALERT_HANDSHAKE_FAILURE|UNRECOGNIZED_NAME|LEGACY_RENEGOTIATION|KEY_TOO_SMALL"
)


class NoHttp2Error(OSError):
    """The upstream, or the proxy on the way, cannot carry HTTP/2."""


class RefusedError(httpx.HTTPError):
    """The upstream's answer to a step that comes before the request, such as a handshake or the exchange of a key."""

    def __init__(self, response: httpx.Response) -> None:
        super().__init__(f"HTTP {response.status_code}")
        self.response = response
        self.is_lasting = response.status_code < 500 and response.status_code not in (401, 408, 429)


class StaleConnectionError(httpx.NetworkError):
    """The request met a connection that had died in the pool."""


class OversizeError(httpx.DecodingError):
    """The upstream's message is more than Reknit may hold."""


def how_it_failed(error: Exception) -> str:
    """The `end` of an attempt that got no response."""
    if isinstance(error, httpx.ConnectError | httpx.ProxyError | httpx.ConnectTimeout):
        return "unreachable"
    if isinstance(error, OversizeError):
        return "oversize"
    return "malformed" if isinstance(error, httpx.DecodingError) else "reset"


def why_unreachable(error: Exception) -> str:
    """The `connection.failure` of an attempt that got no connection."""
    for cause in _causes(error):
        match cause:
            case httpx.ProxyError():  # its text begins with the status
                return _TUNNEL_REFUSALS.get(str(cause)[:3], "other")
            case TunnelRefusedError():
                return _TUNNEL_REFUSALS.get(cause.status[:3], "other")
            case ssl.SSLCertVerificationError():
                return "certificate"
            case NoHttp2Error():
                return "tls"
            case ssl.SSLError() if _TLS_MISMATCH.search(str(cause)):
                return "tls"
            case socket.gaierror():
                return "unresolved"
            case ConnectionRefusedError():
                return "refused"
            case TimeoutError() | httpx.TimeoutException():
                return "timeout"
    return "other"


def has_broken(error: Exception) -> bool:
    """Whether a connection was made, and then ended by the other side or by the network."""
    if not isinstance(error, httpx.HTTPError) or isinstance(error, httpx.TimeoutException):
        return False
    return how_it_failed(error) == "reset"


def same_cut(error: Exception) -> ConnectionError:
    """For the server, which ends the host's connection as the upstream's was ended."""
    return ConnectionResetError() if _is_reset(error) else ConnectionAbortedError()


def _is_reset(error: Exception) -> bool:
    return any(
        isinstance(cause, OSError) and cause.errno in (errno.ECONNRESET, errno.EPIPE) for cause in _causes(error)
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = []
    while error is not None and error not in seen:
        yield error
        seen.append(error)
        error = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__ or error.__context__


def explain(error: BaseException) -> str:
    """Without a URL's login and query, which may hold a proxy's password or an upstream's key."""
    for cause in _causes(error):
        if type(cause) is ssl.SSLCertVerificationError:
            why = getattr(cause, "verify_message", cause)
            return f"the certificate is not trusted ({why}); --ca-file adds an issuer to trust"
    if isinstance(error, httpx.ProxyError):
        return f"the proxy refused the tunnel: {error}"
    if isinstance(error, ConnectionError) and error.errno:
        return os.strerror(error.errno)
    if isinstance(error, httpx.NetworkError) and not str(error):
        return "the connection broke"
    text = (isinstance(error, OSError) and error.strerror) or str(error) or type(error).__name__
    return _LOGIN_OR_QUERY.sub("", text)
