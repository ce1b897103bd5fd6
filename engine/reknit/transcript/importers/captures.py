"""Reads HAR files, VCR cassettes and streams that are not framed as SSE."""

import base64
import zlib
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor

from reknit.basics import jsonio
from reknit.basics.jsonio import Json, as_object, as_objects, as_text
from reknit.transcript.importers.exchanges import Exchange
from reknit.transcript.importers.socket_messages import socket_exchanges
from reknit.wire.dialects import DIALECTS, form_of
from reknit.wire.framing import MAX_FRAME

_MAX_YAML_VALUES = 2_000_000
_GZIP = b"\x1f\x8b"


def har_exchanges(document: Json) -> Iterator[Exchange]:
    for entry in as_objects(as_object(document.get("log")).get("entries")):
        request, response = as_object(entry.get("request")), as_object(entry.get("response"))
        body, damage = _decoded(_har_body, as_object(response.get("content")))
        exchange = Exchange(
            response=body,
            status=_status(response.get("status")),
            url=as_text(request.get("url")),
            request=jsonio.object_in(as_text(as_object(request.get("postData")).get("text"))),
            request_headers=_har_headers(request),
            response_headers=_har_headers(response),
            method=str(request.get("method", "POST")).upper(),
            gap=damage or _har_gap(response),
        )
        yield from socket_exchanges(exchange, map(_har_message, as_objects(entry.get("_webSocketMessages"))))


def vcr_exchanges(document: Json) -> Iterator[Exchange]:
    for interaction in as_objects(document.get("interactions") or document.get("http_interactions")):
        request, response = as_object(interaction.get("request")), as_object(interaction.get("response"))
        status = response.get("status") or response.get("status_code") or response.get("code")
        body, damage = _decoded(_vcr_body, response)
        yield Exchange(
            response=body,
            status=_status(status.get("code") if isinstance(status, dict) else status),
            url=as_text(request.get("uri") or request.get("url")),
            request=jsonio.object_in(_decoded(_vcr_body, request)[0]),
            request_headers=_vcr_headers(request),
            response_headers=_vcr_headers(response),
            method=str(request.get("method", "POST")).upper(),
            gap=damage,
        )


def enveloped_exchanges(data: bytes) -> list[Exchange]:
    """A saved stream has no URL, so it is given that of the first envelope whose own framing can read it."""
    framed = (each for api in DIALECTS.values() for each in api.envelopes if each.framing is not api.framing)
    guesses = (Exchange(data, url=each.urls.write({"model": "unknown", "stream": True})) for each in framed)
    return list(islice((each for each in guesses if any(map(form_of, each.payloads()))), 1))


def load_cassette(text: str) -> Any:
    """Raises ValueError or YAMLError. Python's own tags, which old cassettes hold, are read as plain data."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _PlainConstructor
    document = yaml.load(text)
    pending, values = [document], 0
    while pending:
        value, values = pending.pop(), values + 1
        if values > _MAX_YAML_VALUES:
            raise ValueError(f"its aliases expand to more than {_MAX_YAML_VALUES:,} values")
        pending += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return document


class _PlainConstructor(SafeConstructor):
    def plain(self, _suffix: str, node: Any) -> Any:
        return node.value if isinstance(node.value, str) else None


_PlainConstructor.add_multi_constructor("tag:yaml.org,2002:python/", _PlainConstructor.plain)
_PlainConstructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def _status(given: Any) -> int:
    """Some tools write it as text, or with a decimal point."""
    digits = str(given).removesuffix(".0")
    return int(digits) if digits.isdecimal() else 0


def _har_gap(response: Json) -> str:
    failure = as_text(response.get("_error") or response.get("_failureText"))
    if any(word in failure for word in ("ABORTED", "BLOCKED")) and not as_object(response.get("content")).get("text"):
        return "the browser itself stopped it"
    return "it had no response yet" if response.get("status") == -1 and not failure else ""


def _har_body(content: Json) -> bytes:
    text = as_text(content.get("text"))
    if content.get("encoding") != "base64":
        return text.encode(errors="replace")
    chunks = jsonio.loads(text) if text.startswith("[") else [text]  # Polly.JS keeps a list of chunks
    return b"".join(map(base64.b64decode, chunks))


def _har_message(message: Json) -> tuple[bool, bytes]:
    content = {"text": message.get("data"), "encoding": "base64" if message.get("opcode") == 2 else ""}
    return message.get("type") == "send", _decoded(_har_body, content)[0]


def _har_headers(message: Json) -> dict[str, str]:
    return {as_text(each.get("name")).lower(): str(each.get("value")) for each in as_objects(message.get("headers"))}


def _vcr_body(message: Json) -> bytes:
    if "parsed_body" in message:
        return jsonio.dumps(message["parsed_body"])
    body = message.get("body", message.get("content"))
    if isinstance(body, dict):
        body = base64.b64decode(body["base64_string"]) if "base64_string" in body else body.get("string")
    return body if isinstance(body, bytes) else as_text(body).encode(errors="replace")


def _vcr_headers(message: Json) -> dict[str, str]:
    return {
        str(name).lower(): str(value[0] if isinstance(value, list) and value else value)
        for name, value in as_object(message.get("headers")).items()
    }


def _decoded(body_of: Callable[[Json], bytes], holder: Json) -> tuple[bytes, str]:
    """The body, or else why there is none. One damaged image must not keep the rest of a capture from opening."""
    try:
        body = body_of(holder)
        if body.startswith(_GZIP):
            body = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(body, MAX_FRAME)
    except (ValueError, TypeError, zlib.error) as error:
        return b"", f"its response body cannot be read ({error})"
    return body, ""
