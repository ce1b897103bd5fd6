"""How the commands find and open the recordings that they are given."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from reknit.transcript.opening import open_recording
from reknit.transcript.records import Recording, watching
from reknit_ui.cli.common import FINDINGS, WRONG_USAGE, data_folder, stop, warn
from reknit_ui.cli.progress import progress

NONE_YET = "No recordings in {}. `reknit run` and `reknit serve` make them, and `reknit demo` makes a few to look at."

Where = Annotated[
    Path | None, typer.Argument(help="A recording or a folder. Default: your recordings, or else the examples.")
]
Terms = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[PATH] [FILTER]...",
        help="A folder or a recording (default: your recordings), then terms such as status:failed class:eof "
        "host:codex attempts:>1 since:2h until:1h, or words. A leading - excludes; put -- before the first such term.",
    ),
]


def none_matches(recordings: str, hints: list[str]) -> str:
    return " ".join([f"No turn in {recordings} matches.", *(hints or ["Try fewer terms."])])


def recordings_folder(data_dir: Path | None) -> Path:
    return data_folder(data_dir) / "transcripts"


def find_recording(given: Path, data_dir: Path | None, *, missing: int = FINDINGS) -> Path:
    """A path as it is, or a name as `reknit list` prints it. A name that leads nowhere exits with `missing`."""
    found = _found(given, data_dir)
    if found is None and given.name == str(given):
        where = f"here or in {recordings_folder(data_dir)}"
        stop(f"cannot read {given}: there is no file or folder of that name, {where}", missing)
    return found or given


def find_recordings(given: Path | None, data_dir: Path | None, *, missing: int = FINDINGS) -> Path:
    """For a command that also takes a folder, and would take a missing one for an empty one."""
    if given is None:
        return recordings_folder(data_dir)
    path = find_recording(given, data_dir, missing=missing)
    return path if os.path.lexists(path) else stop(f"there is no file or folder {path}", missing)


def path_and_filter(
    terms: list[str] | None, data_dir: Path | None, *, missing: int = FINDINGS
) -> tuple[Path | None, list[str]]:
    first, *rest = terms or [""]
    if first and (path := _found(Path(first), data_dir)):
        return path, rest
    if first.endswith(".jsonl") and is_plain_word(first):
        return find_recordings(Path(first), data_dir, missing=missing), rest
    if "/" in first and is_plain_word(first):
        quoted = shlex.quote(f'"{first}"')
        stop(f"there is no file or folder {Path(first)}; to search for that text, write {quoted}", missing)
    return None, terms or []


def is_plain_word(term: str) -> bool:
    """It could be a mistyped path, as a filter's term or a pasted sentence could not."""
    return not re.search(r'^-|[\s:"]', term)


@contextmanager
def replaying(file: Path) -> Iterator[Recording]:
    """Opens it, counts its events as they are read, and then warns of any damage. Raises RecordingError."""
    with progress("Replaying", "events") as advance:
        recording = open_recording(file)
        records = recording.records
        recording.records = lambda: watching(records(), lambda _: advance(1))
        yield recording
    recording.records = records
    for warning in recording.warnings:
        warn(f"{file}: {warning}")


def check_read(root: Path, files: int, warnings: list[str], skipped: list[str]) -> None:
    """`files` were read. `skipped` says why, for each of the others."""
    for complaint in (*warnings, *(f"skipped: {why}" for why in skipped)):
        warn(complaint)
    if not files:
        stop(f"{root} holds no recording that can be read", WRONG_USAGE)


def _found(given: Path, data_dir: Path | None) -> Path | None:
    # Not `Path.exists`, which raises if a name is too long or its folder is closed to us.
    named = recordings_folder(data_dir) / given
    return given if os.path.lexists(given) else named if os.path.isfile(named) else None  # noqa: PTH113
