"""A request's body: read whole, looked into, or passed on as it arrives."""

import asyncio
import zlib
from collections.abc import AsyncIterator, Callable, Iterable
from typing import TypeVar

from starlette.requests import Request

from reknit.basics import jsonio, zstd
from reknit.basics.json_values import TOO_MANY, has_too_many_values
from reknit.basics.jsonio import Json
from reknit.proxy.config.setup import Setup
from reknit.proxy.inbound.refusals import Refuse
from reknit.proxy.upstream.address import Address
from reknit.proxy.upstream.cookies import Cookies
from reknit.proxy.upstream.forwarding import Packed
from reknit.proxy.upstream.socket import UpstreamSocket
from reknit.wire.bodies import Entries, Split, split

Result = TypeVar("Result")

_UPLOAD_SECONDS = 300
_MAX_NESTING = 200
_MAX_COPY = 8 << 20
_WORTH_SPLITTING = 200_000
_TOO_LARGE_FOR_THE_LOOP = 4 << 20


class Upload:
    """Raises Refuse for a body that cannot be used as asked, and ClientDisconnect."""

    def __init__(self, request: Request, setup: Setup, socket: UpstreamSocket | None = None) -> None:
        self.request = request
        self.address = Address.of(request.scope)
        self.socket = socket  # if the request came on a WebSocket
        self.setup = setup  # as it was when the request arrived
        self.routes = setup.config.routes
        firsts = {route.targets[0].upstream for route in self.routes}
        self.cookies = Cookies(
            request.headers,
            request.scope["path"],
            is_shared=len({each.server for each in firsts}) > 1,
            is_in_place=any(each.is_mirror for each in firsts),
        )
        self.data = b""  # as it came; only its start, unless `is_whole`
        self.is_empty = "transfer-encoding" not in request.headers and self._stated_length == 0
        self.is_whole = self.is_empty
        self.split: Split | None = None
        self.arrived = asyncio.Event()
        # Not cached properties: before Python 3.12 those share a lock, which a worker would hold against the loop.
        self._plain: bytes | None = None
        self._document: Json | None = None
        self._encoding = request.headers.get("content-encoding", "identity").lower()
        self._chunks = request.stream()
        self._limit = setup.config.max_request
        if self.is_empty:
            self.arrived.set()

    async def look(self) -> None:
        """Read to the end, or until the limit is passed."""
        if self.is_whole or self.data:
            return
        chunks, size = list[bytes](), 0
        try:
            async with asyncio.timeout(_UPLOAD_SECONDS):
                async for chunk in self._chunks:
                    chunks.append(chunk)
                    if (size := size + len(chunk)) > self._limit:
                        break
                else:
                    self.is_whole = True
                    self.arrived.set()
        except TimeoutError:
            raise Refuse(408, f"the request's body did not arrive within {_UPLOAD_SECONDS} seconds") from None
        self.data = b"".join(chunks)

    async def read_whole(self) -> None:
        if self._stated_length <= self._limit:
            await self.look()
        if not self.is_whole:
            raise self._too_large()

    async def stream(self) -> AsyncIterator[bytes]:
        """Afterwards a small body is in `data`."""
        copy = bytearray(self.data)
        if self.data:
            yield self.data
        async for chunk in self._chunks:
            if len(copy) <= _MAX_COPY:
                copy += chunk
            yield chunk
        self.data, self.is_whole = bytes(copy), len(copy) <= _MAX_COPY
        self.arrived.set()

    async def sparing_the_loop(self, work: Callable[[], Result]) -> Result:
        """Does work on the body, in a thread if that is large. One that is still packed may be of any size."""
        is_packed = self._plain is None and self._encoding != "identity"
        is_large = is_packed or len(self._plain or self.data) > _TOO_LARGE_FOR_THE_LOOP
        return await asyncio.to_thread(work) if is_large else work()

    @property
    def packed(self) -> Packed | None:
        return None if self._encoding == "identity" else Packed(self.plain, self.data, self._encoding)

    @property
    def is_small(self) -> bool:
        return 0 < self._stated_length <= min(_MAX_COPY, self._limit)

    @property
    def may_be_worth_splitting(self) -> bool:
        return self._encoding != "identity" or len(self.data) > _WORTH_SPLITTING

    @property
    def plain(self) -> bytes:
        if self._plain is None:
            if not self.is_whole or len(data := _decoded(self.data, self._encoding, self._limit + 1)) > self._limit:
                raise self._too_large()
            self._plain = data.removeprefix(b"\xef\xbb\xbf")
        return self._plain

    @property
    def _json(self) -> bytes:
        if has_too_many_values(self.plain):
            raise Refuse(413, f"the request holds {TOO_MANY}")
        return self.plain

    def take_apart(self, history_field: str, earlier: Iterable[Entries]) -> None:
        """Has `document` ready, without reading again what an earlier request held."""
        if self._document is None and self._may_be_object and len(self.plain) > _WORTH_SPLITTING:
            self.split = split(self._json, history_field, earlier)
            self.fields()

    @property
    def document(self) -> Json:
        if self._document is None:
            self._document = self._checked_document()
        return self._document

    def _checked_document(self) -> Json:
        try:
            body = self.split.body if self.split else jsonio.loads(self._json)
        except ValueError as error:
            raise NoObject(400, f"the request's body is not valid JSON: {error}") from None
        if not isinstance(body, dict):
            raise NoObject(400, "the request's body must be a JSON object")
        if jsonio.is_deeper_than(self.split.unread_before if self.split else body, _MAX_NESTING):
            raise Refuse(400, f"the request's JSON is nested more than {_MAX_NESTING} levels deep")
        return body

    def fields(self) -> Json:
        """Empty for a body that is unread or no JSON object. One that may be, but cannot be unpacked, is refused."""
        try:
            return self.document if self._may_be_object else {}
        except NoObject:
            return {}

    def refuse_broken_json(self) -> None:
        media_type = self.request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if self._may_be_object and media_type == "application/json":
            _ = self.document

    @property
    def _may_be_object(self) -> bool:
        start = self.data[:1024].lstrip(b"\xef\xbb\xbf \t\r\n")
        return start.startswith(b"{") if self._encoding == "identity" else bool(self.data)

    @property
    def _stated_length(self) -> int:
        return int(self.request.headers.get("content-length", 0))

    def _too_large(self) -> Refuse:
        return Refuse(413, f"the request is larger than {self._limit:,} bytes; see --max-request")


class NoObject(Refuse):
    """The body was read, and holds something other than a JSON object."""


def _decoded(data: bytes, encoding: str, at_most: int) -> bytes:
    if encoding == "identity":
        return data
    try:
        if encoding in ("gzip", "deflate"):
            return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(data, at_most)
        if encoding == "zstd":
            return zstd.decompressed(data, at_most)
    except (zlib.error, ValueError) as error:
        raise Refuse(400, f"the request's body is not valid {encoding}: {error}") from None
    raise Refuse(415, "the request's Content-Encoding is not supported; send it plain, or as gzip or zstd")
