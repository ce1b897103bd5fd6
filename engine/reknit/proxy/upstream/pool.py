"""One upstream's connections, all given up together when one turns out to be dead."""

from collections import Counter
from collections.abc import AsyncIterator, Callable
from dataclasses import replace

from reknit.proxy.upstream.http_clients import NETWORK_ERRORS, Http1Client, Http2Client, Incoming, Outgoing, is_stale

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
        self._unanswered: dict[Outgoing, Client] = {}

    async def send(self, request: Outgoing) -> Incoming:
        if request.idempotent and isinstance(request.body, AsyncIterator):
            old, self._current = self._current, self._new_client()  # such a body cannot be sent a second time
            await self._close_if_done(old)
        elif request.idempotent:
            try:
                return await self._exchange(request)
            except NETWORK_ERRORS as error:
                if not is_stale(request, error):
                    raise
        return await self._exchange(request)

    def give_up(self, request: Outgoing) -> None:
        """If it has had no response on a reused connection, trust none of the others."""
        if request.reused_connection and self._unanswered.get(request) is self._current:
            self._current = self._new_client()

    async def close(self) -> None:
        for client in {self._current, *self._exchanges}:
            await client.close()

    async def _exchange(self, request: Outgoing) -> Incoming:
        client = self._unanswered[request] = self._current
        self._exchanges[client] += 1
        try:
            response = await client.send(request)
        except BaseException:  # also when cancelled: a connection that swallows everything ends only by a deadline
            self.give_up(request)
            await self._release(client)
            raise
        finally:
            del self._unanswered[request]

        async def close() -> None:
            try:
                await response.close()
            finally:
                await self._release(client)

        return replace(response, close=close)

    async def _release(self, client: Client) -> None:
        self._exchanges[client] -= 1
        await self._close_if_done(client)

    async def _close_if_done(self, client: Client) -> None:
        if client is not self._current and not self._exchanges[client]:
            del self._exchanges[client]
            await client.close()
