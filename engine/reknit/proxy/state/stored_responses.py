"""What Reknit knows of each response that a later request may name: its thread, its upstream and its history."""

import asyncio
from collections.abc import Iterable
from dataclasses import asdict, dataclass

from reknit.basics import jsonio
from reknit.basics.jsonio import Json, as_object, as_objects, as_text
from reknit.core.digests import digest
from reknit.proxy.config.options import Upstream
from reknit.proxy.state.storage import Storage
from reknit.wire.effects import SaveResponse

_MAX_HISTORIES, _MAX_BYTES = 256, 16 << 20  # in memory; the bytes are those of the requests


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
    history: list[Json] | None = None  # if all of it is known


@dataclass(frozen=True, slots=True)
class _History:
    entries: list[Json]
    size: int


class StoredResponses:
    """The latest histories are in memory. One is written down only if no upstream has it and content may be kept."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._histories: dict[tuple[str, str], _History] = {}  # by account and id, oldest first

    def save(
        self, account: str, told: SaveResponse, response: StoredResponse, size: int, *, on_disk: bool
    ) -> asyncio.Future[None]:
        """`size` is its request's."""
        before = self._histories.get((account, told.previous_id)) if told.previous_id else _History([], 0)
        history = None
        if before and told.added is not None:
            history = before.entries + told.added
            self._keep((account, told.response_id), _History(history, before.size + size))
        known = {"thread": response.thread, "holder": asdict(response.holder), "upstream_id": told.upstream_id}
        entry = {
            told.response_id.encode(errors="replace"): jsonio.dumps(known | {"history": history if on_disk else None})
        }
        return self._storage.call(lambda store: store.save_blobs(account, entry))

    def _keep(self, key: tuple[str, str], history: _History) -> None:
        self._histories[key] = history
        while len(self._histories) > _MAX_HISTORIES or (
            len(self._histories) > 1 and sum(each.size for each in self._histories.values()) > _MAX_BYTES
        ):
            del self._histories[next(iter(self._histories))]

    async def find(self, account: str, response_id: str) -> StoredResponse:
        """Blank if nothing is known of it."""
        key = response_id.encode(errors="replace")
        stored = await self._storage.call(lambda store: store.blob(account, key), shows_health=False)
        found = jsonio.object_in(stored or b"") or {}
        holder, kept = as_object(found.get("holder")), self._histories.get((account, response_id))
        history = kept.entries if kept else found.get("history")
        address, access, name = (as_text(holder.get(key)) for key in ("address", "access", "name"))
        return StoredResponse(
            as_text(found.get("thread")),
            Holder(address, access, name, holder.get("saw_host_key") is True),
            as_text(found.get("upstream_id")),
            history if history == as_objects(history) else None,  # a damaged one must not pass for the whole
        )
