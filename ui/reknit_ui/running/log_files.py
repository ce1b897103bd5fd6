"""Where a run's log goes, since the terminal is the command's."""

import contextlib
import os
import sys
import time
from functools import partial
from pathlib import Path
from typing import IO

from reknit.folders import make_private
from reknit.plaintext import inert


def new_log(data_dir: Path, keep_for: int) -> IO[str]:
    """Earlier logs go when their recordings would. A full disk does not keep the command from running."""
    folder = data_dir / "logs"
    try:
        make_private(folder)
        for earlier in folder.glob("run-*.log"):
            with contextlib.suppress(FileNotFoundError):
                if time.time() - earlier.stat().st_mtime > keep_for / 1000:
                    earlier.unlink()
        name = f"run-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.getpid()}.log"
        return open(folder / name, "a", opener=partial(os.open, mode=0o600))
    except OSError as error:
        print(inert(f"warning: cannot keep a log in {folder}: {error.strerror}"), file=sys.stderr)
        return Path(os.devnull).open("a")
