"""An API that Reknit does not ship, and that differs from the others wherever one can.

Its model and stream flag are in the URL, as two verbs on one path. Its token limit is nested, its parts have no `type`,
and its events are not SSE: each comes after its length. In its envelope, a request is boxed and a stream is an array.
"""

from dataclasses import replace

from reknit.basics import jsonio
from reknit.basics.jsonio import as_object, as_objects, as_text
from reknit.core.interface.events import CallSeen, Finishing, Item, Piece
from reknit.wire import dialect as api
from reknit.wire.forms import once_each, openai_error_body
from reknit.wire.framing import Framing
from reknit.wire.sse import encode
from reknit.wire.urls import Urls


class LengthCutter:
    def __init__(self):
        self.pending = bytearray()

    def feed(self, chunk):
        self.pending += chunk
        events = []
        while self.pending:
            if self.pending[0]:
                raise ValueError("the response is not a toy stream")
            if len(self.pending) < (end := 4 + int.from_bytes(self.pending[:4])):
                break
            events.append(b"data: " + bytes(self.pending[4:end]))
            del self.pending[:end]
        return events


class LineCutter:
    def __init__(self):
        self.pending = bytearray()

    def feed(self, chunk):
        *lines, self.pending = (self.pending + chunk).split(b"\n")
        return [b"data: " + bytes(line[1:]) for line in lines]


class ToyReader(api.Reader):
    calls = 0

    def read(self, event):
        if event.json.get("error"):
            return [self._error(event.json, event)]
        if "why" in event.json:
            self.gathered.closing.append(event)
        return self._found(event.json, event)

    def read_body(self, body):
        return self._found(body, None)

    def _found(self, document, event):
        found = []
        for bit in as_objects(document.get("bits")):
            if call := as_object(bit.get("invoke")):
                self.calls += 1
                key, arguments = str(self.calls), jsonio.dumps(call["args"]).decode()
                found += [CallSeen(key, call["id"], call["name"], "ready", arguments), Piece("call", "", event, 1, key)]
            else:
                found.append(Piece("reasoning" if bit.get("aside") else "text", bit["text"], event, len(bit["text"])))
        if reason := document.get("why"):
            return [*found, Finishing(self._meaning(reason, "limit" if reason == "length" else "stop"), reason)]
        return found or [Piece("frame", payload=event)]


class ToyWriter(api.Writer):
    def relay(self, event):
        return encode(event.json)

    def relay_ending(self, closing, calls):
        return b"".join(map(self.relay, closing))

    def opening(self):
        return encode({"bits": []})

    keep_alive_event = opening

    def say(self, kind, text):
        return encode({"bits": [{"text": text} if kind == "text" else {"text": text, "aside": True}]})

    def call(self, call, original=None, *, whole=True):
        return encode({"bits": [invoke(call.id, call.name, call.arguments)]}) if whole else self.opening()

    def ending(self, finish, usage, response_id=""):
        return encode({"why": "length" if finish == "limit" else "stop"})

    def error(self, fail):
        return encode(openai_error_body(fail))

    def as_stream(self, body, *, is_cut):
        return b"".join(map(encode, [*({"bits": [bit]} for bit in body["bits"]), {"why": body["why"]}]))

    def with_only(self, document, calls):
        is_released = once_each(calls)
        kept = [bit for bit in document["bits"] if "invoke" not in bit or is_released(bit["invoke"]["id"], "{}")]
        return document | {"bits": kept}

    def at_limit(self, document):
        return document | {"why": "length"}

    def as_body(self, events, finish):
        return {"bits": [bit for event in events for bit in event.get("bits", [])], "why": events[-1]["why"]}


def invoke(call_id, name, arguments):
    return {"invoke": {"id": call_id, "name": name, "args": jsonio.object_in(arguments) or {}}}


def outcome(call_id, text):
    return {"outcome": {"id": call_id, "text": text}}


def said(role, *bits):
    return {"role": role, "bits": [{"text": bit} if isinstance(bit, str) else bit for bit in bits]}


def history(body, known=api.NOTHING_KNOWN):
    for entry, turn in enumerate(api.list_of_objects(body, "turns")):
        for part, bit in enumerate(as_objects(turn.get("bits"))):
            at = entry, part
            if call := as_object(bit.get("invoke")):
                yield Item("call", jsonio.dumps(call["args"]).decode(), call["id"], call["name"], at=at)
            elif result := as_object(bit.get("outcome")):
                yield Item("result", result["text"], result["id"], at=at)
            else:
                yield Item("assistant" if turn["role"] == "model" else "user", as_text(bit.get("text")), at=at)


def bit_of(item):
    if item.kind == "call":
        return invoke(item.call_id, item.name, item.text)
    return outcome(item.call_id, item.text) if item.kind == "result" else item.text


_USUAL = api.Dialect(
    name="toy",
    urls=Urls("/toys/{model}:say", streamed="/toys/{model}:chatter?as=frames"),
    framing=Framing("application/x-toy", LengthCutter, lambda _, data: len(data).to_bytes(4) + data),
    credential=("x-goog-api-key", ""),
    history_field="turns",
    limit_fields=("knobs.most",),
    shapes=api.Shapes(
        parts={
            "blank_text": ("turns.*.bits.*",),
            "broken_arguments": ("turns.*.bits.*.invoke.args",),
            "call_id": ("turns.*.bits.*.invoke.id", "turns.*.bits.*.outcome.id"),
        },
        content_field="bits",
        text_part=lambda text: {"text": text},
        message=said,
        result=lambda call, text, _: outcome(call["invoke"]["id"], text),
        has_results_as_parts=True,
        has_arguments_as_text=False,
    ),
    reader=ToyReader,
    writer=ToyWriter,
    form_of=lambda payload: ("body" if "why" in payload else "event") if "bits" in payload else None,
    is_request=lambda body: "turns" in body,
    entries=lambda body: body["turns"],
    history=history,
    tools=lambda body: (api.ToolSpec(tool["name"], "", {}) for tool in as_objects(body.get("tools"))),
    as_entry=lambda plain: said("model" if plain["role"] == "assistant" else "user", plain["content"]),
    error_body=openai_error_body,
    extended=lambda turns, items: [
        *turns,
        said("user" if items[0].kind in ("user", "attachment", "result") else "model", *map(bit_of, items)),
    ],
    host_fields=lambda tools: {"tools": [{"name": tool.name} for tool in tools]},
    public_keys={
        "tags": "why",
        "numbers": "most",
        "other_keys": "turns bits invoke outcome aside knobs",
        "holds_tools": "invoke",
        "answer_roles": "model",
    },
)
_BOXED = replace(
    _USUAL,
    envelope="box",
    urls=Urls("/boxes/{model}:say", streamed="/boxes/{model}:chatter"),
    framing=Framing("application/json", LineCutter, lambda _, data: data + b"\n", b"[", b",", b"]"),
    unwrap=lambda body: as_object(body.get("boxed")),
    wrap=lambda request: {"boxed": request},
)
TOY = replace(_USUAL, envelopes=(_BOXED,))
