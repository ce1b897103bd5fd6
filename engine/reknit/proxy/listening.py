"""The sockets that a server listens on."""

import contextlib
import socket

from reknit.proxy.config.options import ConfigError

_OPEN_FILES = 65_536
# Between `run`'s gate and its engine, on a socket that only they can reach:
SENT_TO = b"x-reknit-sent-to"  # the server that a request was on its way to
DECLINED = b"x-reknit-declined"  # the response only says that the engine leaves this request alone
# Between the server and the application, in the `state` of a WebSocket's scope:
IS_ANSWERING = "is_answering"  # so a server that is stopping leaves the socket open,
IS_STOPPING = "is_stopping"  # and the application closes it after that answer
ON_PING = "on_ping"  # the server calls it for each of the host's pings
# And in that of an HTTP request's:
WRITE_NOW = "write_now"  # adds to the response's body, if that needs no waiting


def listen(host: str, port: int) -> socket.socket:
    """Binding first lets the caller report a taken port plainly, and learn the number of port 0."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=4096)
    except (OSError, OverflowError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise ConfigError(f"cannot listen on {host}:{port}: {cause}; choose another with --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def allow_many_files() -> None:
    """A stream takes two sockets and a recording, and the usual soft limit is 1,024 or less."""
    with contextlib.suppress(ImportError, ValueError, OSError):  # Windows has no such limit
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
