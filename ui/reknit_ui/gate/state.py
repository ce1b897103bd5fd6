"""What the connections of one gate share."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from reknit.basics.plaintext import one_line
from reknit.proxy.config.options import Config
from reknit_ui.gate.servers import Server

if TYPE_CHECKING:
    from reknit_ui.gate.authority import Authority

ROUTES = "routes"  # in a base URL, in place of a server's scheme and name
_MAX_TOLD = 1000
_log = logging.getLogger("reknit")


@dataclass
class Run:
    config: Config
    secret: str
    engine: Path  # its socket, in a folder of the run's own
    authority: "Authority"
    model_servers: Sequence[Server]
    bundles: Mapping[str, str]  # the variables that make a program trust the authority
    began: float  # as the system dates a process
    is_over: bool = False
    provider: Server | None = None  # where the first model call was sent
    _told: set[str] = field(default_factory=set)

    @property
    def login(self) -> str:
        return f"reknit:{self.secret}"

    @property
    def has_routes(self) -> bool:
        return bool(self.config.routes or self.config.routes_file)

    def watches(self, server: Server) -> bool:
        return not self.is_over and any(each.covers(server) for each in self.model_servers)

    def unprotected(self, server: Server, path: str, why: str) -> None:
        fields = {"event": "unprotected", "host": server.name, "path": path, "why": why}
        self.tell(f"{server.name}{path} passes with no recovery: {why}", fields)

    def unreachable(self, server: Server, error: Exception) -> None:
        self.tell(f"cannot reach {server.authority}: {getattr(error, 'strerror', None) or error}")

    def tell(self, message: str, fields: Mapping[str, str] | None = None) -> None:
        """Once."""
        if not self.is_over and message not in self._told and len(self._told) < _MAX_TOLD:
            self._told.add(message)
            _log.warning("%s", one_line(message), extra={"fields": fields or {}})
