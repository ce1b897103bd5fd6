"""An input to the engine, decoded and raw."""

from dataclasses import dataclass

from google.protobuf import text_format

from reknit.basics import jsonio
from reknit.core.interface.events import Tick
from reknit.wire import sse
from reknit.wire.cursor.run import unpack
from reknit.wire.dialects import DIALECTS, dialect_named
from reknit.wire.inputs import Closed, Frame, Head, HostRequest, Input, Pulse, Wrote
from reknit_ui.view.lines import driver_line

_HISTORY_SHOWN = 4
_BYTES_SHOWN = 1024


@dataclass(frozen=True)
class Shown:
    title: str
    decoded: str = ""
    raw: str = ""


def show_input(given: Input | None) -> Shown:
    match given:
        case Frame(_, "connect", data):
            return Shown("Upstream frame", _connect(data), _hex(data))
        case Frame(_, kind, data):
            name, payload = sse.fields(data) if kind == "sse" else ("", data)
            return Shown(f"Upstream {name or 'frame'}", _pretty(payload or b""), data.decode(errors="backslashreplace"))
        case Head(_, status, headers):
            return Shown(f"Upstream HTTP {status}", "\n".join(f"{name}: {value}" for name, value in headers.items()))
        case Closed(_, how, detail):
            return Shown("Upstream closed", f"{how}\n{detail}".strip())
        case HostRequest():
            return Shown(f"Host request ({dialect_named(given.dialect, given.envelope).label})", _request(given))
        case Pulse():
            return Shown("Upstream", "a sign of life, but no whole frame")
        case Wrote():
            return Shown("Upstream", "a write left through the socket")
        case None | Tick():
            return Shown("Upstream", "nothing; a deadline passed")
    line = driver_line(given)
    return Shown(line.kind.capitalize(), line.text)


def _pretty(data: bytes) -> str:
    try:
        return jsonio.indented(jsonio.loads(data))
    except ValueError:
        return data.decode(errors="backslashreplace")


def _connect(data: bytes) -> str:
    try:
        payload, message = unpack(data)
    except ValueError as error:
        return f"cannot be decoded: {error}"
    if message is None:
        return f"end of stream\n{_pretty(payload)}"
    return text_format.MessageToString(message, as_utf8=True, print_unknown_fields=True)


def _hex(data: bytes) -> str:
    lines = [data[at : at + 16].hex(" ") for at in range(0, min(len(data), _BYTES_SHOWN), 16)]
    return "\n".join(lines + ([f"… {len(data):,} bytes in all"] if len(data) > _BYTES_SHOWN else []))


def _request(request: HostRequest) -> str:
    """What is new in a request is at the end of its history."""
    body, key = dict(request.body), DIALECTS[request.dialect].history_field
    if isinstance(history := body.get(key), list) and (earlier := len(history) - _HISTORY_SHOWN) > 0:
        body[key] = [f"… {earlier} earlier: see the Request tab", *history[earlier:]]
    if isinstance(body.get("tools"), list):
        body["tools"] = f"… {len(body['tools'])} tools"
    return jsonio.indented(body)
