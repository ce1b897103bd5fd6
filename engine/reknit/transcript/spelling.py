"""Blanks a credential that an answer spells over several frames, none of which holds all of it."""

import contextlib
import json
import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from reknit.transcript.secrets import Secrets
from reknit.wire.cursor import agent_pb2 as pb
from reknit.wire.cursor.run import unpack
from reknit.wire.effects import Effect
from reknit.wire.inputs import Frame, HostRequest, Input
from reknit.wire.lane import Batch

Step = tuple[int, Input | None, list[Effect]]

_WORTH_A_WAIT = 4  # characters; any word may end as a key begins, and `sk-` gives nothing away
_PATIENCE = 64  # steps; a text that gains nothing for so long is over
_LABELS = b"id model object type role name status reason fingerprint tier obfuscation".split()  # never in pieces
_NO_LABEL = b"".join(rb'(?<![_"]%s)' % label for label in _LABELS)
_TEXT_FIELD = re.compile(rb'"(\w++)%s"\s*:\s*"((?:[^"\\]++|\\.)++)"' % _NO_LABEL)
_LOGPROBS = re.compile(r'"logprobs\w*"\s*:\s*(?=[\[{])')
_INDEX = re.compile(rb'index"\s*:\s*(\d+)')


@dataclass(slots=True)
class _Piece:
    """A frame's share of a longer text."""

    frame: Frame
    start: int
    text: bytes
    step: int

    def overwrite(self, text: bytes) -> None:
        self.frame.data = self.frame.data[: self.start] + text + self.frame.data[self.start + len(text) :]


class Speller:
    """Keeps steps from the file while a text in them ends with the start of a credential."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._held: list[tuple[Step, Input | None]] = []  # each with its input as it came
        self._count = 0  # of all steps so far
        self._endings: dict[Hashable, list[_Piece]] = {}  # of each text that may be spelling one

    def ready(self, steps: list[Step], *, all_of_them: bool) -> list[Step]:
        """Takes the next steps, and gives those that may be written. The engine's own frames are not changed."""
        for now, given, effects in steps:
            if type(given) is HostRequest:
                self._blank_unfinished()
                self._endings.clear()
            self._held.append(((now, self._followed(given) if type(given) is Frame else given, effects), given))
            self._count += 1
        if all_of_them:
            self._blank_unfinished()
        waiting = 0 if all_of_them else max(map(self._steps_to_hold, self._endings.values()), default=0)
        split = max(len(self._held) - waiting, 0)
        ready, self._held = self._held[:split], self._held[split:]
        return [self._finished(step, original) for step, original in ready]

    def is_clear_of(self, batch: Batch) -> bool:
        """Whether it can be written as it is: no credential is in it, goes on in it, or may begin at its end."""
        text = "".join(batch.texts).encode()
        data = "".join(batch.events).encode() + text
        is_open = self._held or self._endings or self._secrets.begun_in(text)
        return not is_open and self._secrets.mask(data, words=False) == data

    def _finished(self, step: Step, original: Input | None) -> Step:
        """`logprobs` spell a text once more, in tokens and in bytes, so they go from a frame that held a credential."""
        now, given, effects = step
        if type(given) is not Frame or type(original) is not Frame or b'"logprobs' not in given.data:
            return step
        if self._secrets.mask(given.data, words=False) == original.data:
            return step
        return now, Frame(given.attempt, given.kind, _without_logprobs(given.data)), effects

    def _followed(self, frame: Frame) -> Frame:
        if frame.kind != "connect" and not self._endings and not self._secrets.may_begin_in(frame.data):
            return frame  # nearly every token
        data, texts = _run_texts(frame.data) if frame.kind == "connect" else (frame.data, _json_texts(frame.data))
        copy = Frame(frame.attempt, frame.kind, data)
        for name, start, text in texts:
            pieces = [*self._endings.pop(name, ()), _Piece(copy, start, text, self._count)]
            masked = self._secrets.mask(joined := _joined(pieces), words=False)
            if masked != joined:
                for piece, share in _shares(pieces, masked):
                    piece.text = share
                    piece.overwrite(share)
            if begun := self._secrets.begun_in(masked):
                while len(pieces) > 1 and self._secrets.begun_in(_joined(pieces[1:])) == begun:
                    del pieces[0]
                self._endings[name] = pieces
        return copy

    def _steps_to_hold(self, pieces: list[_Piece]) -> int:
        is_growing = self._count - pieces[-1].step <= _PATIENCE
        is_telling = len(self._secrets.begun_in(_joined(pieces))) >= _WORTH_A_WAIT
        if is_telling and not is_growing:
            self._blank_start(pieces)
        return self._count - pieces[0].step if is_telling and is_growing else 0

    def _blank_unfinished(self) -> None:
        for pieces in self._endings.values():
            self._blank_start(pieces)

    def _blank_start(self, pieces: list[_Piece]) -> None:
        """The pieces keep their text, since the next attempt may spell the rest."""
        for piece, share in _shares(pieces, self._secrets.mask_begun(_joined(pieces))):
            piece.overwrite(share)


def _without_logprobs(data: bytes) -> bytes:
    text, at = data.decode("latin-1"), 0
    while found := _LOGPROBS.search(text, at):
        at = found.end()
        with contextlib.suppress(ValueError, RecursionError):
            value, end = json.JSONDecoder().raw_decode(text, at)
            text = text[:at] + json.dumps(type(value)()) + text[end:]
    return text.encode("latin-1")


def _joined(pieces: list[_Piece]) -> bytes:
    return b"".join([piece.text for piece in pieces])


def _shares(pieces: list[_Piece], joined: bytes) -> Iterator[tuple[_Piece, bytes]]:
    end = 0
    for piece in pieces:
        yield piece, joined[end : (end := end + len(piece.text))]


def _json_texts(data: bytes) -> list[tuple[Hashable, int, bytes]]:
    """In every dialect, a text goes on in the field of the same name, in a frame with the same indexes."""
    indexes = tuple(_INDEX.findall(data))
    return [((field[1], indexes), field.start(2), field[2]) for field in _TEXT_FIELD.finditer(data)]


def _run_texts(data: bytes) -> tuple[bytes, list[tuple[Hashable, int, bytes]]]:
    """With the frame's data in the form in which they can be found: uncompressed."""
    try:
        payload, message = unpack(data)
    except ValueError:
        return data, []
    update = (message or pb.ServerMessage()).update
    if not (text := (update.text.text or update.thinking.text or update.partial_tool.arguments_delta).encode()):
        return data, []
    length = bytes([len(text)]) if len(text) < 128 else b""  # it tells a short text from other bytes
    start = 1 + payload.rfind(length + text) + len(length)
    return b"\0" + payload, [((update.WhichOneof("update"), update.partial_tool.call_id), start, text)]
