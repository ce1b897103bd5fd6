"""The proxy that the environment puts between Reknit and an upstream."""

import urllib.request
from urllib.parse import urlsplit

from reknit.proxy.config.options import ConfigError, Upstream


def proxy_for(base: str) -> str | None:
    url, proxies = urlsplit(base), urllib.request.getproxies()
    address = proxies.get(url.scheme) or proxies.get("all")
    is_local = url.scheme == "http" and url.hostname in ("localhost", "127.0.0.1", "::1")
    if not address or is_local or urllib.request.proxy_bypass(url.netloc):
        return None
    return address if "://" in address else f"http://{address}"


def check_proxy(upstream: Upstream) -> None:
    scheme = (proxy_for(upstream.base) or "http://").partition("://")[0].lower()
    if scheme not in ("http", "https"):
        raise ConfigError(
            f"the environment sends {upstream.name} through a {scheme}:// proxy, but Reknit can use only HTTP ones. "
            f"Name one in {urlsplit(upstream.base).scheme.upper()}_PROXY, "
            f"or add {urlsplit(upstream.base).hostname} to NO_PROXY to connect directly"
        )
