"""Finds the data folders that ship with Reknit."""

from functools import cache
from pathlib import Path


@cache
def bundled(folder: str) -> Path:
    """A wheel holds the folder inside the package; a checkout holds it at the repository's root."""
    package = Path(__file__).resolve().parents[1]
    installed = package / "_data" / folder
    return installed if installed.is_dir() else package.parents[1] / folder
