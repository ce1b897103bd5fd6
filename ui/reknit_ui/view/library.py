"""The recordings that a debugger may open, and no others."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from reknit.basics.bundled import bundled
from reknit.basics.locks import is_let_go
from reknit.basics.plaintext import counted
from reknit.lab.ledger import Ledger, term_for
from reknit.status import Flight, OrderName, entries, folder_of_entries, survey
from reknit.transcript.filters import Found
from reknit.transcript.following import Follower
from reknit.transcript.index import Index, look_for_endings
from reknit.transcript.opening import MAX_IMPORT, open_bytes
from reknit.transcript.player import policy_of
from reknit.transcript.records import Record, Recording, RecordingError
from reknit.transcript.summary import Summary, summary_of
from reknit.transcript.threads import ListedTurn, tell_endings, turns_of
from reknit_ui.view.flights import Board, board_of, now_in_ms
from reknit_ui.view.orders import Orders, Receipt
from reknit_ui.view.overview import Overview, overview_of
from reknit_ui.view.rows import Row, name_in, rows_of
from reknit_ui.view.trace import Trace
from reknit_ui.view.tracer import Tracer

RECORDINGS = "transcripts"  # their folder, in a data folder
_ROWS_SHOWN = 500
_TRACES_KEPT = 4
_DROPPED = "dropped:"  # begins the name of a file that the browser sent
_MOST_DROPPED = 2 * MAX_IMPORT  # bytes of those; the oldest make room
_MAY_GO_ON = ("interrupted", "running")  # in another file, after a restart
_COUNTS_FOR = 0.15  # seconds at a time, so that nothing else waits for long
_EXAMPLES = "These are examples. Your own turns replace them as they pass through `reknit run` or `reknit serve`."
_NONE_YET = "No recordings yet. Turns appear here as they pass through `reknit run` or `reknit serve`."


@dataclass
class Listing:
    rows: list[Row]
    matching: int
    total: int
    notice: str  # about the list as a whole
    message: str  # why it ends where it does


class _Kept(NamedTuple):
    trace: Trace
    stamp: tuple[int, ...] = ()  # of its file, just before that was read
    left_at: tuple[Follower, Tracer] | None = None


def trace_of(recording: Recording, tracer: Tracer | None = None) -> Trace:
    trace = Trace(recording, policy_of(recording), tracer)
    if not trace.turns:
        raise RecordingError(f"{recording.name} holds no request, so there is nothing to step through")
    return trace


class Library:
    """For a data folder with no recordings and no proxy running, the examples stand in."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.is_one_file = root.is_file()
        self._index = Index(root)
        self._examples = Index(bundled(RECORDINGS)) if root.name == RECORDINGS else None
        self._ledger = Ledger(self._index, patience=_COUNTS_FOR)
        self._dropped: dict[str, tuple[bytes, Summary]] = {}  # oldest first
        self._orders = Orders()
        self._traces: dict[str, _Kept] = {}  # the one that was asked for last comes last

    def listing(self, query: str) -> Listing:
        """Raises FilterError."""
        index, turns = self._shown()
        for trace, _, _ in [*self._traces.values()]:  # another file may have ended its turn since
            tell_endings(trace.recording, trace.turns, turns)
        label = "example" if index is self._examples else ""
        found = self._ledger.find(query, [*turns_of([summary for _, summary in self._dropped.values()]), *turns])

        def place_of(file: str) -> tuple[str, str]:
            if file in self._dropped:
                return file, f"dropped {file.removeprefix(_DROPPED)}"
            return name_in(index.root, file), label

        rows = rows_of(found.turns[:_ROWS_SHOWN], place_of, found.words)
        notice = ("counted:" in query.lower() and self._still_counting()) or (label and _EXAMPLES)
        return Listing(rows, len(found.turns), found.total, notice, _message(found))

    def overview(self, query: str, most_periods: int) -> Overview:
        """While it `is_counting`, ask again. Raises FilterError."""
        if self._ledger.files_left:
            self._ledger.catch_up()  # without a look at every file, which would take longer than the counting
        if not self._ledger.files_left:
            index, turns = self._shown()
            found = self._ledger.find(f"{query} {term_for('turns')}", turns)
        if self._ledger.files_left:
            return Overview(self._still_counting(), is_counting=True)
        if not found.turns:
            return Overview(_message(found))
        shown = overview_of(self._ledger, found.turns, most_periods)
        return replace(shown, notice=_EXAMPLES if index is self._examples else "")

    def shown_root(self) -> Path:
        """Where the recordings of the list are."""
        return self._shown()[0].root

    def in_flight(self, name: str | None = None) -> Board:
        """The turns of the data folder, or of one recording."""
        return board_of(survey(self._data_dir()), self.recording_of, self.root.name if self.is_one_file else name)

    def recording_of(self, flight: Flight) -> str | None:
        path, root = Path(flight.recording or "").resolve(), self.root.resolve()
        if flight.recording is None or not path.is_relative_to(root):
            return None
        return self.root.name if self.is_one_file else path.relative_to(root).as_posix()

    def give_order(self, turn: str, order: OrderName, seen: str) -> Receipt:
        return self._orders.give(self._data_dir(), turn, order, seen)

    def size(self, name: str) -> int:
        """Raises RecordingError."""
        return len(self._dropped[name][0]) if name in self._dropped else self._path(name).stat().st_size

    def trace(self, name: str, on_record: Callable[[Record], object] = lambda _: None) -> Trace:
        """`on_record` sees each record as it is read, and may raise to stop. Raises RecordingError."""
        # It is taken out meanwhile, so that no other thread has it, and so that it is gone if it is stopped half-way.
        known = self._traces.pop(name, None)
        if name in self._dropped:
            return self._keep(name, known or _Kept(trace_of(open_bytes(name, self._dropped[name][0]))))
        path = self._path(name)
        found = path.stat()
        stamp = found.st_size, found.st_mtime_ns, found.st_ino
        if known is None or known.stamp != stamp or (known.trace.is_live and is_let_go(path)):
            # If it was written to without growing, any line may have changed.
            is_intact = known and (known.stamp == stamp or found.st_size > known.stamp[0])
            follower, tracer = _resumed(path, known.left_at if known and is_intact else None)
            tracer.take(follower.steps(on_record))
            known = _Kept(trace_of(follower.recording, tracer), stamp, (follower, tracer))
            look_for_endings(known.trace.recording, known.trace.turns)
        elif self._index.summaries and known.trace.turns[-1].status in _MAY_GO_ON and not known.trace.is_live:
            tell_endings(known.trace.recording, known.trace.turns, self._index.turns())  # as the list would show it now
        return self._keep(name, known)

    def drop(self, file_name: str, data: bytes) -> str:
        """Returns the name under which a file from the browser opens. Raises RecordingError, and changes nothing."""
        name, dropped = _DROPPED + file_name, self._dropped
        trace = self._keep(name, _Kept(trace_of(open_bytes(name, data))))
        summary = summary_of(trace.recording, now_in_ms())
        summary.thread = summary.state_key = name  # a copy of a recording does not go on from the original
        dropped.pop(name, None)
        while dropped and len(data) + sum(len(kept) for kept, _ in dropped.values()) > _MOST_DROPPED:
            del dropped[next(iter(dropped))]
        dropped[name] = data, summary
        return name

    def _shown(self) -> tuple[Index, list[ListedTurn]]:
        index, turns = self._index, self._index.turns()
        if self._examples and not turns and not entries(self.root.parent):
            index, turns = self._examples, self._examples.turns()
        if self._ledger.index is not index:
            self._ledger = Ledger(index, patience=_COUNTS_FOR)
        return index, turns

    def _still_counting(self) -> str:
        left = self._ledger.files_left
        return f"Counting: {counted(left, 'recording')} to go. Each is counted only once." if left else ""

    def _keep(self, name: str, kept: _Kept) -> Trace:
        self._traces[name] = kept
        for oldest in [*self._traces][:-_TRACES_KEPT]:
            self._traces.pop(oldest, None)
        return kept.trace

    def _data_dir(self) -> Path:
        """What was opened is a data folder, its folder of recordings, or one of those."""
        folder = self.root.absolute().parent if self.is_one_file else self.root.absolute()
        return folder if folder_of_entries(folder).is_dir() else folder.parent

    def _path(self, name: str) -> Path:
        if self.is_one_file and name == self.root.name and self.root.is_file():
            return self.root
        # An example that is open stays so when the first real turn comes.
        for index in () if self.is_one_file else filter(None, (self._index, self._examples)):
            with contextlib.suppress(OSError, ValueError, RuntimeError):
                path = (index.root / name).resolve()
                if path.is_relative_to(index.root.resolve()) and path.is_file():
                    return path
        raise RecordingError(f"there is no recording `{name}` here; it may have been pruned")


def _resumed(path: Path, left_at: tuple[Follower, Tracer] | None) -> tuple[Follower, Tracer]:
    if left_at and left_at[0].path == path and left_at[0].can_go_on():
        return left_at
    follower = Follower(path)
    return follower, Tracer(follower.player)


def _message(found: Found) -> str:
    if not found.total:
        return _NONE_YET
    if not found.turns:
        return " ".join(["No turn matches.", *(found.hints or ["Try fewer terms."])])
    if len(found.turns) > _ROWS_SHOWN:
        return " ".join([*found.hints, f"These are the newest {_ROWS_SHOWN}; `until:` reaches older ones."])
    return " ".join(found.hints)
