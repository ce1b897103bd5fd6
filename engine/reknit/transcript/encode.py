"""Turns what an engine took and did into the lines of a transcript. docs/transcripts.md has the format."""

import base64
from collections.abc import Iterator
from dataclasses import asdict
from itertools import zip_longest
from typing import Any

from reknit.basics import jsonio
from reknit.basics.jsonio import Json
from reknit.core.interface.commands import Close
from reknit.core.interface.notes import Began, Decision, Edited, Fault, Settled
from reknit.policy.compiled import Policy
from reknit.transcript.header_policy import described
from reknit.transcript.records import FORMAT, PLAIN_TYPES, VERSION
from reknit.transcript.secrets import Secrets
from reknit.wire.bodies import Entries, fingerprint
from reknit.wire.effects import Effect, HostData, OpenUpstream, SendUpstream
from reknit.wire.headers import without_secrets
from reknit.wire.inputs import Closed, Frame, Head, HostRequest, Input
from reknit.wire.lane import Batch

_INLINE_TEXT = 200
_SSE_FRAME = b'{"type":"frame","t":%d,"attempt":%d,"kind":"sse","text":%s}\n'


class Encoder:
    """Encodes one file. It remembers the content that the file already holds."""

    def __init__(self, started: int, secrets: Secrets) -> None:
        self._started = started
        self._secrets = secrets
        self._content: dict[bytes, int] = {}
        self._totals = [0]  # for each content id, the bytes of content up to it
        self.history_size = 0  # the bytes of content that the last request refers to

    def header(
        self, policy: Policy, state: Json, *, locked: bool = False, thread: str = "", is_packed: bool = False
    ) -> bytes:
        live = (b'"locked":true,' if locked else b"") + (b'"thread":%s,' % jsonio.dumps(thread) if thread else b"")
        start = (FORMAT.encode(), VERSION, self._started, live)
        rest = (described(policy, is_packed=is_packed), jsonio.dumps(self._secrets.mask_json(state)))
        return b'{"type":"%s","version":%d,"started":%d,%s"policy":%s,"state":%s}\n' % (*start, *rest)

    def step(self, now: int, given: Input | None, effects: list[Effect]) -> bytes:
        time = now - self._started
        is_token = len(effects) == 1 and type(effects[0]) is HostData
        if is_token and type(given) is Frame and given.kind == "sse" and given.data.isascii():  # nearly every step
            return _SSE_FRAME % (
                time,
                given.attempt,
                jsonio.dumps(self._secrets.mask(given.data, words=False).decode()),
            )
        lines: list[bytes] = []
        if isinstance(given, HostRequest):
            lines += self._request(time, given, effects)
        elif given is not None and (fields := self._input(given, effects)):
            lines.append(_line({"type": fields[0], "t": time, **fields[1]}))
        for effect in effects:
            if type(effect) is not HostData and (fields := self._effect(effect)):
                lines.append(_line({"type": fields[0], "t": time, **fields[1]}))
        return b"".join(lines)

    def batch(self, batch: Batch) -> bytes:
        """Of tokens that hold no credential."""
        timed = zip(batch.times, map(jsonio.dumps, batch.events), strict=True)
        return b"".join([_SSE_FRAME % (now - self._started, batch.attempt, event) for now, event in timed])

    def note(self, now: int, kind: str, fields: Json) -> bytes:
        return _line({"type": kind, "t": now - self._started, **self._secrets.mask_json(fields)})

    def _input(self, given: Input, effects: list[Effect]) -> tuple[str, Json] | None:
        match given:
            case Frame(attempt, kind, data):
                masked = self._secrets.mask(data, words=Fault in map(type, effects))
                return "frame", {"attempt": attempt, "kind": kind, **frame_fields(kind, masked)}
            case Head(attempt, status, headers):
                kept = self._secrets.mask_json(without_secrets(headers))
                return "head", {"attempt": attempt, "status": status, "headers": kept}
            case Closed(attempt, how, detail, unsent, stale, why):
                fields = {"attempt": attempt, "how": how, "detail": self._secrets.mask_text(detail), "unsent": unsent}
                return "closed", fields | ({"stale": True} if stale else {}) | ({"why": why} if why else {})
        name = PLAIN_TYPES.get(type(given))
        return (name, self._secrets.mask_json(asdict(given))) if name else None

    def _effect(self, effect: Effect) -> tuple[str, Json] | None:
        match effect:
            case OpenUpstream(command):
                fields = {"attempt": command.attempt, "mode": command.mode, "target": command.target}
                fields |= self._secrets.mask_json({"model": effect.model, "upstream": effect.upstream})
                return "attempt", fields | ({"conversation": command.conversation} if command.conversation else {})
            case Edited():
                return "edit", self._secrets.mask_json(asdict(effect), words=False)
            case Close(attempt):
                return "hangup", {"attempt": attempt}
            case Decision():
                names = ("section", "rule", "source", "result", "detail")
                return "decision", {name: self._secrets.mask_json(getattr(effect, name)) for name in names}
            case Fault(attempt, fault_class, end, cause):
                cause = self._secrets.mask_text(cause)
                return "fault", {"attempt": attempt, "class": fault_class, "end": end, "cause": cause}
            case Settled(turn, status, outcome):
                return "status", {"turn": turn, "status": status, "outcome": outcome}
        return None

    def _request(self, time: int, request: HostRequest, effects: list[Effect]) -> Iterator[bytes]:
        began = next(effect for effect in effects if isinstance(effect, Began))
        new_content: list[bytes] = []
        body = {key: self._stored(value, new_content, request.entries) for key, value in request.body.items()}
        self.history_size = sum(map(self._size_of, body.values()))
        yield from new_content
        yield _line(
            {
                "type": "request",
                "t": time,
                "turn": began.turn,
                "kind": began.kind,
                "host": began.host,
                "model": began.model,
                "upstream": request.upstream,
                "dialect": request.dialect,
                "seed": request.seed,
                "overlapping": request.overlapping,
                "upstream_name": request.upstream_name,
                "models": request.models,
                **self._optional(request),
                "writes": tracked_writes(effects),
                "headers": self._secrets.mask_json(dict(request.headers)),
                "body": body,
            }
        )

    def _optional(self, request: HostRequest) -> Json:
        fields = {
            "envelope": request.envelope,
            "signed": request.signed,
            "project": self._secrets.mask_text(request.project, words=False),
            "size": request.size,
            "fallback_names": request.fallback_names,
            "health": [asdict(each) for each in request.health],
        }
        return {name: value for name, value in fields.items() if value}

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

    def _size_of(self, stored: Json) -> int:
        ranges = [[stored["content"]] * 2] if "content" in stored else stored.get("items", ())
        return sum(self._totals[last] - self._totals[first - 1] for first, last in ranges)

    def _content_id(self, value: Any, new_content: list[bytes]) -> int:
        data = jsonio.dumps(value)
        if (key := fingerprint(data)) not in self._content:
            number = self._content[key] = len(self._content) + 1
            masked = self._secrets.mask(data, words=False)
            new_content.append(b'{"type":"content","id":%d,"value":%s}\n' % (number, masked))
            self._totals.append(self._totals[-1] + len(new_content[-1]))
        return self._content[key]


def tracked_writes(effects: list[Effect]) -> tuple[str, ...]:
    return tuple(effect.label for effect in effects if isinstance(effect, SendUpstream) and effect.label)


def frame_fields(kind: str, data: bytes) -> Json:
    if kind != "connect":
        try:
            return {"text": data.decode()}
        except UnicodeDecodeError:
            pass
    return {"base64": base64.b64encode(data).decode()}


def _line(record: Json) -> bytes:
    return jsonio.dumps(record) + b"\n"
