"""Finds where each HTTP/1 request ends, and keeps its bytes as they came."""

from collections.abc import AsyncIterator, Mapping

import h11

from reknit.proxy.upstream.tunnel import head_of
from reknit_ui.gate.streams import Link

_MAX_HEAD = 1 << 20


class Request:
    def __init__(self, link: Link, parser: h11.Connection, event: h11.Request, head: bytes) -> None:
        self._link, self._parser, self._event = link, parser, event
        self.head = head
        self.method, self.target = event.method.decode(), event.target.decode("latin-1")
        self.headers = {name.decode(): value.decode("latin-1") for name, value in event.headers}
        self.held = bytearray()  # the start of the body, or all of it
        self.is_read = False

    @staticmethod
    async def next_on(link: Link) -> "Request | None":
        """None at the end, or if what comes is no request. That is then left in `link.unread`."""
        parser, taken = h11.Connection(h11.SERVER, _MAX_HEAD), b""
        while data := await link.read():
            taken += data
            if not taken[:1].isalpha():
                break
            parser.receive_data(data)
            try:
                event = parser.next_event()
            except h11.RemoteProtocolError:
                break
            if isinstance(event, h11.Request):
                link.unread = parser.trailing_data[0]
                return Request(link, parser, event, taken[: len(taken) - len(link.unread)])
        link.unread = taken
        return None

    def head_with(self, target: str, changed: Mapping[bytes, bytes | None]) -> bytes:
        """A header that is changed to None is left out."""
        gone = {name.lower() for name in changed}
        kept = [each for each in self._event.headers.raw_items() if each[0].lower() not in gone]
        line = b"%s %s HTTP/%s" % (self._event.method, target.encode("latin-1"), self._event.http_version)
        return head_of(line, [*((name, value) for name, value in changed.items() if value is not None), *kept])

    async def hold(self, limit: int) -> None:
        """Reads to the end, or until the limit is passed."""
        if not (self.is_read or self.held) and self.headers.get("expect", "").lower() == "100-continue":
            await self._link.send(b"HTTP/1.1 100 Continue\r\n\r\n")
        async for data in self.rest():
            self.held += data
            if len(self.held) > limit:
                break

    async def rest(self) -> AsyncIterator[bytes]:
        """Of the body, with its framing. Raises h11.RemoteProtocolError."""
        while not self.is_read:
            data, self._link.unread = self._link.unread, b""  # the parser has had these already
            if not data and not self._reaches_end():
                self._parser.receive_data(data := await self._link.read())
            if self._reaches_end():
                self._link.unread = self._parser.trailing_data[0]
            yield data[: len(data) - len(self._link.unread)]

    def _reaches_end(self) -> bool:
        while not self.is_read and (event := self._parser.next_event()) is not h11.NEED_DATA:
            self.is_read = isinstance(event, h11.EndOfMessage)
        return self.is_read
