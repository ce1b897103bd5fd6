"""Problems in a YAML file, each with its place and a fix."""

import difflib
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from reknit.basics.errors import InputError

ODD_SPACE = "[\xa0\u2000-\u200b\u202f\u205f\u3000]"  # web pages and input methods put these where a space was meant


@dataclass(frozen=True)
class Span:
    """A stretch of one line. Lines and columns count from 1; line 0 means the file as a whole."""

    file: str
    line: int = 0
    column: int = 1
    width: int = 1
    text: str = field(default="", repr=False)

    def without_text(self) -> "Span":
        """For a line that may hold a secret."""
        return Span(self.file, self.line, self.column)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass(frozen=True)
class Diagnostic:
    code: str
    message: str
    span: Span
    fix: str
    severity: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        span = self.span
        gutter = " " * len(str(span.line))
        lines = [f"{self.severity}[{self.code}]: {self.message}"]
        lines.append(f"{gutter}--> {span}:{span.column}" if span.line else f"{gutter}--> {span}")
        if span.text:
            start = max(0, span.column - 80)
            excerpt = span.text[start : start + 160].replace("\t", " ")
            indent = span.column - 1 - start
            lines.append(f"{span.line or ' '} | {excerpt}")
            lines.append(f"{gutter} | {' ' * indent}{'^' * max(1, min(span.width, len(excerpt) - indent))}")
        return "\n".join([*lines, f"help: {self.fix}"])

    def as_json(self) -> dict[str, Any]:
        return {
            "severity": self.severity,
            "code": self.code,
            "message": self.message,
            "file": self.span.file,
            "line": self.span.line,
            "column": self.span.column,
            "fix": self.fix,
        }


class PolicyError(InputError):
    """A policy, or another YAML file of Reknit's, cannot be used. The text lists every problem found."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__("\n\n".join(map(str, diagnostics)))
        self.diagnostics = diagnostics


class MistakeError(ValueError):
    """Raised by a value's validator, which does not know where the value was written."""

    def at(self, span: Span) -> Diagnostic:
        code, message, fix = self.args
        return Diagnostic(code, message, span, fix)


def suggest(word: object, known: Iterable[str]) -> str:
    """The nearest spelling if there is one, or else the choices."""
    if found := re.search(ODD_SPACE, str(word)):
        return odd_space_fix(found[0])
    choices = list(known)
    for spelling in (str(word), unicodedata.normalize("NFKC", str(word)).casefold()):
        if nearest := difflib.get_close_matches(spelling, choices, n=1):
            return f"did you mean `{nearest[0]}`?"
    return f"use one of: {', '.join(choices)}" if choices else "there is none to choose from here"


def odd_space_fix(character: str) -> str:
    return f"replace U+{ord(character):04X} with a plain space; it looks like one, but YAML reads it as text"


def with_quotes_hint(expected: str, given: object) -> str:
    """Adds to a fix such as "expected a number" when the value is one, in quotes."""
    pattern = "(?i:true|false)" if "`true`" in expected else r"[0-9]+(\.[0-9]+)?" if "number" in expected else None
    is_quoted = pattern and isinstance(given, str) and re.fullmatch(pattern, given)
    return f"{expected}; write it without quotes" if is_quoted else expected


def in_file_order(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    return sorted(dict.fromkeys(diagnostics), key=lambda found: (found.span.file, found.span.line, found.span.column))
