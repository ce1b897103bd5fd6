"""The file that holds the user's edit of a policy, and its earlier versions."""

import os
import shlex
import subprocess
import tempfile
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Literal

from textual.app import App

from reknit.lab.baseline import DRAFT_FILE
from reknit.lab.redrafting import Earlier
from reknit.policy.yamlread import read_text


class EditFile:
    def __init__(self) -> None:
        self.path: Path | None = None
        self.drafted: Earlier = {}
        self._past: list[str] = []
        self._undone: list[str] = []
        self._text = ""

    def read(self) -> str:
        """Each text that is found there becomes a version. Raises PolicyError."""
        if self.path and (text := read_text(self.path, str(self.path))) != self._text:
            # What was undone is not dropped, as editors drop it: it goes back into the past.
            self._past += filter(None, [*reversed(self._undone), self._text])
            self._text, self._undone = text, []
        return self._text

    def write(self, text: str) -> None:
        """Raises PolicyError and OSError, as does `step`."""
        if text != self.read():
            self._save(text)
            self.read()

    def step(self, way: Literal["undo", "redo"]) -> bool:
        self.read()
        towards, behind = (self._past, self._undone) if way == "undo" else (self._undone, self._past)
        if not towards:
            return False
        self._save(towards[-1])
        behind.append(self._text)
        self._text = towards.pop()
        return True

    def beside(self, name: str, text: str) -> Path:
        """A file of that name that holds something else is left alone. Raises OSError."""
        assert self.path is not None
        first = self.path.with_name(name)
        paths = chain([first], (first.with_stem(f"{first.stem}-{number}") for number in count(2)))
        path = next(each for each in paths if not each.exists() or each.read_bytes() == text.encode())
        path.write_bytes(text.encode())
        return path

    def _save(self, text: str) -> None:
        self.path = self.path or Path(tempfile.mkdtemp(prefix="reknit-"), DRAFT_FILE)
        self.path.write_bytes(text.encode())

    def run_editor(self) -> None:
        """Raises OSError."""
        editor = os.environ.get("EDITOR") or os.environ.get("VISUAL") or "vi"
        try:
            subprocess.run([*shlex.split(editor), str(self.path)], check=False)
        except (OSError, ValueError) as error:
            raise OSError(f"Cannot run `{editor}`: {error}. Set EDITOR.") from error

    def saved_at(self) -> int | None:
        """None while there is no file: some editors remove it for a moment as they save it."""
        with suppress(OSError):
            return self.path.stat().st_mtime_ns if self.path else None
        return None


class AppWithEdit(App[None]):
    """The edit belongs to the application, so that it goes with the user from one recording to the next."""

    def __init__(self) -> None:
        super().__init__()
        self.edit = EditFile()
