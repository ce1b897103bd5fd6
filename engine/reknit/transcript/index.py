"""Remembers summaries between runs, so that a large folder is read only once."""

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

from platformdirs import user_cache_path

from reknit import jsonio
from reknit.locks import is_let_go
from reknit.transcript.summary import Summary, recordings_under, summarise

_VERSION = 1


class Index:
    """Only a cache: if it is missing, stale or damaged, the recordings are read again."""

    def __init__(self, root: Path) -> None:
        self._root = root
        name = hashlib.sha256(os.fsencode(root.resolve()) + os.fsencode(root)).hexdigest()[:24]
        self._file = user_cache_path("reknit") / f"index-{_VERSION}-{name}.json"
        self._known: dict[str, tuple[list[int], Summary]] = {}
        with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
            stored = jsonio.loads(self._file.read_bytes())
            self._known = {fields["path"]: (stamp, Summary(**fields)) for stamp, fields in stored}

    def summaries(self) -> list[Summary]:
        """Newest first."""
        current = {}
        for path in recordings_under(self._root):
            stamp, known = _stamp(path), self._known.get(str(path))
            if known and "running" in known[1].statuses:
                stamp.append(is_let_go(path))  # a proxy's death changes nothing else about the file
            current[str(path)] = known if known and known[0] == stamp else (stamp, summarise(path))
        changed, self._known = current != self._known, current
        if changed and self._root.is_dir():
            with contextlib.suppress(OSError):
                self._save()
        return sorted((summary for _, summary in current.values()), key=lambda each: -each.started)

    def _save(self) -> None:
        self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self._file.parent, delete=False) as file:  # readable by its owner only
            file.write(jsonio.dumps([(stamp, vars(summary)) for stamp, summary in self._known.values()]))
        Path(file.name).replace(self._file)


def _stamp(path: Path) -> list[int]:
    try:
        status = path.stat()
    except OSError:
        return []
    return [status.st_mtime_ns, status.st_size, status.st_mode]
