"""The last request of each long thread, so that the next step need read only what it adds."""

import time
from dataclasses import dataclass

from reknit.wire.bodies import Entries
from reknit.wire.dialects import Parsed

_MAX_BYTES = 64 << 20  # of requests as they came; parsed, they take about three times as much
_MAX_SECONDS = 60


@dataclass(frozen=True, slots=True)
class _Kept:
    account: str
    parsed: Parsed
    since: float


class RecentRequests:
    def __init__(self) -> None:
        self._kept: dict[Entries, _Kept] = {}  # oldest first

    def of(self, account: str, dialect: str) -> dict[Entries, Parsed]:
        return {
            entries: kept.parsed
            for entries, kept in self._kept.items()
            if kept.account == account and kept.parsed.dialect.name == dialect
        }

    def keep(self, account: str, parsed: Parsed, *, replacing: Entries | None) -> None:
        if replacing:
            self._kept.pop(replacing, None)
        if (entries := parsed.source.entries) and len(entries.data) <= _MAX_BYTES:
            self._kept[entries] = _Kept(account, parsed, time.monotonic())
        while sum(len(each.data) for each in self._kept) > _MAX_BYTES:
            del self._kept[next(iter(self._kept))]

    async def forget_old(self) -> None:
        oldest = time.monotonic() - _MAX_SECONDS
        self._kept = {entries: kept for entries, kept in self._kept.items() if kept.since > oldest}
