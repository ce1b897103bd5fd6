"""What Reknit knows of each response that a later request may name: its thread, its upstream and its history."""

import asyncio
from collections.abc import Iterable
from dataclasses import asdict, dataclass

from reknit import jsonio
from reknit.core.digests import digest
from reknit.jsonio import Json, as_object, as_objects, as_text
from reknit.proxy.config.options import Upstream
from reknit.proxy.state.storage import Storage


@dataclass(frozen=True, slots=True)
class Holder:
    """An upstream, known by what outlasts an edit of the routes. Two accounts at one address hold other responses."""

    address: str = ""
    access: str = ""
    name: str = ""
    saw_host_key: bool = False

    @staticmethod
    def of(upstream: Upstream, *, saw_host_key: bool = False) -> "Holder":
        access = digest(upstream.key or "", upstream.query)[:8]
        return Holder(digest(upstream.base)[:16], access, upstream.name, saw_host_key)

    def among(self, upstreams: Iterable[Upstream]) -> Upstream | None:
        """It may have been given a new name or a new key since."""
        there = {each: now for each in upstreams if (now := Holder.of(each)).address == self.address}
        return max(
            there, key=lambda each: (there[each].access == self.access, there[each].name == self.name), default=None
        )


@dataclass(frozen=True, slots=True)
class StoredResponse:
    thread: str = ""
    holder: Holder = Holder()
    upstream_id: str = ""  # if the upstream knows it by another id than the host does
    history: list[Json] | None = None  # if the upstream will not remember it


class StoredResponses:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def save(self, account: str, response_id: str, response: StoredResponse) -> asyncio.Future[None]:
        known = {"thread": response.thread, "holder": asdict(response.holder), "upstream_id": response.upstream_id}
        entry = {response_id.encode(errors="replace"): jsonio.dumps(known | {"history": response.history})}
        return self._storage.call(lambda store: store.save_blobs(account, entry))

    async def find(self, account: str, response_id: str) -> StoredResponse:
        """Blank if nothing is known of it."""
        key = response_id.encode(errors="replace")
        stored = await self._storage.call(lambda store: store.blob(account, key), shows_health=False)
        found = jsonio.object_in(stored or b"") or {}
        holder, history = as_object(found.get("holder")), found.get("history")
        address, access, name = (as_text(holder.get(key)) for key in ("address", "access", "name"))
        return StoredResponse(
            as_text(found.get("thread")),
            Holder(address, access, name, holder.get("saw_host_key") is True),
            as_text(found.get("upstream_id")),
            history if history == as_objects(history) else None,  # a damaged one must not pass for the whole
        )
