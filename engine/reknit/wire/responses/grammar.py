"""The grammar of the Responses API.

    stream = created item* (completed | incomplete)
    item   = output_item.added (part* | arguments*) output_item.done
    part   = content_part.added (delta | done)*

An item has an index of its own, and one id from first to last. Each event names an open item of its own kind.
"""

from collections.abc import Container
from dataclasses import dataclass, field

from reknit.basics import jsonio
from reknit.basics.jsonio import Json, as_count, as_object, as_objects, as_text, omitting
from reknit.wire.grammar import Grammar, Occasion, add_late, fitted, restated, typed, updated
from reknit.wire.responses.items import CALLS, ENDINGS
from reknit.wire.sse import Event

_ITEMS: dict[str, Json] = {
    "message": {"role": "assistant", "content": []},
    "reasoning": {"summary": []},
    "function_call": {"arguments": ""},
    "custom_tool_call": {"input": ""},
}
_PARTS: dict[str, Json] = {"output_text": {"text": "", "annotations": []}, "refusal": {"refusal": ""}}
_FAMILIES = {  # of events within an item: the kind of item, and the field that holds what their deltas add up to
    "content_part": ("message", ""),
    "output_text": ("message", "text"),
    "refusal": ("message", "refusal"),
    "reasoning_summary_part": ("reasoning", ""),
    "reasoning_summary_text": ("reasoning", "text"),
    "function_call_arguments": ("function_call", "arguments"),
    "custom_tool_call_input": ("custom_tool_call", "input"),
}
_STEPS = {f"response.{family}.{step}": (family, step) for family in _FAMILIES for step in ("added", "delta", "done")}


@dataclass(slots=True)
class _Item:
    index: int
    theirs: object  # the upstream's index
    names: set[str]  # the upstream's ids for it
    added: Event
    done: Json | None = None
    parts: list[tuple[str, list[str]]] = field(default_factory=list)  # each one's family, and its text so far
    places: dict[tuple[str, str], int] = field(default_factory=dict)  # of parts, by family and the upstream's index
    is_mended: bool = False  # we have announced one of its parts, so the upstream's indexes no longer hold
    is_stated: bool = False  # the upstream has said that its arguments are done

    @property
    def head(self) -> Json:
        return as_object(self.added.json["item"])

    @property
    def kind(self) -> str:
        return as_text(self.head.get("type"))

    @property
    def arguments(self) -> str:
        return "".join(text for _, said in self.parts for text in said) or as_text(self.head.get(CALLS[self.kind]))


class ResponsesGrammar(Grammar):
    def __init__(self, occasion: Occasion) -> None:
        super().__init__(occasion)
        self._id: str | None = None  # None until the response is created
        self._has_own_start = self._is_renumbering = False
        self._rotates_ids = False  # some servers encrypt every id afresh, and their clients go by the index
        self._sequence = 0
        self._items: list[_Item] = []

    def events(self, event: Event) -> list[Event]:
        kind = as_text(event.json.get("type")) or event.name
        if not kind.startswith("response.") or kind in ("response.failed", "response.error"):
            return [event]
        event = restated(event, _enveloped(kind, event.json))
        found = self._opening(kind, event) + self._after_opening(kind, self._under_first_id(kind, event))
        self._is_renumbering = self._is_renumbering or len(found) != 1
        if not self._is_renumbering:
            self._sequence = as_count(event.json.get("sequence_number")) + 1
            return found
        for each in found:
            each.json, each.raw = each.json | {"sequence_number": self._sequence}, b""
            self._sequence += 1
        return found

    def body(self, body: Json) -> Json:
        output = [self._fitted(each) for each in as_objects(fitted(body.get("output"), []))]
        return updated(body, {"output": output}) if output else body

    def _opening(self, kind: str, event: Event) -> list[Event]:
        if self._id is not None or not (kind in _STEPS or event.json.keys() & {"response", "item"}):
            return []
        given, occasion = as_object(event.json.get("response")), self.occasion
        self._id = as_text(given.get("id")) or self.new_id("resp")
        if kind == "response.created" or (kind == "response.queued" and not occasion.is_strict):
            return []
        self._has_own_start = True
        own = {"object": "response", "created_at": 0, "model": occasion.model}
        blank: Json = {"id": self._id, "status": "in_progress", "output": [], "usage": None}
        return [typed("response.created", response=own | given | blank)]

    def _under_first_id(self, kind: str, event: Event) -> Event:
        if not isinstance(response := event.json.get("response"), dict) or response.get("id") == self._id:
            return event
        if theirs := as_text(response.get("id")):
            if kind == "response.in_progress" and not (self._has_own_start or self.occasion.is_strict):
                self._rotates_ids = True
            if self._rotates_ids or (kind == "response.created" and not self._has_own_start):
                return event  # the reader takes a second `created` for a second answer
            self.upstream_id = theirs
        return restated(event, event.json | {"response": response | {"id": self._id}})

    def _after_opening(self, kind: str, event: Event) -> list[Event]:
        if kind in _STEPS:
            return self._within(event, *_STEPS[kind])
        if kind == "response.created":
            return [] if self._has_own_start else [event]
        if kind in ENDINGS:
            return self._ending(event)
        data = event.json
        if kind.startswith("response.output_item.") and (given := as_object(data.get("item"))):
            return self._added(event, given) if kind.endswith(".added") else self._done(event, given)
        item = self._named(self._items, data.get("output_index"), {as_text(data.get("item_id"))})
        return [restated(event, self._placed(data, item, data.keys())) if item else event]

    def _fitted(self, given: Json, head: Json | None = None) -> Json:
        """An item in its shape, under the ids that it was announced with."""
        kind, head = as_text(given.get("type")), head or {}
        if kind not in _ITEMS:
            return given
        if kind == "message" and isinstance(said := given.get("content"), str):
            given = given | {
                "content": [{"type": "output_text", **_PARTS["output_text"], "text": said}] if said else []
            }
        own = {"call_id": self.new_id("call"), "name": as_text(head.get("name"))} if kind in CALLS else {}
        ids = {name: head[name] for name in ("call_id", "id") if head.get(name) and not self._rotates_ids}
        return updated(fitted(given, _ITEMS[kind] | own), ids)

    def _placed(self, data: Json, item: _Item, only: Container[str] = ("output_index", "item_id")) -> Json:
        """An event's data, naming the item in the ways that it was announced."""
        item_id = None if self._rotates_ids else item.head.get("id") or item.head.get("call_id")
        ways = {"output_index": item.added.json.get("output_index"), "item_id": item_id}
        return updated(data, {name: way for name, way in ways.items() if way is not None and name in only})

    def _named(self, among: list[_Item], theirs: object, names: set[str]) -> _Item | None:
        """Servers use an index twice, change ids in mid-item or leave either out. So the best match counts."""
        best, most = None, (False, False, False)
        for item in reversed(among):
            has_name, has_index = not item.names.isdisjoint(names), theirs is not None and item.theirs == theirs
            if (has_name or has_index) and (match := (has_name, item.done is None, has_index)) > most:
                best, most = item, match
                if all(match):
                    break
        return best

    def _meant(self, kind: str, theirs: object, names: set[str]) -> _Item | None:
        """Arguments that name something unknown may be those of a call whose announcement was lost."""
        among = [each for each in self._items if each.kind == kind]
        if item := self._named(among, theirs, names):
            return item
        unfinished = [each for each in among if each.done is None]
        is_new = theirs is not None and any(names) and not self._named(self._items, theirs, names)
        is_doubtful = kind in CALLS and (is_new or len(unfinished) > 1)
        return unfinished[-1] if unfinished and not is_doubtful else None

    def _added(self, event: Event, given: Json) -> list[Event]:
        earlier = self._named(self._items, event.json.get("output_index"), _names(given))
        if earlier and not earlier.done and earlier.kind == given.get("type") and _is_same(earlier, given):
            self._learn(earlier, given)
            return []
        return self._begin(event, given)

    def _announce(self, theirs: object, head: Json) -> list[Event]:
        return self._begin(typed("response.output_item.added", output_index=theirs, item=head), head)

    def _begin(self, event: Event, given: Json) -> list[Event]:
        theirs, names = event.json.get("output_index"), _names(given)
        head, taken = self._fitted(given), {each.index for each in self._items}
        is_exact = self.occasion.is_strict or not event.raw  # some servers never give an index, or a call an id
        is_used = head.get("id") and any(each.head.get("id") == head["id"] for each in self._items)
        if as_text(head.get("type")) in _ITEMS and (
            is_used or (not head.get("id") and (is_exact or head["type"] not in CALLS))
        ):
            head = head | {"id": self.new_id("item")}
        index = theirs if type(theirs) is int and theirs not in taken else max(taken, default=-1) + 1
        is_placed = is_exact or theirs is not None or any(each.theirs is not None for each in self._items)
        event = restated(event, updated(event.json, {"output_index": index if is_placed else None, "item": head}))
        self._items.append(item := _Item(index, theirs, names, event))
        if item.kind == "message":
            item.parts = [(as_text(each.get("type")), [_text_of(each)]) for each in as_objects(head["content"])]
            item.places = {(family, str(at)): at for at, (family, _) in enumerate(item.parts)}
        return [event]

    def _learn(self, item: _Item, given: Json) -> None:
        if item.kind in CALLS and not item.done:
            add_late(item.added, item.head, given, "call_id", "name")
        item.names |= _names(given)

    def _done(self, event: Event, given: Json) -> list[Event]:
        theirs, kind, found = event.json.get("output_index"), as_text(given.get("type")), list[Event]()
        item = self._meant(kind, theirs, _names(given))
        is_again = item and item.done and _is_same(item, given) and self._fitted(given, item.head) == item.done
        if is_again or (item and item.done and _is_a_copy(item, given)):
            return []
        if item is None or item.done or (kind in CALLS and not _is_same(item, given) and item.theirs != theirs):
            found = self._announce(theirs, given | _ITEMS.get(kind, {}))
            item = self._items[-1]
        return [*found, self._close(item, given, event)]

    def _finish(self, item: _Item, given: Json | None) -> list[Event]:
        if item.done or item.kind not in _ITEMS or not given:
            return []
        return [self._close(item, given, typed("response.output_item.done"))]

    def _close(self, item: _Item, given: Json, event: Event) -> Event:
        self._learn(item, given)
        whole = self._fitted(given, item.head)
        if item.kind in CALLS and not whole[CALLS[item.kind]]:
            whole = updated(whole, {CALLS[item.kind]: item.arguments})
        if item.kind in CALLS and any(_collide(each.done, whole) for each in self._items if each.done):
            add_late(item.added, item.head, {"call_id": self.new_id("call")}, "call_id")
            whole = whole | {"call_id": item.head["call_id"]}
        item.done = whole
        return restated(event, self._placed(updated(event.json, {"item": whole}), item, ["output_index"]))

    def _within(self, event: Event, family: str, step: str) -> list[Event]:
        data, found, (kind, whole) = event.json, list[Event](), _FAMILIES[family]
        theirs, name, part_kind = data.get("output_index"), as_text(data.get("item_id")), family
        if family == "content_part" and (part_kind := as_text(as_object(data.get("part")).get("type"))) not in _PARTS:
            return self._after_opening("", event)
        item = self._meant(kind, theirs, {name})
        if item and item.done and (step != "delta" or kind in CALLS):
            return [restated(event, self._placed(data, item))] if step == "done" else []
        if item is None or item.done:
            found = self._announce(theirs, {"type": kind, "id": name, "status": "in_progress"})
            item = self._items[-1]
        data = self._placed(fitted(data, {"delta" if step == "delta" else whole: ""}) if whole else data, item)
        stated = data.get("summary_index" if kind == "reasoning" else "content_index")
        latest = next((each for each in reversed(item.places) if each[0] == part_kind), None)
        place = (stated is None and step != "added" and latest) or (part_kind, str(stated or 0))
        if place not in item.places and (whole or kind == "message"):
            item.places[place] = len(item.parts)
            item.parts.append((part_kind, []))
            if kind == "message" and step != "added":
                item.is_mended = True
                where = self._placed({"content_index": item.places[place]}, item)
                found.append(
                    typed("response.content_part.added", **where, part={"type": part_kind} | _PARTS[part_kind])
                )
        elif kind == "message" and step == "added":
            return found
        if kind == "message":
            data = fitted(data, {"part": {_FAMILIES[part_kind][1]: ""}}) if step == "added" else data
            if self.occasion.is_strict or item.is_mended:
                data = updated(data, {"content_index": item.places[place]})
        if step == "delta" and whole:
            item.parts[item.places[place]][1].append(data["delta"])
        elif whole and data[whole]:
            item.parts[item.places[place]][1][:], item.is_stated = [data[whole]], True
        if kind in CALLS and not item.head["name"]:
            add_late(item.added, item.head, data, "name")
        return [*found, restated(event, data)]

    def _ending(self, event: Event) -> list[Event]:
        response = as_object(event.json.get("response"))
        if response.get("status") in ("failed", "cancelled", "queued", "in_progress"):
            return [event]
        output, found, left = list[Json](), list[Event](), list(self._items)
        for given in as_objects(response.get("output")):
            alike = (each for each in left if each.kind == given.get("type"))
            if item := next((each for each in alike if _is_same(each, given) or _is_a_copy(each, given)), None):
                left.remove(item)
                found += self._finish(item, given)
            output.append(self._fitted(given, item.head if item else None))
        found += [done for item in left if not item.done for done in self._finish(item, _as_streamed(item))]
        if not isinstance(response.get("output"), list):
            output = [each.done for each in self._items if each.done]
        usage = fitted(response.get("usage"), {"input_tokens": 0, "output_tokens": 0})
        total = sum(as_count(as_object(usage).get(name)) for name in ("input_tokens", "output_tokens"))
        response = updated(response, {"output": output, "usage": fitted(usage, {"total_tokens": total})})
        return [*found, restated(event, updated(event.json, {"response": response}))]


def _enveloped(kind: str, data: Json) -> Json:
    """Clients go by the type in the data, and look for the response's own fields under `response`."""
    if kind in ("response.created", *ENDINGS) and "response" not in data:
        envelope = {name: value for name, value in data.items() if name in ("type", "sequence_number")}
        data = envelope | {"response": omitting(data, *envelope)}
    return updated(data, {"type": kind})


def _names(item: Json) -> set[str]:
    return {as_text(item.get("id")), as_text(item.get("call_id"))} - {""}


def _is_same(item: _Item, given: Json) -> bool:
    """Nothing says that they differ. Two calls may share an item's id."""
    call_id = as_text(given.get("call_id"))
    if call_id and as_text(item.head.get("call_id")) in item.names:
        return call_id == as_text(item.head["call_id"])
    return not item.names or not _names(given) or not item.names.isdisjoint(_names(given))


def _is_a_copy(item: _Item, given: Json) -> bool:
    """With no id to tell them apart, an id of our own would make a second call of the same one."""
    if item.kind not in CALLS or given.get("call_id") or given.get("name") != item.head.get("name"):
        return False
    field = CALLS[item.kind]
    ours, theirs = as_text((item.done or {}).get(field)) or item.arguments, as_text(given.get(field))
    return jsonio.canonical(ours) == jsonio.canonical(theirs)


def _collide(first: Json, second: Json) -> bool:
    """Two different calls have one id. A mere repeat keeps its id, by which it is later left out."""
    said = [as_text(each.get("arguments") or each.get("input")).strip() for each in (first, second)]
    is_namesake = all(first.get(name) == second.get(name) for name in ("type", "call_id"))
    return is_namesake and all(said) and jsonio.canonical(said[0]) != jsonio.canonical(said[1])


def _text_of(part: Json) -> str:
    return as_text(part.get("text") or part.get("refusal"))


def _as_streamed(item: _Item) -> Json | None:
    """The item that its events add up to. None for a call that may be cut."""
    texts = [(family, "".join(said)) for family, said in item.parts]
    if item.kind in CALLS:
        said = item.arguments
        is_whole = item.is_stated or (item.kind == "function_call" and jsonio.object_in(said) is not None)
        return item.head | {CALLS[item.kind]: said, "status": "completed"} if is_whole else None
    if item.kind == "reasoning":
        return item.head | {"summary": [{"type": "summary_text", "text": text} for _, text in texts]}
    parts = [{"type": kind} | _PARTS[kind] | {_FAMILIES[kind][1]: text} for kind, text in texts if kind in _PARTS]
    return item.head | {"content": parts, "status": "completed"}
