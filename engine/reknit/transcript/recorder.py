"""Appends one thread's steps to transcript files. A failure to write is logged and never reaches the traffic."""

import contextlib
import logging
import os
import secrets
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import starmap
from pathlib import Path
from typing import Literal

from reknit.basics.folders import make_private
from reknit.basics.jsonio import Json
from reknit.basics.locks import hold
from reknit.core.interface.notes import Began, Fault, Settled
from reknit.policy.compiled import Policy
from reknit.transcript.encode import Encoder
from reknit.transcript.secrets import Secrets
from reknit.transcript.spelling import Speller, Step
from reknit.wire.effects import Effect, HostData
from reknit.wire.inputs import HostRequest, Input
from reknit.wire.lane import Batch

Mode = Literal["all", "faults", "off"]

_ROLL_AT_TURN = 4 << 20
_ROLL_AT_REQUEST = 32 << 20
_TOO_LARGE_FOR_THE_LOOP = 4 << 20
_workers = ThreadPoolExecutor(2, "reknit-recorder")
_log = logging.getLogger("reknit")


class Recorder:
    def __init__(
        self, folder: Path, mode: Mode, known_secrets: Secrets, on_failure: Callable[[], None], thread: str = ""
    ) -> None:
        self.path: Path | None = None
        self.writing: Future[None] | None = None
        """A worker's, which has the encoder and the file to itself: `catch_up` waits for it."""
        self._folder = folder
        self._thread = thread
        self._mode = mode
        self._secrets = known_secrets
        self._speller = Speller(known_secrets)
        self._on_failure = on_failure
        self._encoder: Encoder | None = None
        self._started = 0
        self._waiting: list[bytes] | None = None  # lines kept back until the turn shows a fault
        self._backlog: list[Step] = []
        self._file: int | None = None
        self._size = 0

    @property
    def history_size(self) -> int:
        """The bytes that a new file would have to repeat."""
        return self._encoder.history_size if self._encoder else 0

    def may_start(self, now: int, policy: Policy, state: Json, effects: list[Effect], *, continuous: bool) -> None:
        """A request has found the thread at rest, which is where a file that stands alone can begin."""
        if self._mode == "off":
            return
        new_turn = any(isinstance(effect, Began) and effect.kind == "new" for effect in effects)
        # A new file repeats the history, so it must leave at least as much behind.
        left_behind = self._size - self.history_size
        is_full = left_behind > max(self.history_size, _ROLL_AT_TURN if new_turn else _ROLL_AT_REQUEST)
        wants_own_file = new_turn and self._mode == "faults"
        if continuous and self._encoder and not is_full and not wants_own_file and self._reopen():
            return
        self.rest()
        self.path, self._size, self._started = None, 0, now
        self._encoder = Encoder(now, self._secrets)
        self._waiting = [self._encoder.header(policy, state, locked=True, thread=self._thread, is_packed=True)]

    def record(self, now: int, given: Input | None, effects: list[Effect]) -> bool:
        """A token waits, to be written with those that follow. Returns whether it is time to plan a `catch_up`."""
        if self._encoder is None:
            return False
        self._backlog.append((now, given, effects))
        if needs_worker(given):
            self._join_worker()
            self.writing, self._backlog = _workers.submit(self._write, self._backlog), []
            return False
        if not effects or (len(effects) == 1 and type(effects[0]) is HostData):
            return len(self._backlog) == 1
        self.catch_up(wholly=is_fault_or_ending(effects))
        return False

    def record_batch(self, batch: Batch) -> None:
        self.catch_up()
        if self._encoder and self._speller.is_clear_of(batch):
            self._append(self._encoder.batch(batch), worth_keeping=False)
        elif self._encoder:
            self._write(list(batch.steps()))

    def catch_up(self, *, wholly: bool = False) -> None:
        """Unless `wholly`, tokens that may be the start of a key wait for those that follow."""
        self._join_worker()
        backlog, self._backlog = self._backlog, []
        self._write(backlog, wholly=wholly)

    def note(self, now: int, kind: str, fields: Json) -> None:
        """Record something that replay does not need, and keep the turn even if it has no fault."""
        self.catch_up(wholly=True)
        if self._encoder:
            self._append(self._encoder.note(now, kind, fields), worth_keeping=True)

    def drop_unwritten(self) -> None:
        """The turn is over, and had nothing worth keeping."""
        if self._waiting is not None:
            self._encoder = self._waiting = None

    def rest(self) -> None:
        """Give back the file descriptor between requests, and with it the lock that says a turn is running."""
        self.catch_up(wholly=True)
        self._close()

    def _join_worker(self) -> None:
        if writing := self.writing:
            self.writing = None
            writing.result()

    def _write(self, steps: list[Step], *, wholly: bool = False) -> None:
        steps = self._speller.ready(steps, all_of_them=wholly)
        if steps and self._encoder:
            data = b"".join(starmap(self._encoder.step, steps))
            self._append(data, worth_keeping=Fault in map(type, steps[-1][2]))

    def _close(self) -> None:
        if self._file is not None:
            file, self._file = self._file, None
            try:
                os.close(file)
            except OSError as error:
                self._fail(error)

    def _append(self, data: bytes, worth_keeping: bool) -> None:
        self._size += len(data)
        try:
            if self._waiting is not None:
                self._waiting.append(data)
                if self._mode == "faults" and not worth_keeping:
                    return
                data, self._waiting = b"".join(self._waiting), None
                self._create()
            elif self._file is None and data and not self._reopen():
                self._encoder = None
            while data and self._file is not None:
                data = data[os.write(self._file, data) :]
        except OSError as error:
            self._fail(error)

    def _create(self) -> None:
        make_private(self._folder)
        stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime(self._started / 1000))
        self.path = self._folder / f"{stamp}-{secrets.token_hex(4)}.jsonl"
        self._file = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o600)
        hold(self._file)

    def _reopen(self) -> bool:
        if self._file is None and self.path is not None:
            try:
                self._file = os.open(self.path, os.O_WRONLY | os.O_APPEND)
            except OSError:
                return False  # it was pruned or moved
            hold(self._file)
        return True

    def _fail(self, error: OSError) -> None:
        _log.warning("cannot record to %s (%s); proxying goes on", self._folder, error.strerror)
        self._encoder = None
        self._on_failure()
        self._close()
        with contextlib.suppress(OSError):
            if self.path and not _has_whole_line(self.path):
                self.path.unlink()
        self.path = None


def needs_worker(given: Input | None) -> bool:
    return type(given) is HostRequest and len(given.raw or b"") > _TOO_LARGE_FOR_THE_LOOP


def is_fault_or_ending(effects: list[Effect]) -> bool:
    return not {Fault, Settled}.isdisjoint(map(type, effects))


def _has_whole_line(path: Path) -> bool:
    with path.open("rb") as file:
        return file.readline().endswith(b"\n")
