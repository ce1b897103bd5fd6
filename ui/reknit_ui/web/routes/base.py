"""What the groups of routes share."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable

from fastapi import APIRouter, Response

from reknit import jsonio
from reknit.jsonio import Json
from reknit.plaintext import inert
from reknit.transcript.filters import FilterError
from reknit.transcript.records import RecordingError
from reknit_ui.view.library import Library


class Routes(ABC):
    """Plain functions run in worker threads, one at a time, since a library is not made for more."""

    def __init__(self, library: Library, lock: threading.Lock) -> None:
        self._library = library
        self._lock = lock

    @abstractmethod
    def add_to(self, router: APIRouter) -> None: ...

    def _answer(self, work: Callable[[], Json]) -> Response:
        """A bad file or filter is something for the page to show, not a failure of the call."""
        with self._lock:
            try:
                return json_response(work())
            except (RecordingError, FilterError, OSError) as error:
                return json_response({"error": inert(str(error))})


def json_response(value: Json) -> Response:
    return Response(jsonio.dumps(value), media_type="application/json")
