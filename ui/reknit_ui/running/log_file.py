"""Where a run's log goes, since the terminal is the command's."""

import contextlib
import logging
import os
import time
from functools import partial
from pathlib import Path
from typing import IO

from reknit.basics.folders import make_private
from reknit_ui.cli.proxying.logs import JsonLines, start_logging


class LogFile(logging.Handler):
    """It is opened for each line, so that it comes back with a data folder that was deleted."""

    def __init__(self, data_dir: Path, events: IO[str], *, as_json: bool) -> None:
        super().__init__()
        self.events, self._as_json = events, as_json
        self.path = data_dir / "logs" / f"run-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.getpid()}.log"

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError), self.opened() as file:
            print(self.format(record), file=file)

    def take_over(self) -> None:
        """This process's log comes here from now on, and goes to `events` as JSON."""
        copy = logging.StreamHandler(self.events)
        copy.setFormatter(JsonLines())
        start_logging(as_json=self._as_json, handler=self).addHandler(copy)

    def opened(self) -> IO[str]:
        """A full disk must not keep the command from running."""
        try:
            make_private(self.path.parent)
            return open(
                self.path, "a", encoding="utf-8", errors="backslashreplace", opener=partial(os.open, mode=0o600)
            )
        except OSError:
            return Path(os.devnull).open("a", encoding="utf-8")

    def remove_older(self, max_age: int) -> None:
        for earlier in self.path.parent.glob("run-*.log"):
            with contextlib.suppress(OSError):
                if time.time() - earlier.stat().st_mtime > max_age / 1000:
                    earlier.unlink()
