"""The host's side of a conversation. Each request repeats the history, so only what is new in it is added."""

from collections import defaultdict, deque
from itertools import takewhile
from operator import eq

from reknit.basics.json_paths import Place, indexes_in
from reknit.basics.jsonio import Json, as_objects, as_text
from reknit.basics.plaintext import counted
from reknit.core.interface.events import Item
from reknit.core.interface.notes import ToolChanged
from reknit.core.judging.identity import MODEL_SIDE
from reknit.wire.dialect import Dialect
from reknit.wire.dialects import Parsed
from reknit_ui.view.blocks import TONES, Draft, Group, readable_arguments
from reknit_ui.view.sent import as_json


class History:
    def __init__(self, draft: Draft) -> None:
        self.parsed: Parsed | None = None  # the latest request
        self.given: list[str] = []  # the text and reasoning that the host has had since, and will send back
        self.answer: Group = []  # where that is shown
        self._draft = draft
        self._homes: list[Group] = []  # where each item of the latest history is shown
        self._entries: list[Json] = []  # of that history
        self._entry: Json = {}  # the one that was read last
        self._released: list[tuple[ToolChanged, Group]] = []  # and not yet sent back
        self._calls: dict[str, Group] = {}  # by id

    def expect_call(self, tool: ToolChanged, group: Group) -> None:
        self._released.append((tool, group))
        self._calls[tool.id] = group

    def home_of(self, place: Place, sent: Json) -> Group:
        """Where that part of what was sent is shown. A mend may have moved it, so it is found by its content."""
        assert self.parsed is not None
        dialect, history = self.parsed.dialect, self.parsed.request.history
        index, part, *_ = (*indexes_in(place), 0, 0)
        items = dialect.items_in(sent) if place[0] in (dialect.system_field, dialect.history_field) else []
        if place[0] == dialect.system_field:
            meant = [item for item in items if item.at[0] < 0][index:]
        else:
            meant = [item for item in items if item.at[0] == index and place[1:]]
        for item in sorted(meant, key=lambda item: item.at[1] != part):
            if alike := [(abs(each.at[0] - item.at[0]), at) for at, each in enumerate(history) if each == item]:
                return self._homes[min(alike)[1]]
        return []

    def read(self, parsed: Parsed) -> None:
        before, history = self.parsed.request.history if self.parsed else [], parsed.request.history
        is_whole, self.parsed = parsed.editor.has_whole_history, parsed
        self._entries = parsed.dialect.entries(parsed.source.body)
        kept = sum(takewhile(bool, map(eq, before, history))) if is_whole else 0
        known = defaultdict[object, deque[Group]](deque)
        for item, home in zip(before[kept:], self._homes[kept:], strict=True):
            if is_whole or item.kind == "system":
                known[_identity(item)].append(home)
        homes = [same.popleft() if (same := known.get(_identity(item))) else None for item in history[kept:]]
        if gone := sum(map(len, known.values())) * is_whole:
            self._draft.add(
                "event", f"the host has dropped or rewritten {counted(gone, 'part')} of its history", tone="host"
            )
        given = "".join(self.given)
        self._homes[kept:] = [
            self._new(parsed, item, given) if home is None else home
            for item, home in zip(history[kept:], homes, strict=True)
        ]
        self.given, self._released = [], []

    def _new(self, parsed: Parsed, item: Item, given: str) -> Group:
        if item.kind == "call":
            group = self._calls[item.call_id] = self._call_sent_back(item) or self._said(parsed, item)
            group[0].call_id = group[0].call_id or item.call_id
            return group
        if item.kind in MODEL_SIDE and self.given and not item.is_exempt and item.text.strip() in given:
            return self.answer
        group = self._said(parsed, item)
        group[0].call_id = item.call_id
        if item.kind == "result" and (call := self._calls.get(item.call_id)):
            call += self._draft.groups.pop()
        elif item.kind in MODEL_SIDE and given:
            group[0].note = "as the host sent it back"
        return group

    def _call_sent_back(self, item: Item) -> Group | None:
        """A host may drop a call's id, or give it another."""
        alike = [each for each in self._released if each[0].id == item.call_id or each[0].name == item.name]
        if found := min(alike, key=lambda each: each[0].id != item.call_id, default=None):
            self._released.remove(found)
        return found[1] if found else None

    def _said(self, parsed: Parsed, item: Item) -> Group:
        dialect, (index, part) = parsed.dialect, item.at
        entry = self._entries[index] if index >= 0 else {}
        if entry is not self._entry and (thought := thought_in(dialect, [entry])):
            self._draft.add("reasoning", "reasoning", thought)
        self._entry = entry
        kind = item.kind
        if kind == "call":
            return self._draft.add(kind, item.name or "call", readable_arguments(item.text), "tool")
        if item.is_exempt and kind != "result" and not (item.text or item.media):
            parts = entry.get(dialect.shapes.content_field)
            return self._draft.add(
                "json", kind, as_json(parts[part] if part >= 0 and isinstance(parts, list) else entry)
            )
        described = [each for each in item.media if each.startswith("{")]  # a part that has no address comes as JSON
        refusals = [each for each in _refusals_in(entry) if kind == "assistant" and each not in item.text]
        text = "\n".join(filter(None, [item.text, *refusals, *map(readable_arguments, described)]))
        group = self._draft.add(kind, kind, text, "bad" if item.is_error else TONES.get(kind, "quiet"))
        group[0].media = tuple(each for each in item.media if each not in described)
        group[0].note = "an error" if item.is_error else "" if text.strip() or item.media else "no text"
        return group


def thought_in(dialect: Dialect, entries: list[Json]) -> str:
    """Reasoning that is a field of a message, and so no item of the history. It may be there under two names."""
    found = dialect.shapes.places({dialect.history_field: entries}, "reasoning")
    return next((text for place, text in found.items() if isinstance(text, str) and len(place) == 3), "")


def _refusals_in(entry: Json) -> list[str]:
    """OpenAI keeps these words apart from a message's text, in a field or a part of their own."""
    return [as_text(each.get("refusal")) for each in (entry, *as_objects(entry.get("content")))]


def _identity(item: Item) -> object:
    return item.kind, item.text, item.call_id, item.name, item.media
