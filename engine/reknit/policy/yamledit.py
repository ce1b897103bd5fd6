"""Changes one value in a YAML text, and leaves every other character as it was typed."""

import re
from textwrap import dedent, indent
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, ScalarNode, SequenceNode

from reknit.policy.diagnostics import Span
from reknit.policy.match import flow_yaml
from reknit.policy.tree import Node
from reknit.policy.yamlwrite import policy_yaml

Place = tuple[str | int, ...]
_COMMENT = re.compile(r"(?<=\s)#.*")


def with_value(text: str, place: Place, value: Any) -> str:
    """The place ends in a key, which is added if need be, as is the mapping that holds it."""
    *above, key = place
    mapping = _node_at(text, tuple(above))
    if mapping is None or _is_empty(mapping):
        return with_value(text, tuple(above), {key: value})
    if entry := _entry(mapping, key):
        name, old = entry
        gap = "" if _is_empty(old) or _is_block(old) else text[name.end_mark.index : old.start_mark.index]
        end = _end(text, old, name)
        comments = "".join(f"  {each}" for each in _COMMENT.findall(text[name.end_mark.index : end]) if _is_block(old))
        return _spliced(text, name.end_mark.index, end, f"{gap or ': '}{flow_yaml(value)}{comments}")
    if not mapping.flow_style:
        return _with_lines_below(text, mapping, _block({str(key): value}))
    at = _end(text, *reversed(mapping.value[-1])) if mapping.value else mapping.end_mark.index - 1
    return _spliced(text, at, at, f"{', ' * bool(mapping.value)}{flow_yaml(key)}: {flow_yaml(value)}")


def with_first(text: str, key: str, member: Any) -> str:
    """Puts a member first in a list at the top level."""
    root = _node_at(text, ())
    entry = _entry(root, key)
    if entry is None or (root.flow_style and _is_empty(entry[1])):
        return with_value(text, (key,), [member])
    name, members = entry
    if isinstance(members, SequenceNode) and members.flow_style:
        at = text.index("[", members.start_mark.index) + 1
        return _spliced(text, at, at, flow_yaml(member) + ", " * bool(members.value))
    lines, column = dedent(_block({key: [member]}).partition("\n")[2]), name.start_mark.column + 2
    if _is_block(members):
        column = members.start_mark.column if members.anchor is None else members.value[0].start_mark.column - 2
    else:
        text = _spliced(text, name.end_mark.index, _end(text, members, name), ":")
    at = text.index("\n", name.end_mark.index) + 1  # a comment above the first member is about that member
    return _spliced(text, at, at, indent(lines, " " * column))


def without(text: str, place: Place, note: str = "") -> str:
    """Takes an entry out, but not its comments. With a note, all of it stays as a comment."""
    parent, key = _node_at(text, place[:-1]), place[-1]
    name, value = (parent.value[key],) * 2 if isinstance(key, int) else _entry(parent, key)
    start, end = name.start_mark.index, _end(text, value, name)
    line = text.rfind("\n", 0, start) + 1
    margin = " " * (len(text[line:]) - len(text[line:].lstrip(" ")))
    noted = indent(f"{note}: {text[start:end]}", "# ").split("\n") if note else _COMMENT.findall(text[start:end])
    above = text[:line] + "".join(f"{margin}{each}\n" for each in noted)
    if parent.flow_style or (text[line:start].strip() and isinstance(key, str)):  # it shares its line
        return above + text[line:start] + re.sub(r"\A(\s*, *|\n *)?", "", text[end:], count=1)
    rest, _, below = text[end:].partition("\n")
    return above + (f"{margin}{rest.strip()}\n" if rest.strip() else "") + below


def _node_at(text: str, place: Place) -> Any:
    node = YAML(typ="safe", pure=True).compose(text)
    for step in place:
        node = node.value[step] if isinstance(step, int) else (_entry(node, step) or (None, None))[1]
    return node


def _entry(mapping: Any, key: str | int) -> Any:
    return next((entry for entry in mapping.value if entry[0].value == key), None)


def _is_block(node: Any) -> bool:
    return isinstance(node, MappingNode | SequenceNode) and not node.flow_style


def _is_empty(node: Any) -> bool:
    return isinstance(node, ScalarNode) and str(node.tag).endswith(":null")


def _end(text: str, node: Any, name: Any = None) -> int:
    """The parser counts the blank lines and comments after a block as part of it, and puts no value anywhere."""
    if _is_block(node):
        last = node.value[-1]
        return _end(text, *reversed(last)) if isinstance(node, MappingNode) else _end(text, last)
    if name and _is_empty(node) and not node.value:
        return int(name.end_mark.index + text.startswith(":", name.end_mark.index))
    return len(text[: node.end_mark.index].rstrip())


def _with_lines_below(text: str, mapping: Any, lines: str) -> str:
    at = text.index("\n", _end(text, mapping)) + 1
    return _spliced(text, at, at, indent(lines, " " * mapping.value[0][0].start_mark.column))


def _block(fields: dict[str, Any]) -> str:
    return policy_yaml(Node.of(fields, Span("")), spread=("when",))


def _spliced(text: str, start: int, end: int, new: str) -> str:
    return text[:start] + new + text[end:]
