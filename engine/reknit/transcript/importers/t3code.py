"""Reads t3code's transcripts of Cursor's SDK. They have no timestamps, only optional gaps."""

from collections.abc import Callable, Iterable, Iterator

from reknit.basics import jsonio
from reknit.basics.jsonio import Json, as_count, as_object, as_text
from reknit.core.interface.events import HostLeft
from reknit.transcript.records import Asked, Opened, Record, Recording, RecordingError
from reknit.wire.inputs import Frame, Head, HostRequest


def open_t3code(name: str, provider: object, lines: Callable[[], Iterable[bytes]]) -> Recording:
    if provider != "cursor":
        raise RecordingError(f"{name} is a t3code transcript of `{provider}`; only those of Cursor can be replayed")
    warnings: list[str] = []
    return Recording(name, "t3code", lambda: _records(lines(), warnings), warnings=warnings)


def _records(lines: Iterable[bytes], warnings: list[str]) -> Iterator[Record]:
    now = run = 0
    model, run_id = "", None
    messages: list[Json] = []
    for number, line in enumerate(lines, 1):
        record = jsonio.object_in(line) if line.strip() else {}
        if record is None:
            warnings[:] = [f"line {number} is cut off or damaged, and nothing after it was read"]
            return
        now += as_count(record.get("afterMs"))
        frame = record if record.get("type") == "runtime_exit" else as_object(record.get("frame"))
        kind, result = frame.get("type"), as_object(frame.get("result"))
        model = as_text(as_object(as_object(frame.get("options")).get("model")).get("id")) or model
        if kind == "run.start":
            run, run_id, given = run + 1, None, frame.get("message")
            messages.append({"role": "user", "content": as_text(as_object(given).get("text") or given)})
            body = {"model": model, "stream": True, "messages": list(messages)}
            yield now, HostLeft()  # a new run replaces one that is still going
            yield now, Asked(HostRequest(dialect="chat", upstream="cursor", body=body, seed=str(run)))
            yield now, Opened(run)
            yield now, Head(run, 200)
        elif kind == "run.started":
            run_id = frame.get("runId")
        elif run_id and (frame.get("runId") or result.get("id") or run_id) != run_id:
            continue  # a late word from an earlier run
        elif kind == "run.cancel" or (result or frame).get("status") == "cancelled":
            yield now, HostLeft()
        elif run and kind and record.get("type") != "expect_outbound":
            yield now, Frame(run, "sdk", jsonio.dumps(frame))
