"""Remembers what was worked out from recordings, between runs, so that a large folder is read only once."""

import contextlib
import hashlib
import os
import sqlite3
import stat
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from platformdirs import user_cache_path
from pydantic import TypeAdapter

from reknit.basics import jsonio
from reknit.basics.bundled import bundled
from reknit.basics.locks import is_let_go

Result = TypeVar("Result")
Files = tuple[str, ...]  # that are read together
_Stamp = list[int]
_COLUMNS = "files BLOB PRIMARY KEY, sources BLOB, made_by TEXT, entry BLOB"  # `sources` are the files' absolute paths


class Mapper(Protocol):
    """Like `map`, which is one. Another may show progress, or use other processes."""

    def __call__(self, read: Callable[[Files], Result], jobs: Sequence[Files], /) -> Iterable[Result]: ...


class FileCache(Generic[Result]):
    """Only a cache: if it is missing, stale or damaged, the recordings are read again.

    `variant` names whatever else than the files and Reknit itself the results depend on.
    """

    def __init__(self, root: Path, kind: type[Result], variant: str = "") -> None:
        name = hashlib.sha256(os.fsencode(root.resolve()) + os.fsencode(root)).hexdigest()[:24]
        forget_removed()
        self._file = user_cache_path("reknit") / f"{kind.__name__.lower()}-{name}.sqlite"
        self._root, self._made_by, self._adapter = root, f"{_installed_at()} {variant}", TypeAdapter(kind)

    def results(self, jobs: Sequence[Files], read: Callable[[Files], Result], mapper: Mapper = map) -> list[Result]:
        """A result that is still good is the very object that it was last time."""
        known, stale = self._known, dict[Files, list[_Stamp]]()
        for files in jobs:
            before = known[files][0] if files in known else [[] for _ in files]
            if (stamps := list(map(_stamp, files, before))) != before or files not in known:
                stale[files] = stamps
        rows = []
        try:
            for files, result in zip(stale, mapper(read, list(stale)), strict=True):
                known[files] = stale[files], result
                sources = b"\0".join(bytes(Path(file).absolute()) for file in files)
                entry = jsonio.dumps([stale[files], self._adapter.dump_python(result)])
                rows.append((jsonio.dumps(files), sources, self._made_by, entry))
        finally:  # what was read before a Ctrl-C is not lost
            self._write("REPLACE INTO results VALUES (?, ?, ?, ?)", rows)
        return [known[files][1] for files in jobs]

    def keep_only(self, wanted: Container[Files]) -> None:
        gone = [files for files in self._known if files not in wanted]
        for files in gone:
            del self._known[files]
        self._write("DELETE FROM results WHERE files = ?", [(jsonio.dumps(files),) for files in gone])

    @cached_property
    def _known(self) -> dict[Files, tuple[list[_Stamp], Result]]:
        try:
            return dict(self._stored()) if os.path.lexists(self._file) else {}
        except (OSError, sqlite3.Error, ValueError, TypeError):
            with contextlib.suppress(OSError):
                self._file.unlink()
            return {}

    def _stored(self) -> Iterator[tuple[Files, tuple[list[_Stamp], Result]]]:
        with _database(self._file) as database:
            database.execute("DELETE FROM results WHERE made_by != ?", [self._made_by])
            for files, entry in database.execute("SELECT files, entry FROM results"):
                stamps, fields = jsonio.loads(entry)
                yield tuple(jsonio.loads(files)), (stamps, self._adapter.validate_python(fields))

    def _write(self, statement: str, rows: Sequence[Sequence[bytes | str]]) -> None:
        if rows and self._root.is_dir():
            with contextlib.suppress(OSError, sqlite3.Error), _database(self._file) as database:
                database.executemany(statement, rows)


def forget_removed() -> None:
    """Erases what is kept of every recording that is gone, whichever folder it was in."""
    with contextlib.suppress(OSError):
        for file in user_cache_path("reknit").glob("*.sqlite"):
            try:
                with _database(file) as database:
                    rows = database.execute("SELECT rowid, sources FROM results").fetchall()
                    gone = [(row,) for row, sources in rows if not all(map(os.path.exists, sources.split(b"\0")))]
                    database.executemany("DELETE FROM results WHERE rowid = ?", gone)
                is_of_use = len(gone) < len(rows)
            except (OSError, sqlite3.Error):  # damaged, or laid out by another release
                is_of_use = False
            if not is_of_use:
                file.unlink(missing_ok=True)


@contextlib.contextmanager
def _database(file: Path) -> Iterator[sqlite3.Connection]:
    """It holds prompts, so it is its owner's alone, and what is deleted is overwritten."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    file.touch(0o600)
    with contextlib.closing(sqlite3.connect(file)) as database, database:
        database.execute("PRAGMA secure_delete = ON")
        database.execute(f"CREATE TABLE IF NOT EXISTS results ({_COLUMNS})")
        yield database


def _stamp(file: str, before: _Stamp) -> _Stamp:
    """It ends with whether a proxy holds the file, since a proxy's death changes nothing else about it."""
    try:
        status = Path(file).stat()
    except OSError:
        return []
    at_rest = [status.st_ino, status.st_ctime_ns, status.st_size, False]
    is_held = at_rest != before and stat.S_ISREG(status.st_mode) and not is_let_go(Path(file))
    return [*at_rest[:-1], is_held]


@cache
def _installed_at() -> int:
    """Another Reknit may read the same files otherwise."""
    sources = (*Path(__file__).parents[1].rglob("*.py"), *bundled("policies").rglob("*.yaml"))
    return max(source.stat().st_mtime_ns for source in sources)
