"""Folders that hold people's prompts."""

from pathlib import Path


def make_private(folder: Path) -> None:
    """Make what is missing of it, for its owner only. `mkdir(parents=True)` would leave the parents open to all."""
    if not folder.is_dir():
        if folder.parent != folder:
            make_private(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
