"""Keeps a folder of recordings within its limits. Those that show a fault are the last to go."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from reknit.basics.locks import is_held
from reknit.transcript.file_cache import forget_removed

_OUR_NAMES = re.compile(r"[0-9]{8}-[0-9]{6}-.*\.jsonl")
_WORTH_KEEPING = re.compile(rb'\n\{"type": ?"(?:fault|shadow|observed)"')
_BLOCK, _OVERLAP = 1 << 20, 32


class Pruner:
    """A file is read only when its turn to go has come. It then goes, or is known from then on to hold a fault."""

    def __init__(self) -> None:
        self._with_faults: set[str] = set()

    def prune(self, folder: Path, *, max_size: int, max_age: int, now: int, in_use: set[Path]) -> int:
        """Returns how many went. It spares those `in_use`, and those that another proxy is writing."""
        found, spared = sorted(_recordings_in(folder)), {path.name for path in in_use}
        self._with_faults &= {name for _, _, name in found}
        # One that could not fit even alone must not push out the others first.
        going = {name for changed, size, name in found if now - changed * 1000 > max_age or size > max_size}
        sizes = {name: size for _, size, name in found if name not in going}
        excess, in_order = sum(sizes.values()) - max_size, self._healthy_first(folder, list(sizes), spared)
        while excess > 0:
            going.add(name := next(in_order))
            excess -= sizes[name]
        gone = 0
        for name in going - spared:
            if not is_held(folder / name):
                (folder / name).unlink(missing_ok=True)
                gone += 1
        forget_removed()
        return gone

    def _healthy_first(self, folder: Path, names: list[str], spared: set[str]) -> Iterator[str]:
        for name in names:
            if name in self._with_faults or (name not in spared and _has_fault(folder / name)):
                self._with_faults.add(name)
            else:
                yield name
        yield from (name for name in names if name in self._with_faults)


def _has_fault(path: Path) -> bool:
    """In blocks, since one line may hold a whole history."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        data = b""
        while block := file.read(_BLOCK):
            if _WORTH_KEEPING.search(data := data[-_OVERLAP:] + block):
                return True
    return False


def _recordings_in(folder: Path) -> Iterator[tuple[float, int, str]]:
    """Plain values, since there may be tens of thousands and they are listed each minute."""
    with contextlib.suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
        for entry in entries:
            if _OUR_NAMES.fullmatch(entry.name) and entry.is_file():
                with contextlib.suppress(FileNotFoundError):
                    yield entry.stat().st_mtime, entry.stat().st_size, entry.name
