"""The pieces that a conversation is read in, and how they fold."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from reknit.basics import jsonio
from reknit.basics.plaintext import counted, inert, one_line
from reknit_ui.view.tones import Tone

WINDOW = 40  # how many blocks are drawn at a time, on each side of the selected one
TONES: dict[str, Tone] = {"user": "host", "assistant": "plain"}

# Not SVG, which can hold scripts and addresses.
_RASTER = re.compile(r"data:image/(?:png|jpeg|gif|webp);base64,[A-Za-z0-9+/]+={0,2}")
_DATA = re.compile(r"data:([^;,]*)[^,]*,")
_LINE = re.compile(r"[^\n]+\n*")  # with the empty ones after it
_MIDDLE_OF_A_LONG_LINE = re.compile(r"(?m)(?<=^.{270})(.{180,})(?=.{90}$)")
_JSON = ("json", "pointer", "before", "after")
_ASIDES = ("system", "reasoning", "call", "result", "attachment")
_LINES_OF_AN_ASIDE, _LINES, _LINES_OF_JSON, _LAST_LINES = 7, 14, 200, 3
_LINE_LENGTH, _DEEPEST = 90, 8


@dataclass(frozen=True, slots=True)
class Attachment:
    label: str
    image: str = ""  # its data, if that is safe to draw


@dataclass(frozen=True, slots=True)
class Stretch:
    text: str
    more: str = ""  # what stands in its place, if it folds


@dataclass(frozen=True, slots=True)
class Shown:
    """All text here is safe to print."""

    kind: str
    step: int
    title: str
    tone: Tone
    note: str
    stretches: tuple[Stretch, ...]
    attachments: tuple[Attachment, ...]
    is_unseen: bool
    pointed_at: str
    leads_to: int | None


@dataclass(slots=True, eq=False)
class Block:
    kind: str
    step: int  # at which it was first sent or heard
    title: str
    text: str = ""
    tone: Tone = "quiet"
    note: str = ""
    media: tuple[str, ...] = ()
    is_unseen: bool = False  # by the host
    pointed_at: str = ""  # by an error
    leads_to: int | None = None  # the place of the block that this one speaks of
    call_id: str = ""

    def shown(self) -> Shown:
        text = self.text.replace("\r\n", "\n").strip("\n")
        return Shown(
            kind=self.kind,
            step=self.step,
            title=one_line(self.title),
            tone=self.tone,
            note=one_line(self.note, 400),
            stretches=tuple(_stretches(_parted(text, self.kind))),
            attachments=tuple(map(_attachment, self.media)),
            is_unseen=self.is_unseen,
            pointed_at=one_line(self.pointed_at),
            leads_to=self.leads_to,
        )


Group = list[Block]  # a call is joined by its result, and a passage may be split


class Draft:
    """A conversation while it is being read."""

    def __init__(self) -> None:
        self.step = 0
        self.groups: list[Group] = []

    def add(self, kind: str, title: str, text: str = "", tone: Tone = "quiet", note: str = "") -> Group:
        self.groups.append(group := [Block(kind, self.step, title, text, tone, note)])
        return group


def readable_arguments(text: str) -> str:
    """Without JSON's escapes, which would put a file's whole content on one line."""
    given = jsonio.object_in(text)
    return text if given is None or jsonio.is_deeper_than(given, _DEEPEST) else "\n".join(_outline(given))


def _outline(value: Any) -> Iterator[str]:
    if not isinstance(value, dict | list):
        yield from (value if value and isinstance(value, str) else jsonio.dumps(value).decode()).split("\n")
    elif isinstance(value, list):
        for member in value:
            yield from (("  " if at else "- ") + line for at, line in enumerate([*_outline(member)] or [str(member)]))
    else:
        for name, member in value.items():
            lines = [*_outline(member)] or [str(member)]
            is_short = len(lines) == 1 and not (member and isinstance(member, dict | list))
            yield from [f"{name}: {lines[0]}"] if is_short else [f"{name}:", *(f"  {line}" for line in lines)]


def _parted(text: str, kind: str) -> list[str]:
    """Every second part folds. JSON keeps each key in sight, since any may be the one that was refused.

    Other text keeps its end, which is where a command fails and an answer is cut.
    """
    if kind in _JSON and text.count("\n") < _LINES_OF_JSON:
        return _MIDDLE_OF_A_LONG_LINE.split(text)
    lines = _LINES_OF_AN_ASIDE if kind in _ASIDES else _LINES
    if text.count("\n") < lines + 3 and len(text) < (lines + 3) * _LINE_LENGTH:
        return [text]
    first = lines - _LAST_LINES
    head = "".join(text[: first * _LINE_LENGTH].splitlines(keepends=True)[:first])
    tail = "".join(_LINE.findall(text[len(head) :][-_LAST_LINES * _LINE_LENGTH :])[-_LAST_LINES:])
    return [head, text[len(head) : len(text) - len(tail)], tail]


def _stretches(parts: list[str]) -> Iterator[Stretch]:
    for at, part in enumerate(parts):
        if part:
            lines = part.count("\n")
            more = counted(lines, "more line") if lines > 1 else counted(len(part), "more character")
            yield Stretch(inert(part), more if at % 2 else "")


def _attachment(address: str) -> Attachment:
    if data := _DATA.match(address):
        label = (
            f"{one_line(data[1], 60) or 'data'}, {counted((len(address.rstrip('=')) - data.end()) * 3 // 4, 'byte')}"
        )
        return Attachment(label, address if _RASTER.fullmatch(address) else "")
    return Attachment(one_line(address, 400))
