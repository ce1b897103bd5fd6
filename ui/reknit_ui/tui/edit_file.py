"""The file that holds the user's edit of a policy."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from textual.app import App

from reknit.lab.baseline import DRAFT_FILE


class EditorError(Exception):
    pass


class EditFile:
    def __init__(self) -> None:
        self.path: Path | None = None
        self._seen_at = 0

    def start(self, text: str) -> None:
        """The file before it is left in place, since it may hold the fix that the user came for."""
        self.path = Path(tempfile.mkdtemp(prefix="reknit-"), DRAFT_FILE)
        self.path.write_text(text, encoding="utf-8")

    def run_editor(self) -> None:
        """Raises EditorError."""
        editor = os.environ.get("EDITOR") or os.environ.get("VISUAL") or "vi"
        try:
            subprocess.run([*shlex.split(editor), str(self.path)], check=False)
        except (OSError, ValueError) as error:
            raise EditorError(f"Cannot run `{editor}`: {error}. Set EDITOR.") from error

    def mark_as_seen(self) -> None:
        self._seen_at = self._saved_at()

    def was_saved_since(self) -> bool:
        return self._saved_at() != self._seen_at

    def _saved_at(self) -> int:
        """Some editors remove the file for a moment while they save it."""
        try:
            return self.path.stat().st_mtime_ns if self.path else 0
        except OSError:
            return self._seen_at


class AppWithEdit(App[None]):
    """The edit belongs to the application, so that it goes with the user from one recording to the next."""

    def __init__(self) -> None:
        super().__init__()
        self.edit = EditFile()
