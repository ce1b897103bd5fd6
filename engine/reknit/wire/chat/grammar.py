"""The grammar of Chat Completions.

stream = chunk*, each with a list of choices, and each choice with its index and a delta
choice = a delta with the role, then more deltas
call   = a fragment with the id, type and name, then more of the arguments; `calls` sees to this
"""

from reknit.basics.jsonio import Json, as_count, as_object, as_objects, omitting
from reknit.wire.grammar import Grammar, IfGiven, Occasion, fitted, restated, updated
from reknit.wire.sse import Event

_FUNCTION = IfGiven({"arguments": IfGiven("")})
_CALL = {"index": IfGiven(0), "id": IfGiven(""), "function": _FUNCTION, "custom": IfGiven({"input": IfGiven("")})}
_DELTA = {"tool_calls": IfGiven([]), "function_call": _FUNCTION}
_FIRST_DELTA = _DELTA | {"role": "assistant"}
_SAID = {"role", "content", "refusal", "reasoning", "reasoning_content", *_DELTA}  # the role joins the first
_CHOICE = {"index": 0, "delta": {}}
_OBJECT = {"object": "chat.completion.chunk"}


class ChatGrammar(Grammar):
    def __init__(self, occasion: Occasion) -> None:
        super().__init__(occasion)
        self._begun: set[int] = set()  # the choices that have their role
        self._calls: set[tuple[int, str]] = set()
        self._first_delta = _FIRST_DELTA if occasion.is_strict else _DELTA  # only the SDKs miss a role

    def events(self, event: Event) -> list[Event]:
        chunk = event.json
        if self._is_routine(chunk) or chunk.get("error") or not chunk.keys() & {"choices", "usage"}:
            return [event]
        choices = [self._choice(each) for each in as_objects(fitted(chunk.get("choices"), []))]
        chunk = updated(chunk, {"choices": choices})
        is_output = any(each.get("delta") or each.get("finish_reason") for each in choices)  # notes are to be skipped
        return [restated(event, updated(chunk, _OBJECT) if is_output and self.occasion.is_strict else chunk)]

    def body(self, body: Json) -> Json:
        choices = enumerate(as_objects(fitted(body.get("choices"), [])))
        whole = [self._whole_choice(fitted(each, {"index": index})) for index, each in choices]
        return updated(body, {"choices": whole}) if whole else body

    def _is_routine(self, chunk: Json) -> bool:
        """Nearly every chunk is more text for the first choice."""
        try:
            (choice,) = chunk["choices"]
            is_text = len(choice["delta"]) == 1 and "content" in choice["delta"]
            is_named = not self.occasion.is_strict or chunk["object"] == _OBJECT["object"]
            return is_text and is_named and choice["index"] == 0 and 0 in self._begun
        except (KeyError, TypeError, ValueError):
            return False

    def _choice(self, choice: Json) -> Json:
        index = as_count(fitted(choice.get("index"), 0))
        is_first = index not in self._begun
        if "delta" not in choice and not choice.keys() & {"message", "finish_reason"}:
            return choice
        if is_first and not choice.get("delta") and isinstance(choice.get("message"), dict):
            choice = omitting(choice, "message") | {"delta": choice["message"]}
        choice = as_object(fitted(choice, _CHOICE))
        if not (delta := as_object(choice["delta"])):
            return choice
        if is_first := is_first and not _SAID.isdisjoint(delta):
            self._begun.add(index)
        delta = fitted(_without_blank(delta, "role"), self._first_delta if is_first else _DELTA)
        if parts := [fitted(_without_blank(each, "type"), _CALL) for each in as_objects(delta.get("tool_calls"))]:
            delta = updated(delta, {"tool_calls": [each for each in parts if self._is_of_a_call(index, each)]})
        return updated(choice, {"delta": delta})

    def _is_of_a_call(self, choice: int, part: Json) -> bool:
        """Some backends put an empty call in every chunk of text, or after the last real call."""
        place = choice, str(part.get("index"))
        if part.get("id") or any(as_object(part.get("function") or part.get("custom")).values()):
            self._calls.add(place)
        return place in self._calls

    def _whole_choice(self, choice: Json) -> Json:
        if not isinstance(given := choice.get("message") or choice.get("delta"), dict):
            return choice
        message = fitted(given, self._first_delta)
        if calls := as_objects(message.get("tool_calls")):
            message = updated(message, {"tool_calls": list(map(self._whole_call, calls))})
        return updated(choice, {"message": message})

    def _whole_call(self, call: Json) -> Json:
        shape = {"id": self.new_id("call"), "type": "function", "function": {"arguments": ""}}
        return fitted(call, shape) if call.get("function") else call


def _without_blank(holder: Json, name: str) -> Json:
    """Some servers write "" for a field that they leave unset. Clients check these fields against a list of words."""
    return omitting(holder, name) if holder.get(name) == "" else holder
