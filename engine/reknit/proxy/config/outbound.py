"""The proxy that the environment puts between Reknit and an upstream."""

import ipaddress
import urllib.request
from urllib.parse import urlsplit

from reknit.proxy.config.options import ConfigError, Upstream, split_address


def proxy_for(base: str) -> str | None:
    url, proxies = urlsplit(base), urllib.request.getproxies()
    address = (proxies.get(url.scheme) or proxies.get("all", "")).strip()
    is_local = url.scheme == "http" and url.hostname in ("localhost", "127.0.0.1", "::1")
    if not address or is_local or urllib.request.proxy_bypass(url.netloc):
        return None
    host, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
    if any(spares(entry, host, port) for entry in proxies.get("no", "").lower().replace(",", " ").split()):
        return None
    return address if "://" in address else f"http://{address}"


def spares(entry: str, host: str, port: int) -> bool:
    """Whether an entry of NO_PROXY covers the host, in the spellings of curl, Go, Node and Rust as well as Python's."""
    entry = entry.removesuffix(f":{port}") if entry.count(":") == 1 or "]:" in entry else entry
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        return entry == "*" or f".{host.rstrip('.')}".endswith(f".{entry.lstrip('*').strip('.')}")


def check_proxy(upstream: Upstream) -> None:
    if (proxy := proxy_for(upstream.base)) is None:
        return
    scheme = proxy.partition("://")[0].lower()
    if scheme not in ("http", "https"):
        raise ConfigError(
            f"the environment sends {upstream.name} through a {scheme}:// proxy, but Reknit can use only HTTP ones. "
            f"Name one in {urlsplit(upstream.base).scheme.upper()}_PROXY, "
            f"or add {urlsplit(upstream.base).hostname} to NO_PROXY to connect directly"
        )
    try:
        split_address(proxy)
    except ValueError as flaw:
        variable = f"{urlsplit(upstream.base).scheme.upper()}_PROXY or ALL_PROXY"
        raise ConfigError(f"the proxy that {variable} gives for {upstream.name} cannot be used: {flaw}") from None
