"""Reads YAML into a located tree, within limits that keep a hostile file cheap to refuse."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.reader import ReaderError

from reknit.policy.diagnostics import ODD_SPACE, Diagnostic, PolicyError, Span, odd_space_fix
from reknit.policy.tree import Node
from reknit.policy.yamlslips import PARSER_ERRORS, find_slip, in_plain_words, slips_behind

MAX_BYTES = 512 * 1024
MAX_DEPTH = 32
MAX_VALUES = 100_000
_INTEGER_BITS = 63  # a recording holds its policy as JSON, where a longer number would not come back the same
_CHARACTERS_PER_VALUE = 100  # long text counts as several values, so aliases cannot multiply it without limit
_ODD_LAYOUT = re.compile(rf"[ -]*(?:[\w.-]+: *)?({ODD_SPACE})")
_TYPED_SCALARS = {f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float")}


def read_text(path: Path, label: str) -> str:
    def refuse(message: str, fix: str, line: int = 0) -> PolicyError:
        return PolicyError(Diagnostic("unreadable", message, Span(label, line), fix))

    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise refuse(f"cannot read the file: {error.strerror}", "check the path and its permissions") from None
    if len(data) > MAX_BYTES:
        raise refuse(f"the file is larger than {MAX_BYTES // 1024} KB", "check that this is the right file")
    try:
        return data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8")
    except UnicodeDecodeError as error:
        raise refuse("the file is not UTF-8 text", "save it as UTF-8", data.count(b"\n", 0, error.start) + 1) from None


@lru_cache(maxsize=64)
def parse_yaml(text: str, label: str, *, is_ours: bool = False) -> tuple[Node, tuple[Diagnostic, ...]]:
    """The tree, with the problems that did not stop the parse. Any other raises PolicyError.

    The parser in C is several times as fast, but knows only YAML 1.1, so it is given only the files that we ship.
    """
    builder = _Builder(normalised(text), label, YAML(typ="safe", pure=not is_ours))
    fix = "indent with spaces, close every bracket, and quote text that holds `: `, `#` or starts with `*` or `{`"
    try:
        return builder.document(), tuple(builder.problems)
    except MarkedYAMLError as error:
        span = builder.span(error.problem_mark, error.problem_mark)
        if found := builder.paste_damage(span) or builder.missing_character(span):
            raise PolicyError(found) from None
        message = ", ".join(filter(None, [error.context, error.problem]))
        message, fix = in_plain_words(message) or (message, fix)
        if re.search("simple key|quoted scalar|flow (mapping|sequence)", error.context or "") and "escape" not in str(
            error.problem
        ):
            span = builder.span(error.context_mark, error.context_mark)  # where it began
    except ReaderError as error:
        message, span = f"it holds the control character U+{error.character:04X}", builder.span_at(error.position)
    except PARSER_ERRORS as error:
        message, span = str(error).partition("\n")[0], Span(label)
    raise PolicyError(Diagnostic("syntax", f"this is not valid YAML: {message}", span, fix))


def normalised(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def traced_to_slips(problems: list[Diagnostic], text: str, label: str) -> list[Diagnostic]:
    """Where one missing character explains the problems of an entry in that text, it is named in their place."""

    def line_of(problem: Diagnostic) -> int:
        return problem.span.line - 1 if problem.span.file == label and problem.code != "syntax" else -1

    lines = normalised(text).split("\n")
    if refused := set(map(line_of, problems)) - {-1}:
        for stretch, slip in slips_behind(lines, refused):
            problems = [*(each for each in problems if line_of(each) not in stretch), slip.diagnostic(lines, label)]
    return problems


class _Builder:
    """Works from parser events, so that it can stop at a limit before the parser has done the work."""

    def __init__(self, text: str, label: str, yaml: YAML) -> None:
        self.problems: list[Diagnostic] = []
        self._label = label
        self._lines = text.split("\n")
        self._yaml = yaml
        self._events: Iterator[Any] = self._yaml.parse(text)
        self._anchors: dict[str, tuple[Node, int, int]] = {}
        self._values = 0
        self._deepest = 0

    def document(self) -> Node:
        root = None
        for event in self._events:
            if isinstance(event, events.NodeEvent):
                if root is not None:
                    raise self._refuse("syntax", event, "the file holds a second YAML document", "keep one per file")
                root = self._node(event, 1)
        return root or Node(None, Span(self._label))

    def span(self, start: Any, end: Any) -> Span:
        line = min(start.line, len(self._lines) - 1)
        text = self._lines[line]
        stop = end.column if end.line == line else len(text)
        return Span(self._label, line + 1, start.column + 1, stop - start.column, text)

    def span_at(self, position: int) -> Span:
        *above, start = "\n".join(self._lines)[:position].split("\n")
        return Span(self._label, len(above) + 1, len(start) + 1, 1, self._lines[len(above)])

    def paste_damage(self, stop: Span) -> Diagnostic | None:
        """The parser stops at a fence, or up to a line after an odd space, and names neither."""
        if stop.text.lstrip().startswith("```"):
            return Diagnostic("syntax", "this line is a Markdown fence, not YAML", stop, "delete the lines of ```")
        for line in range(max(1, stop.line - 1), stop.line + 1):
            if found := _ODD_LAYOUT.match(text := self._lines[line - 1]):
                span = Span(self._label, line, found.end(), 1, text)
                return Diagnostic("syntax", "this is not a plain space", span, odd_space_fix(found[1]))
        return None

    def missing_character(self, stop: Span) -> Diagnostic | None:
        if (slip := find_slip(self._lines, stop.line - 1)) is None:
            return None
        found = slip.diagnostic(self._lines, self._label)
        return replace(found, message=f"this is not valid YAML: {found.message}")

    def _node(self, event: Any, depth: int) -> Node:
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                message = f"the alias `*{event.anchor}` has no finished anchor before it"
                raise self._refuse("syntax", event, message, "define the anchor first, or quote the text")
            node, values, height = self._anchors[event.anchor]
            self._count(event, values, depth + height)
            return node
        values_before, deepest_before, self._deepest = self._values, self._deepest, 0
        self._count(event, 1 + len(getattr(event, "value", "")) // _CHARACTERS_PER_VALUE, depth)
        if isinstance(event, events.ScalarEvent):
            node = Node(self._scalar(event), self.span(event.start_mark, event.end_mark))
        elif isinstance(event, events.SequenceStartEvent):
            node = self._sequence(event, depth)
        else:
            node = self._mapping(event, depth)
        if event.anchor:
            self._anchors[event.anchor] = node, self._values - values_before, self._deepest - depth
        self._deepest = max(self._deepest, deepest_before)
        return node

    def _count(self, event: Any, values: int, depth: int) -> None:
        self._values += values
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise self._refuse("limit", event, f"nesting is deeper than {MAX_DEPTH} levels", "flatten it")
        if self._values > MAX_VALUES:
            message = f"the file expands to more than {MAX_VALUES:,} values"
            raise self._refuse("limit", event, message, "use fewer aliases of aliases")

    def _scalar(self, event: Any) -> Any:
        if event.tag is not None:
            raise self._refuse("syntax", event, "YAML tags are not supported", "remove the tag, or quote the text")
        tag = self._yaml.resolver.resolve(ScalarNode, event.value, event.implicit)
        if str(tag) not in _TYPED_SCALARS or len(event.value) > _CHARACTERS_PER_VALUE:
            return event.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        try:
            value = self._yaml.constructor.construct_object(ScalarNode(tag, event.value))
        except ValueError:
            return event.value
        if type(value) is int and value.bit_length() > _INTEGER_BITS:
            raise self._refuse("limit", event, "this number is too large", "use a smaller one, or quote it as text")
        return value

    def _sequence(self, start: Any, depth: int) -> Node:
        members = []
        while not isinstance(event := next(self._events), events.SequenceEndEvent):
            members.append(self._node(event, depth + 1))
        return Node(members, self.span(start.start_mark, event.end_mark))

    def _mapping(self, start: Any, depth: int) -> Node:
        fields: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        while not isinstance(event := next(self._events), events.MappingEndEvent):
            key = self._node(event, depth + 1)
            name, value = str(key.plain()), self._node(next(self._events), depth + 1)
            if name == "<<":
                for source in value.one_or_many:
                    merged = source.fields | merged
            elif name in fields:
                fix = f"merge it with the one on line {fields[name].label.line}"
                self.problems.append(Diagnostic("duplicate-key", f"`{name}` is given twice", key.span, fix))
            else:
                fields[name] = replace(value, key_span=key.span, span=key.span if value.value is None else value.span)
        return Node(merged | fields, self.span(start.start_mark, event.end_mark))

    def _refuse(self, code: str, event: Any, message: str, fix: str) -> PolicyError:
        return PolicyError(Diagnostic(code, message, self.span(event.start_mark, event.end_mark), fix))
