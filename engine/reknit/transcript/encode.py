"""Turns what an engine took and did into the lines of a transcript. docs/transcripts.md has the format."""

from base64 import b64encode
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import zip_longest
from typing import Any

from reknit.basics import jsonio
from reknit.basics.jsonio import Json
from reknit.core.interface.commands import Close
from reknit.core.interface.events import Tick
from reknit.core.interface.notes import Decision, Edited, Fault, Settled
from reknit.policy.compiled import Policy
from reknit.transcript.header_policy import described
from reknit.transcript.records import FORMAT, PLAIN_TYPES, VERSION, Asked, Entry, HungUp, Noted, Opened
from reknit.transcript.secrets import Secrets
from reknit.wire.bodies import Entries, fingerprint
from reknit.wire.effects import Effect, HostData, OpenUpstream
from reknit.wire.headers import without_secrets
from reknit.wire.inputs import Frame, Head, HostRequest, Input
from reknit.wire.lane import Batch

_INLINE_TEXT = 200
_OF_A_REQUEST = ("upstream", "dialect", "seed", "overlapping", "upstream_name", "models")
_OF_SOME_REQUESTS = ("envelope", "signed", "project", "size", "fallback_names")
_ONLY_IF_SET = {*_OF_SOME_REQUESTS, "health", "stale", "why", "conversation"}
_MAY_QUOTE_A_KEY = ("headers", "detail", "cause")  # so even one that is a plain word is masked there
_SSE_FRAME = b'{"type":"frame","t":%d,"attempt":%d,"kind":"sse","text":%s}\n'


class Encoder:
    """Encodes one file. It remembers the content that the file already holds."""

    def __init__(self, started: int, secrets: Secrets) -> None:
        self._started = started
        self._secrets = secrets
        self._content: dict[bytes, int] = {}
        self.history_size = 0  # the bytes of the last request

    def header(
        self, policy: Policy, state: Json, *, locked: bool = False, thread: str = "", is_packed: bool = False
    ) -> bytes:
        live = (b'"locked":true,' if locked else b"") + (b'"thread":%s,' % jsonio.dumps(thread) if thread else b"")
        start = (FORMAT.encode(), VERSION, self._started, live)
        rest = (described(policy, is_packed=is_packed), jsonio.dumps(self._secrets.mask_json(state)))
        return b'{"type":"%s","version":%d,"started":%d,%s"policy":%s,"state":%s}\n' % (*start, *rest)

    def step(self, now: int, given: Input | None, effects: list[Effect]) -> bytes:
        time = now - self._started
        if type(given) is Frame and len(effects) == 1 and type(effects[0]) is HostData:  # nearly every step
            return _frame(time, given, self._secrets.mask(given.data, words=False))
        return b"".join([self._lines(time, entry, effects) for entry in entries_of(given, effects)])

    def batch(self, batch: Batch) -> bytes:
        """Of tokens that hold no credential."""
        timed = zip(batch.times, map(jsonio.dumps, batch.events), strict=True)
        return b"".join([_SSE_FRAME % (now - self._started, batch.attempt, event) for now, event in timed])

    def note(self, now: int, kind: str, fields: Json) -> bytes:
        return _line(kind, now - self._started, self._secrets.mask_json(fields))

    def _lines(self, time: int, entry: Entry, effects: list[Effect]) -> bytes:
        if type(entry) is Frame:
            return _frame(time, entry, self._secrets.mask(entry.data, words=Fault in map(type, effects)))
        if type(entry) is Asked:
            return self._request(time, entry)
        if type(entry) is Noted:
            return _line(entry.fields["type"], time, self._masked(entry.fields))
        safe = replace(entry, headers=without_secrets(entry.headers)) if type(entry) is Head else entry
        return _line(PLAIN_TYPES[type(entry)], time, self._masked(asdict(safe)))

    def _masked(self, fields: Json) -> Json:
        kept = (name for name, value in fields.items() if value or name not in _ONLY_IF_SET)
        return {name: self._secrets.mask_json(fields[name], words=name in _MAY_QUOTE_A_KEY) for name in kept}

    def _request(self, time: int, asked: Asked) -> bytes:
        request, new_content = asked.request, list[bytes]()
        body = {key: self._stored(value, new_content, request.entries) for key, value in request.body.items()}
        self.history_size = request.size or len(jsonio.dumps(request.body))
        fields = {name: getattr(asked, name) for name in ("turn", "kind", "host", "model", "writes")}
        fields |= {name: getattr(request, name) for name in (*_OF_A_REQUEST, *_OF_SOME_REQUESTS)}
        fields |= {"headers": dict(request.headers), "health": list(map(asdict, request.health))}
        return b"".join([*new_content, _line("request", time, self._masked(fields) | {"body": body})])

    def _stored(self, value: Any, new_content: list[bytes], entries: Entries | None) -> Json:
        """Hosts resend their whole history, so each entry of a list is written once and then referred to."""
        if isinstance(value, list):
            ranges: list[list[int]] = []
            known = map(self._content.get, entries.fingerprints) if entries and entries.values is value else ()
            for member, known_number in zip_longest(value, known):
                number = known_number or self._content_id(member, new_content)
                if ranges and ranges[-1][1] == number - 1:
                    ranges[-1][1] = number
                else:
                    ranges.append([number, number])
            return {"items": ranges}
        if isinstance(value, dict) or (isinstance(value, str) and len(value) > _INLINE_TEXT):
            return {"content": self._content_id(value, new_content)}
        return {"value": self._secrets.mask_json(value, words=False)}

    def _content_id(self, value: Any, new_content: list[bytes]) -> int:
        data = jsonio.dumps(value)
        if (key := fingerprint(data)) not in self._content:
            number = self._content[key] = len(self._content) + 1
            masked = self._secrets.mask(data, words=False)
            new_content.append(b'{"type":"content","id":%d,"value":%s}\n' % (number, masked))
        return self._content[key]


def entries_of(given: Input | None, effects: list[Effect]) -> Iterator[Entry]:
    """What a transcript keeps of a step."""
    if isinstance(given, HostRequest):
        yield Asked.of(given, effects)
    elif not (given is None or isinstance(given, Tick)):
        yield given
    for effect in effects:
        match effect:
            case HostData():
                pass  # nearly every effect
            case OpenUpstream():
                yield Opened.of(effect)
            case Close(attempt):
                yield HungUp(attempt)
            case Edited():
                yield Noted({"type": "edit", **asdict(effect), "changes": list(map(asdict, effect.changes))})
            case Decision():
                names = ("section", "rule", "source", "result", "detail")
                yield Noted({"type": "decision", **{name: getattr(effect, name) for name in names}})
            case Fault(attempt, fault_class, end, cause):
                yield Noted({"type": "fault", "attempt": attempt, "class": fault_class, "end": end, "cause": cause})
            case Settled():
                yield Noted({"type": "status", **asdict(effect)})


def _frame(time: int, frame: Frame, masked: bytes) -> bytes:
    try:
        if frame.kind == "sse":
            return _SSE_FRAME % (time, frame.attempt, jsonio.dumps(masked.decode()))
        text = None if frame.kind == "connect" else masked.decode()
    except UnicodeDecodeError:
        text = None
    data = {"base64": b64encode(masked).decode()} if text is None else {"text": text}
    return _line("frame", time, {"attempt": frame.attempt, "kind": frame.kind, **data})


def _line(kind: str, time: int, fields: Json) -> bytes:
    return jsonio.dumps({"type": kind, "t": time, **fields}) + b"\n"
