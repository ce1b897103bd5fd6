"""The list, and the turns in flight."""

from dataclasses import asdict

from fastapi import APIRouter, Response

from reknit.plaintext import inert
from reknit.status import OrderError, OrderName
from reknit_ui.view.rows import COLUMNS
from reknit_ui.web import payloads
from reknit_ui.web.routes.base import Routes, json_response


class Listing(Routes):
    def add_to(self, router: APIRouter) -> None:
        router.get("/api/setup")(self.setup)
        router.get("/api/recordings")(self.recordings)
        router.get("/api/flights")(self.flights)
        router.post("/api/order")(self.order)

    def setup(self) -> Response:
        only = self._library.root.name if self._library.is_one_file else None
        return self._answer(lambda: payloads.setup() | {"only": only, "folder": inert(str(self._library.root))})

    def recordings(self, query: str = "") -> Response:
        return self._answer(lambda: {"columns": COLUMNS} | asdict(self._library.listing(query)))

    def flights(self, name: str = "") -> Response:
        """Like `order`, it takes no lock, since a hung proxy keeps it waiting."""
        flights, notices = self._library.in_flight(name or None)
        shown = [payloads.flight(each, self._library.recording_of(each)) for each in flights]
        return json_response({"flights": shown, "notices": notices})

    def order(self, turn: str, order: OrderName, seen: str) -> Response:
        try:
            self._library.give_order(turn, order, seen)
        except OrderError as error:
            return json_response({"error": inert(str(error))})
        return json_response({})
