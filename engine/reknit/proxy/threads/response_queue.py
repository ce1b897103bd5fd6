"""The bytes on their way to one host, written by plain ASGI sends."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Any

from starlette.types import Send

from reknit.wire.effects import HostData, HostEnd, HostHead

_HIGH_WATER = 256 << 10
_Item = HostHead | HostData | HostEnd | asyncio.Future[Any] | Exception


class ResponseQueue:
    def __init__(self, send: Send, write_now: Callable[[bytes], bool] | None = None) -> None:
        self.on_caught_up: Callable[[], None] | None = None
        self.has_begun = False
        self._send = send
        self._write_now = write_now
        self._queue: deque[_Item] = deque()
        self._size = 0
        self._wake: asyncio.Future[None] | None = None
        self._limit = asyncio.timeout(None)
        self._patience: float | None = None
        self._running = False

    @property
    def is_full(self) -> bool:
        return self._size > _HIGH_WATER

    def put(self, item: _Item) -> None:
        """A future holds back everything behind it until it is done."""
        self._queue.append(item)
        if type(item) is HostData:
            self._size += len(item.data)
        if self._wake is not None and not self._wake.done():
            self._wake.set_result(None)

    def put_token(self, data: bytes) -> None:
        """If the writer has nothing to do, it is left asleep."""
        is_idle = self._wake is not None and not self._wake.done()
        if not (is_idle and self._write_now and self._write_now(data)):
            self.put(HostData(data))

    def fail(self, error: Exception) -> None:
        """Have `run` raise it, in place of all that has yet to be written."""
        self.on_caught_up = None
        self._queue.clear()
        self.put(error)

    def give_up_after(self, seconds: float) -> None:
        self._patience = seconds
        if self._running and not self._limit.expired():
            self._limit.reschedule(asyncio.get_running_loop().time() + seconds)

    async def run(self) -> None:
        """Write until the response ends. Raises ConnectionAbortedError, for the server, if it is to be cut."""
        try:
            async with self._limit:
                self._running = True
                if self._patience is not None:
                    self.give_up_after(self._patience)
                await self._write()
        except TimeoutError:
            raise ConnectionAbortedError from None
        finally:
            self._running = False

    def _with_following(self, data: bytes) -> bytes:
        parts = [data]
        while self._queue and isinstance(following := self._queue[0], HostData):
            parts.append(following.data)
            self._queue.popleft()
        return b"".join(parts)

    async def _write(self) -> None:
        queue, send = self._queue, self._send
        while True:
            if not queue:
                if self.on_caught_up:
                    self.on_caught_up()
                    continue
                self._wake = asyncio.get_running_loop().create_future()
                await self._wake
            item = queue.popleft()
            if isinstance(item, HostData):
                data = self._with_following(item.data) if queue else item.data
                await send({"type": "http.response.body", "body": data, "more_body": True})
                self._size -= len(data)
            elif isinstance(item, HostHead):
                headers = [(name.encode(), value.encode("latin-1", "replace")) for name, value in item.headers.items()]
                self.has_begun = True
                await send({"type": "http.response.start", "status": item.status, "headers": headers})
            elif isinstance(item, HostEnd):
                if item.abort:
                    raise ConnectionAbortedError
                await send({"type": "http.response.body", "body": b""})
                return
            elif isinstance(item, Exception):
                raise item
            else:
                await item
