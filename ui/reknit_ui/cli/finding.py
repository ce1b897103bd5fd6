"""How the commands find the recordings that they are given."""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from reknit.plaintext import inert
from reknit_ui.cli.common import FINDINGS, WRONG_USAGE, data_folder, stop

NONE_YET = "No recordings in {}. `reknit run` and `reknit serve` make them, and `reknit demo` makes a few to look at."
NONE_MATCHES = "None of the {} matches. Try fewer terms."

Terms = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[PATH] [FILTER]...",
        help="A folder or a recording (default: your recordings), then terms such as status:failed class:eof "
        "host:codex attempts:>1 since:2h, or words. A leading - excludes; put -- before the first such term.",
    ),
]


def recordings_folder(data_dir: Path | None) -> Path:
    return data_folder(data_dir) / "transcripts"


def find_recording(given: Path, data_dir: Path | None, *, missing: int = FINDINGS) -> Path:
    """A path as it is, or a name as `reknit list` prints it. A name that leads nowhere exits with `missing`."""
    found = _found(given, data_dir)
    if found is None and given.name == str(given):
        where = f"here or in {recordings_folder(data_dir)}"
        stop(f"cannot read {given}: there is no file or folder of that name, {where}", missing)
    return found or given


def find_recordings(given: Path, data_dir: Path | None, *, missing: int = FINDINGS) -> Path:
    """For a command that also takes a folder, and would take a missing one for an empty one."""
    path = find_recording(given, data_dir, missing=missing)
    return path if os.path.lexists(path) else stop(f"there is no file or folder {path}", missing)


def path_and_filter(
    terms: list[str] | None, data_dir: Path | None, *, missing: int = FINDINGS
) -> tuple[Path | None, list[str]]:
    first, *rest = terms or [""]
    looks_like_path = ":" not in first and not first.startswith("-") and ("/" in first or first.endswith(".jsonl"))
    if first and (looks_like_path or _found(Path(first), data_dir)):
        return find_recordings(Path(first), data_dir, missing=missing), rest
    return None, terms or []


def read_all(root: Path, files: Sequence[Path], read: Callable[[Path], list[str]]) -> tuple[int, int]:
    """How many files were read, and how many were reported and skipped."""
    from rich.console import Console
    from rich.progress import track

    from reknit.transcript.records import RecordingError

    bar, skipped = Console(stderr=True), 0
    for file in track(files, "Replaying", console=bar, transient=True, disable=not bar.is_terminal):
        try:
            complaints = [f"{file}: {warning}" for warning in read(file)]
        except RecordingError as error:
            complaints, skipped = [f"skipped: {error}"], skipped + 1
        for complaint in complaints:
            print(inert(f"warning: {complaint}"), file=sys.stderr)
    if len(files) == skipped:
        stop(f"{root} holds no recording that can be read", WRONG_USAGE)
    return len(files) - skipped, skipped


def _found(given: Path, data_dir: Path | None) -> Path | None:
    # Not `Path.exists`, which raises if a name is too long or its folder is closed to us.
    named = recordings_folder(data_dir) / given
    return given if os.path.lexists(given) else named if os.path.isfile(named) else None  # noqa: PTH113
