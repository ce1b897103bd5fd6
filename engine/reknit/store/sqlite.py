"""The default store: one SQLite file."""

import logging
import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from reknit.basics.folders import make_private
from reknit.store.base import BRIEF_SECONDS, KEEP_SECONDS, MAX_REVISION, StoreError

SCHEMA_VERSION = 1
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS threads (
    key TEXT PRIMARY KEY, revision INTEGER NOT NULL, state BLOB NOT NULL, used REAL NOT NULL
);
CREATE TABLE IF NOT EXISTS blobs (
    scope TEXT NOT NULL, id BLOB NOT NULL, used REAL NOT NULL, data BLOB NOT NULL, PRIMARY KEY (scope, id)
);
CREATE TABLE IF NOT EXISTS brief (thread TEXT PRIMARY KEY, used REAL NOT NULL);
PRAGMA user_version = {SCHEMA_VERSION};
"""
_HAS_REVISION = f"(typeof(threads.revision) = 'integer' AND threads.revision BETWEEN 1 AND {MAX_REVISION})"
# A time that is damaged must not keep its row for ever. SQLite sorts text after every number.
_IS_OLD = "used NOT BETWEEN :now - :keep AND :now + :keep"
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_log = logging.getLogger("reknit")


class SqliteStore:
    shared = False

    def __init__(
        self, path: Path, *, max_bytes: int = 512 << 20, clock: Callable[[], float] = time.time, patience: float = 1
    ) -> None:
        self._path = path
        self._max_bytes = max_bytes
        self._clock = clock
        self._patience = patience
        self._connection: sqlite3.Connection | None = None
        self._opened: os.stat_result | None = None

    def load(self, thread: str) -> tuple[int, bytes] | None:
        with self._transaction() as db:
            query = f"SELECT revision, CAST(state AS BLOB) FROM threads WHERE key = ? AND {_HAS_REVISION}"
            row = db.execute(query, (thread,)).fetchone()
        return (row[0], row[1]) if row else None

    def save(self, thread: str, state: bytes, revision: int) -> bool:
        with self._transaction() as db:
            written = db.execute(
                "INSERT INTO threads VALUES (?, ?, ?, ?) ON CONFLICT (key) DO UPDATE"
                " SET revision = excluded.revision, state = excluded.state, used = excluded.used"
                f" WHERE excluded.revision > threads.revision OR NOT {_HAS_REVISION}",
                (thread, revision, state, self._clock()),
            )
            db.execute("UPDATE brief SET used = ? WHERE thread = ?", (self._clock(), thread))
        return written.rowcount == 1

    def blob(self, scope: str, blob_id: bytes) -> bytes | None:
        with self._transaction() as db:
            db.execute("UPDATE blobs SET used = ? WHERE scope = ? AND id = ?", (self._clock(), scope, blob_id))
            query = "SELECT data FROM blobs WHERE scope = ? AND id = ? AND typeof(data) = 'blob'"
            row = db.execute(query, (scope, blob_id)).fetchone()
        return bytes(row[0]) if row else None

    def save_blobs(self, scope: str, blobs: Mapping[bytes, bytes]) -> None:
        rows = [(scope, blob_id, self._clock(), data) for blob_id, data in blobs.items()]
        with self._transaction() as db:
            db.executemany("INSERT OR REPLACE INTO blobs VALUES (?, ?, ?, ?)", rows)

    def keep_briefly(self, thread: str, blobs: Mapping[bytes, bytes]) -> None:
        with self._transaction() as db:
            db.execute("INSERT OR REPLACE INTO brief VALUES (?, ?)", (thread, self._clock()))
        self.save_blobs(thread, blobs)

    def drop_blobs(self, thread: str) -> None:
        with self._transaction() as db:
            db.execute("DELETE FROM blobs WHERE scope = ?", (thread,))
            db.execute("DELETE FROM brief WHERE thread = ?", (thread,))

    def prune(self) -> None:
        """Drop what is too old, then the least recently used until each table fits."""
        limits = {"now": self._clock(), "keep": KEEP_SECONDS, "size": self._max_bytes}
        with self._transaction() as db:
            for table, column in (("threads", "key"), ("blobs", "scope"), ("brief", "thread")):
                db.execute(
                    f"DELETE FROM {table} WHERE {column} IN (SELECT thread FROM brief WHERE {_IS_OLD})",
                    limits | {"keep": BRIEF_SECONDS},
                )
            for table, column in (("threads", "state"), ("blobs", "data")):
                db.execute(
                    f"DELETE FROM {table} WHERE rowid IN (SELECT id FROM (SELECT rowid AS id, used,"
                    f" sum(length({column})) OVER (ORDER BY used DESC, rowid DESC) AS total FROM {table})"
                    f" WHERE {_IS_OLD} OR total > :size)",
                    limits,
                )
            db.commit()
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # the log still has the pages as they were
            for aside in self._path.parent.glob(f"{self._path.name}.damaged-*"):
                if aside.is_file() and aside.stat().st_ctime < self._clock() - KEEP_SECONDS:
                    aside.unlink(missing_ok=True)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            if not self._is_in_place():
                self.close()
            with self._connection or self._connect() as db:
                yield db
        except (sqlite3.Error, OSError) as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGED:
                self._set_aside()
            raise StoreError(f"{self._path}: {error}") from None

    def _is_in_place(self) -> bool:
        """SQLite goes on writing to a file that was deleted, where nobody will find it."""
        try:
            return self._opened is not None and os.path.samestat(self._opened, self._path.stat())
        except OSError:
            return False

    def _connect(self) -> sqlite3.Connection:
        make_private(self._path.parent)
        self._path.touch(mode=0o600)
        self._opened = self._path.stat()
        db = sqlite3.connect(self._path, timeout=self._patience, check_same_thread=False)
        try:
            if (version := db.execute("PRAGMA user_version").fetchone()[0]) > SCHEMA_VERSION:
                raise StoreError(f"{self._path} has version {version}, from a newer Reknit; it is left untouched")
            # With a write-ahead log, NORMAL loses nothing when the process is killed.
            db.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; {_SCHEMA}")
            db.execute("PRAGMA secure_delete = ON")
        except BaseException:
            db.close()
            raise
        self._connection = db
        return db

    def _set_aside(self) -> None:
        self.close()
        aside = f"{self._path.name}.damaged-{int(self._clock())}"
        try:
            for suffix in ("", "-wal", "-shm"):
                if (part := self._path.with_name(self._path.name + suffix)).exists():
                    part.rename(part.with_name(aside + suffix))
        except OSError:
            return  # the caller reports the damage
        _log.warning("%s is damaged; it was kept as %s and a new one will be started", self._path, aside)
