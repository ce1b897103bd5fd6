"""A small palette of meanings. Each also has a mark, so that nothing relies on colour alone."""

from typing import Literal

Tone = Literal["plain", "quiet", "host", "tool", "rule", "good", "warn", "bad"]

STYLES: dict[Tone, str] = {
    "plain": "",
    "quiet": "dim",
    "host": "blue",
    "tool": "magenta",
    "rule": "cyan",
    "good": "green",
    "warn": "yellow",
    "bad": "red",
}
STATUS_TONES: dict[str, Tone] = {
    "completed": "good",
    "running": "host",
    "incomplete": "warn",
    "interrupted": "warn",
    "cancelled": "warn",
    "unknown": "warn",
    "discarded": "quiet",
    "failed": "bad",
    "unreadable": "bad",
}
_MARKS = {"completed": "✓", "running": "●", "failed": "✗", "unreadable": "✗", "unknown": "?"}


def marked(status: str) -> str:
    return f"{_MARKS.get(status, '!')} {status}"
