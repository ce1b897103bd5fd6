"""Draws the diagrams in docs/design.md from the core's tables of legal moves."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from reknit.core.lifecycle import THREAD_MOVES, TOOL_MOVES

PAGE = Path(__file__).resolve().parent.parent / "docs" / "design.md"


def render() -> str:
    diagrams = iter([_diagram({move: meaning for move, (_, meaning) in THREAD_MOVES.items()}), _diagram(TOOL_MOVES)])
    return re.sub(r"```mermaid\n.*?```", lambda _: next(diagrams), PAGE.read_text(encoding="utf-8"), flags=re.DOTALL)


def _diagram(moves: Mapping[Any, str]) -> str:
    lines = [f"    {before} --> {after}: {meaning}" for (before, after), meaning in moves.items()]
    return "\n".join(["```mermaid", "stateDiagram-v2", "    direction LR", *lines, "```"])


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
