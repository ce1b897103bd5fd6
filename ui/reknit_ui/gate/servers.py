"""The servers that a command names, and which of them serve models."""

import ipaddress
from dataclasses import dataclass

from reknit.proxy.config.options import split_address
from reknit_ui.gate.known import matches

_USUAL_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class Server:
    scheme: str
    host: str
    port: int

    @staticmethod
    def at(address: str) -> "Server":
        """Raises ValueError."""
        url = split_address(address)
        return Server(url.scheme, url.hostname or "", url.port or _USUAL_PORTS[url.scheme])

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def name(self) -> str:
        """As in a Host header."""
        return self.authority.removesuffix(f":{_USUAL_PORTS[self.scheme]}")

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.name}"

    @property
    def is_loopback(self) -> bool:
        try:
            address = ipaddress.ip_address(self.host)
        except ValueError:
            return self.host == "localhost"
        return address.is_loopback or address.is_unspecified

    def covers(self, other: "Server") -> bool:
        """Its host may be a pattern, and its port 0 for any."""
        return self.port in (0, other.port) and matches(other.host.rstrip("."), [self.host.rstrip(".")])
