"""Opens a recording by what it holds, whatever it is called."""

import codecs
import io
import re
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

from ruamel.yaml.error import YAMLError

from reknit.basics import jsonio
from reknit.transcript.decode import open_transcript
from reknit.transcript.importers import captures
from reknit.transcript.importers.exchanges import Exchange, exchange_records
from reknit.transcript.importers.model_calls import model_calls
from reknit.transcript.importers.saved_output import saved_exchanges
from reknit.transcript.importers.t3code import open_t3code
from reknit.transcript.records import FORMAT, Recording, RecordingError, reading

MAX_IMPORT = 128 << 20
MAX_CASSETTE = 16 << 20  # YAML is parsed at about a megabyte a second
_SNIFFED = 64 << 10
# The YAML parser lets several kinds out besides its own.
_DAMAGE = (ValueError, TypeError, KeyError, OverflowError, AssertionError, RecursionError, YAMLError, zlib.error)
_HEADER_MARK = re.compile(rb'"type":\s*"%s"' % FORMAT.encode())
_FORMATS = "a Reknit transcript, raw SSE, JSON, what curl prints, HAR, a VCR cassette or a t3code transcript"


def open_recording(path: Path) -> Recording:
    """Raises RecordingError."""
    with reading(path):
        if not path.is_fifo():
            return _open(str(path), lambda: path.open("rb"))
        with path.open("rb") as pipe:  # it can be read only once
            data = pipe.read(MAX_IMPORT + 1)
    if len(data) > MAX_IMPORT:
        raise RecordingError(f"{path} is a pipe, and those are limited to {MAX_IMPORT >> 20} MB; save it to a file")
    return open_bytes(str(path), data)


def open_bytes(name: str, data: bytes) -> Recording:
    return _open(name, lambda: io.BytesIO(data))


def _open(name: str, opener: Callable[[], BinaryIO]) -> Recording:
    def lines() -> Iterator[bytes]:
        with reading(name), opener() as file:
            start = file.readline(MAX_IMPORT + 1)
            file.seek(0)
            if start[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
                yield from io.BytesIO(file.read(MAX_IMPORT + 1).decode("utf-16", "replace").encode())
            elif b"\r" in start and not start.endswith(b"\n") and b"\0" not in start:  # text lines end in CR alone
                text = file.read(MAX_IMPORT + 1).removeprefix(codecs.BOM_UTF8)
                yield from io.BytesIO(re.sub(rb"\r\n?", b"\n", text))
            else:
                file.seek(3 if start.startswith(codecs.BOM_UTF8) else 0)
                yield from iter(partial(file.readline, MAX_IMPORT + 1), b"")

    first = next((line for line in lines() if line.strip()), None)
    if first is None:
        raise RecordingError(f"{name} is empty")
    header = jsonio.object_in(first) or {}
    if header.get("type") == FORMAT:
        return open_transcript(name, header, lines)
    if first.lstrip().startswith(b"{") and FORMAT.encode() in first[:40]:
        raise RecordingError(f"{name}, line 1: the header is cut off or damaged, so there is nothing to replay")
    if header.get("type") == "transcript_start":
        return open_t3code(name, header.get("provider"), lines)
    data = bytearray()
    for line in lines():
        data += line
        if len(data) > MAX_IMPORT:
            raise RecordingError(f"{name} is not a Reknit transcript, and imports are limited to {MAX_IMPORT >> 20} MB")
    try:
        return _imported(name, bytes(data), first_is_json=bool(header))
    except RecordingError:
        if not _HEADER_MARK.search(data, 0, _SNIFFED):
            raise
        needs = "it needs its header on the first line, and one record on each line after it"
        raise RecordingError(f"{name} is a Reknit transcript that was wrapped or reformatted: {needs}") from None


def _imported(name: str, data: bytes, *, first_is_json: bool) -> Recording:
    try:
        kind, exchanges = _exchanges(data, first_is_json=first_is_json)
    except _DAMAGE as error:
        raise RecordingError(f"{name} cannot be read: {' '.join(str(error).split())[:300]}") from None
    exchanges, warnings = model_calls(exchanges)
    if not exchanges and kind in ("har", "vcr"):
        nothing = f"{name} holds no Chat Completions, Responses, Messages or Gemini exchange that can be replayed"
        raise RecordingError("; ".join([nothing, *warnings]))
    if not exchanges:
        raise RecordingError(f"{name} is not a recording of a model's answer. Reknit opens {_FORMATS}")
    are_apart = kind not in ("har", "vcr") and len(exchanges) > 1
    return Recording(name, kind, lambda: exchange_records(exchanges, are_apart=are_apart), warnings=warnings)


def _exchanges(data: bytes, *, first_is_json: bool) -> tuple[str, list[Exchange]]:
    start = data.lstrip()
    if start.startswith(b"{"):
        document = jsonio.object_in(data, any_size=True) or {}
        if "entries" in jsonio.as_object(document.get("log")):
            return "har", list(captures.har_exchanges(document))
        if "interactions" in document or "http_interactions" in document:
            return "vcr", list(captures.vcr_exchanges(document))
    elif not start.startswith(b"[") and (enveloped := captures.enveloped_exchanges(start)):
        several = saved_exchanges(enveloped[0].as_sse())[1]
        return "events", several if len(several) > 1 else enveloped
    elif re.search(rb"(?m)^(http_)?interactions:", data):
        if len(data) > MAX_CASSETTE:
            raise ValueError(f"cassettes are limited to {MAX_CASSETTE >> 20} MB")
        return "vcr", list(captures.vcr_exchanges(jsonio.as_object(captures.load_cassette(data.decode()))))
    kind, exchanges = saved_exchanges(start)
    if not exchanges and start.startswith(b"{") and not first_is_json:
        jsonio.loads(data)  # if it is damaged, this says where
    return kind, exchanges
