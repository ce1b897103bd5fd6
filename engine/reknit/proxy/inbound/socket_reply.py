"""Writes an HTTP response as the messages of a host's WebSocket."""

from collections.abc import Awaitable, Callable

from starlette.datastructures import Headers
from starlette.types import Message

from reknit.basics import jsonio
from reknit.basics.jsonio import Json
from reknit.proxy.upstream.socket import Payload
from reknit.wire import sse
from reknit.wire.responses.socket import Latest, as_event, is_ending


class SocketReply:
    def __init__(self, send: Callable[[Payload], Awaitable[None]], latest: Latest) -> None:
        self.has_ended = False  # in a way that the host takes for an end
        self._send = send
        self._latest = latest
        self._status, self._headers, self._refusal = 200, Headers(), b""
        self._events = sse.Splitter()

    async def __call__(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self._status, self._headers = message["status"], Headers(raw=message["headers"])
        elif self._status < 300:
            for _, data in map(sse.fields, self._events.feed(message["body"])):
                if data and (event := jsonio.object_in(data, finite=False)):
                    await self.tell(event, data)
        else:
            self._refusal += message["body"]
            if not message.get("more_body"):
                await self.tell(as_event(self._status, self._headers, self._refusal))

    async def tell(self, event: Json, data: bytes = b"") -> None:
        self._latest.follow(event)
        self.has_ended = self.has_ended or is_ending(event)
        await self._send(Payload(data or jsonio.dumps(event)))
