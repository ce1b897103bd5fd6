"""Puts one choice's tool calls together from their fragments, in the many forms that backends send.

The fragments are held until the answer ends. So one that clients would misread is put right where it waits, and any
other reaches the host as it came.
"""

from dataclasses import dataclass, field

from reknit.basics import jsonio
from reknit.basics.jsonio import Json, as_object, as_text
from reknit.wire.dialect import is_whole_json
from reknit.wire.forms import said_once
from reknit.wire.grammar import Grammar, add_late
from reknit.wire.sse import Event, Packed


@dataclass(slots=True)
class Fragment:
    """An entry of `tool_calls`, and the chunk that will carry it to the host."""

    part: Json
    event: Event

    @property
    def inner(self) -> Json:
        return as_object(self.part.get("function") or self.part.get("custom"))

    @property
    def index(self) -> int | None:
        index = self.part.get("index")
        return index if type(index) is int else None

    @property
    def id(self) -> str:
        return as_text(self.part.get("id"))

    @property
    def name(self) -> str:
        return as_text(self.inner.get("name"))

    @property
    def text(self) -> str:
        return as_text(self.inner.get("arguments") or self.inner.get("input"))


@dataclass(slots=True)
class Call:
    key: str
    index: int
    id: str = ""
    name: str = ""
    fragments: list[Fragment] = field(default_factory=list)
    plain: list[Packed] = field(default_factory=list)  # the chunks that bring nothing but more of the arguments
    texts: list[str] = field(default_factory=list)  # of both
    is_odd: bool = False
    takes_free_text: bool = False

    @property
    def arguments(self) -> str:
        return "".join(self.texts)

    @property
    def seems_whole(self) -> bool:
        """Asked for each fragment from some backends, so the arguments are parsed only if they end as JSON does."""
        last = next((text.rstrip()[-1] for text in reversed(self.texts) if text.strip()), "")
        return (len(self.texts) < 3 or last in ("}", "]")) and is_whole_json(self.arguments or "{")

    def add(self, fragment: Fragment) -> None:
        name, has_other_id = fragment.name, bool(fragment.id and self.id and fragment.id != self.id)
        # Some clients keep the first name and others join them all. A name that comes with its id restates the call.
        is_misplaced = bool(name and self.fragments) and (not self.name or (name == self.name and not fragment.id))
        self.is_odd = self.is_odd or has_other_id or is_misplaced
        self.id = self.id or fragment.id
        self.name += name if name != self.name else ""
        self.takes_free_text = self.takes_free_text or "custom" in fragment.part
        self.fragments.append(fragment)
        self.texts.append(fragment.text)

    def add_plain(self, text: str, event: Event) -> Packed:
        self.texts.append(text)
        self.plain.append(packed := Packed(event))
        return packed

    def settle(self, grammar: Grammar) -> bool:
        """Put the fragments right if they need it, and say whether the call is whole."""
        arguments = self.arguments
        meant = arguments if self.takes_free_text or is_whole_json(arguments) else said_once(arguments)
        if meant is None or not self.name:
            return False
        if self.is_odd or meant != arguments:
            self._move_to_first_fragment(meant)
        first = self.fragments[0]
        lacks_head = not self.id or grammar.occasion.is_strict  # agents do without the type alone
        if lacks_head and first.event.json["choices"][0]["delta"].get("tool_calls"):  # a `function_call` has no id
            self.id, kind = self.id or grammar.new_id("call"), "custom" if self.takes_free_text else "function"
            add_late(first.event, first.part, {"id": self.id, "type": first.part.get("type") or kind}, "id", "type")
        return True

    def _move_to_first_fragment(self, arguments: str) -> None:
        holder, key = ("custom", "input") if self.takes_free_text else ("function", "arguments")
        for fragment in self.fragments:
            inner, fragment.event.raw = fragment.inner, b""
            fragment.part[holder] = inner
            fragment.part.pop("id", None)
            inner.pop("name", None)
            inner[key] = ""
        for packed in self.plain:
            chunk = packed.json
            chunk["choices"][0]["delta"]["tool_calls"][0]["function"]["arguments"] = ""
            packed.json = chunk
        first, self.is_odd, self.texts = self.fragments[0], False, [arguments]
        first.part.update({"id": self.id} if self.id else {})
        first.part[holder].update({"name": self.name, key: arguments})


class Calls:
    def __init__(self, choice: int) -> None:
        self.all: list[Call] = []
        self._choice = choice
        self._by_index: dict[int | None, Call] = {}
        self._by_id: dict[str, Call] = {}

    def continued_by(self, part: Json) -> Call | None:
        """The call to which this entry brings more arguments, in the usual form and under the index that it keeps."""
        index, inner = part.get("index"), part.get("function")
        if len(part) != 2 or type(index) is not int or type(inner) is not dict or len(inner) != 1:
            return None
        call = self._by_index.get(index)
        is_usual = call and call.index == index and not call.takes_free_text and type(inner.get("arguments")) is str
        return call if is_usual else None

    def take(self, fragment: Fragment) -> Call:
        call = self._owner(fragment, self._by_index.get(fragment.index))
        if call is None:
            self.all.append(call := Call(f"{self._choice}.{len(self.all)}", len(self.all)))
        self._by_index[fragment.index] = call
        call.add(fragment)
        self._by_id.setdefault(call.id, call)
        return call

    def _owner(self, fragment: Fragment, at_its_index: Call | None) -> Call | None:
        """A new id with a name begins a new call. A fragment with no name belongs to an open one, whatever its id."""
        call, name, text = at_its_index, fragment.name, fragment.text
        if call is None:
            is_stray = self.all and not name and text and fragment.id in ("", self.all[-1].id)
            return self.all[-1] if is_stray and not self.all[-1].seems_whole else None
        if fragment.id and call.id and fragment.id != call.id:
            return self._by_id.get(fragment.id) or (None if name and call.name else call)
        if not name or not call.name or (name == call.name and not text.startswith("{")):
            return call
        # With no new id to go by, only a name after arguments shows that a second call has begun.
        so_far = call.arguments
        if name != call.name:
            return None if so_far else call
        return None if jsonio.object_in(so_far) and not so_far.startswith(text) else call
