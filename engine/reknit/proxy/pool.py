"""One upstream's connections, all given up together when one turns out to be dead."""

from collections import Counter
from collections.abc import AsyncIterator, Callable
from dataclasses import replace

from reknit.proxy.http_clients import NETWORK_ERRORS, Http1Client, Http2Client, Incoming, Outgoing, is_stale

Client = Http1Client | Http2Client


class Pool:
    """What kills one idle connection, such as a sleep or a new network, has killed its neighbours too.

    Neither library can drop only its idle connections. So a new client takes over, and the old one is closed
    when its last exchange ends.
    """

    def __init__(self, new_client: Callable[[], Client]) -> None:
        self._new_client = new_client
        self._current = new_client()
        self._exchanges = Counter[Client]()

    async def send(self, request: Outgoing) -> Incoming:
        if request.idempotent and isinstance(request.body, AsyncIterator):
            await self._retire(self._current)  # such a body can be sent only once, so it takes no chances
        elif request.idempotent:
            try:
                return await self._exchange(request)
            except NETWORK_ERRORS as error:
                if not is_stale(request, error):
                    raise
        return await self._exchange(request)

    async def close(self) -> None:
        for client in {self._current, *self._exchanges}:
            await client.close()

    async def _exchange(self, request: Outgoing) -> Incoming:
        client = self._current
        self._exchanges[client] += 1
        try:
            response = await client.send(request)
        except BaseException:  # also when cancelled: a connection that swallows everything ends only by a deadline
            if request.reused_connection:
                await self._retire(client)
            await self._release(client)
            raise

        async def close() -> None:
            try:
                await response.close()
            finally:
                await self._release(client)

        return replace(response, close=close)

    async def _retire(self, client: Client) -> None:
        if client is self._current:
            self._current = self._new_client()
            await self._close_if_done(client)

    async def _release(self, client: Client) -> None:
        self._exchanges[client] -= 1
        await self._close_if_done(client)

    async def _close_if_done(self, client: Client) -> None:
        if client is not self._current and not self._exchanges[client]:
            del self._exchanges[client]
            await client.close()
