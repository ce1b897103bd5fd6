"""Remembers summaries between runs, so that a large folder is read only once."""

import contextlib
import hashlib
import os
import sqlite3
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from platformdirs import user_cache_path

from reknit import jsonio
from reknit.locks import is_let_go
from reknit.transcript.summary import Summary, TurnSummary, recordings_under, summarise
from reknit.transcript.threads import ListedTurn, turns_of

_VERSION = 2
_Entry = tuple[list[int], Summary]  # with the stamp of the file that it was made from


class Index:
    """Only a cache: if it is missing, stale or damaged, the recordings are read again."""

    def __init__(self, root: Path) -> None:
        self.root = root
        name = hashlib.sha256(os.fsencode(root.resolve()) + os.fsencode(root)).hexdigest()[:24]
        self._file = user_cache_path("reknit") / f"index-{_VERSION}-{name}.sqlite"
        self._known: dict[str, _Entry] = {}
        self._turns: list[ListedTurn] | None = None

    def turns(self) -> list[ListedTurn]:
        """Newest first."""
        if self._turns is None:
            self._load()
        before, paths = self._known, recordings_under(self.root) if self.root.exists() else ()
        self._known = {str(path): self._entry(path) for path in paths}
        changed = [name for name, entry in self._known.items() if entry is not before.get(name)]
        gone = list(before.keys() - self._known.keys())
        if (changed or gone) and self.root.is_dir():
            self._save(changed, gone)
        if changed or gone or self._turns is None:
            self._turns = turns_of(summary for _, summary in self._known.values())
        return self._turns

    def _entry(self, path: Path) -> _Entry:
        stamp, known = _stamp(path), self._known.get(str(path))
        if known and known[1].turns and known[1].turns[-1].status == "running":
            stamp.append(is_let_go(path))  # a proxy's death changes nothing else about the file
        return known if known and known[0] == stamp else (stamp, summarise(path))

    def _load(self) -> None:
        if not os.path.lexists(self._file):
            return
        try:
            with self._database() as database:
                for (entry,) in database.execute("SELECT entry FROM summaries"):
                    stamp, fields = jsonio.loads(entry)
                    fields["turns"] = [TurnSummary(**turn) for turn in fields["turns"]]
                    self._known[fields["path"]] = stamp, Summary(**fields)
        except (OSError, sqlite3.Error, ValueError, TypeError, KeyError):
            self._known = {}
            with contextlib.suppress(OSError):
                self._file.unlink()

    def _save(self, changed: list[str], gone: list[str]) -> None:
        entries = ((name, *self._known[name]) for name in changed)
        rows = [(os.fsencode(name), jsonio.dumps([stamp, asdict(summary)])) for name, stamp, summary in entries]
        with contextlib.suppress(OSError, sqlite3.Error), self._database() as database:
            database.executemany("REPLACE INTO summaries VALUES (?, ?)", rows)
            database.executemany("DELETE FROM summaries WHERE path = ?", [(os.fsencode(name),) for name in gone])

    @contextlib.contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        """It holds prompts, so it is its owner's alone, and what is deleted is overwritten."""
        self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._file.touch(0o600)
        with contextlib.closing(sqlite3.connect(self._file)) as database, database:
            database.execute("PRAGMA secure_delete = ON")
            database.execute("CREATE TABLE IF NOT EXISTS summaries (path BLOB PRIMARY KEY, entry BLOB)")
            yield database


def _stamp(path: Path) -> list[int]:
    try:
        status = path.stat()
    except OSError:
        return []
    return [status.st_mtime_ns, status.st_size, status.st_mode]
