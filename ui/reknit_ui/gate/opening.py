"""Whether to open a TLS connection to a model host. One that might not work when opened is left shut."""

import asyncio
import contextlib
import ssl

from reknit.proxy.upstream.trust import tls_context
from reknit.proxy.upstream.tunnel import TunnelRefusedError
from reknit_ui.gate.callers import Caller
from reknit_ui.gate.hello import Hello
from reknit_ui.gate.servers import Server
from reknit_ui.gate.state import Run
from reknit_ui.gate.streams import BROKEN, tunnel_to

_TRIAL_SECONDS = 3  # the command's own handshake is waiting
_CERTIFICATE_REQUEST = (22, 13)  # the kinds of its record and its message


class Opening:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._tried: set[Server] = set()
        self._trusting: set[int] = set()
        self._refusing: set[tuple[str, ...]] = set()

    async def obstacle(self, server: Server, caller: Caller, hello: Hello) -> str | None:
        if not hello.speaks_http1:
            return "the program does not offer HTTP/1.1"
        has_refused = caller.program in self._refusing and caller.pid not in self._trusting
        if has_refused or caller.has_own_trust(hello, self._run.bundles):
            return _own_trust(caller)
        return None if server in self._tried else await self._try(server)

    def accepted(self, caller: Caller) -> None:
        self._trusting.add(caller.pid)

    def refused(self, server: Server, caller: Caller) -> None:
        """Its next try is tunnelled. A process that has accepted a certificate before has only changed its mind."""
        if caller.pid not in self._trusting:
            self._refusing.add(caller.program)
            self._run.unprotected(server, "", _own_trust(caller))

    async def _try(self, server: Server) -> str | None:
        """A handshake of our own. If the server is merely down, the policy is there to ride that out."""
        tls, heard = await asyncio.to_thread(tls_context, self._run.config.ca_file), set()
        # `ssl` has no other way to tell that a client certificate was asked for.
        tls._msg_callback = lambda _link, _way, _version, *message: heard.add(message[:2])  # type: ignore[attr-defined]
        failure = await self._shake_hands(server, tls)
        if _CERTIFICATE_REQUEST in heard:
            return "it asks for a client certificate"
        match failure:
            case None:
                self._tried.add(server)
            case ssl.SSLCertVerificationError():
                return f"Reknit does not trust its certificate ({failure.verify_message}); --ca-file adds an issuer"
            case ssl.SSLError() if not isinstance(failure, ssl.SSLEOFError):
                return f"it refused Reknit's handshake ({failure.reason})"
            case TunnelRefusedError() if failure.status.startswith("4"):
                return str(failure)
        return None

    async def _shake_hands(self, server: Server, tls: ssl.SSLContext) -> Exception | None:
        try:
            async with asyncio.timeout(_TRIAL_SECONDS):
                link = await tunnel_to(server, self._run.config.ca_file)
                with contextlib.closing(link.writer):
                    await link.writer.start_tls(tls, server_hostname=server.host)
        except BROKEN as error:
            return error
        return None


def _own_trust(caller: Caller) -> str:
    return f"{caller.words[0] if caller.words else 'a program'} has a trust store of its own"
