"""Keeps what was loaded from files in step with them."""

import logging
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from reknit.basics.plaintext import one_line
from reknit.policy.diagnostics import PolicyError
from reknit.policy.yamlread import read_text
from reknit.proxy.config.options import ConfigError

_log = logging.getLogger("reknit")


class FromFiles(Protocol):
    @property
    def files(self) -> Mapping[str, str]:
        """The text of each file that was read, by path."""


Loaded = TypeVar("Loaded", bound=FromFiles)


class Watched(Generic[Loaded]):
    """Compares text, not times or inodes, so a save by rename or a swapped link is an edit like any other."""

    def __init__(self, load: Callable[[], Loaded], describe: Callable[[Loaded], str]) -> None:
        self.current = load()
        self._load = load
        self._describe = describe
        self._last_seen: dict[str, str | None] = dict(self.current.files)
        self._reported = ""
        self._can_change = all(Path(path).is_file() for path in self.current.files)  # a pipe is read only once

    def refresh(self) -> None:
        if not self._can_change:
            return
        texts = _texts(self.current.files)
        is_settled, self._last_seen = texts == self._last_seen, texts
        if not is_settled:
            return  # an editor may be half-way through saving
        # After a failure every look loads again, since the fault may be in a file that is newly named.
        if texts == self.current.files and not self._reported:
            return
        try:
            loaded = self._load()
        except PolicyError as error:
            # Without the quoted lines, since they can hold a key.
            self._report("; ".join(f"{each.span}: {each.message} ({each.fix})" for each in error.diagnostics))
        except ConfigError as error:
            self._report(str(error))
        else:
            if all(texts.get(path, text) == text for path, text in loaded.files.items()):
                self._take_up(loaded)

    def _take_up(self, loaded: Loaded) -> None:
        if self._describe(loaded) != self._describe(self.current) or self._reported:
            _log.info("reloaded %s", one_line(self._describe(loaded)))
        self.current, self._last_seen, self._reported = loaded, dict(loaded.files), ""

    def _report(self, problems: str) -> None:
        if problems != self._reported:
            self._reported = problems
            kept = one_line(self._describe(self.current))
            _log.error("invalid edit, so %s stays: %s", kept, one_line(problems, 1000))


def _texts(paths: Iterable[str]) -> dict[str, str | None]:
    texts: dict[str, str | None] = {}
    for path in paths:
        try:
            texts[path] = read_text(Path(path), path)
        except PolicyError:
            texts[path] = None
    return texts
