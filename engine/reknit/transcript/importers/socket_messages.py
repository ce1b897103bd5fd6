"""Turns the messages of a captured WebSocket into the exchanges that POSTs would have made."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from reknit.basics.jsonio import as_text
from reknit.transcript.importers.exchanges import Exchange
from reknit.wire.dialect import BadRequestError
from reknit.wire.inputs import Frame, Head
from reknit.wire.responses import socket as messages


def socket_exchanges(handshake: Exchange, captured: Iterable[tuple[bool, bytes]]) -> list[Exchange]:
    """Each message comes with whether the client sent it. Responses that ran side by side differ in `stream_id`."""
    asked, latest = list[tuple[Exchange, list[bytes]]](), defaultdict[str, messages.Latest](messages.Latest)
    answers = defaultdict[str, list[bytes]](list)
    for is_sent, data in captured:
        message = messages.event_in(data)
        lane = as_text(message.pop("stream_id", ""))
        if not is_sent:
            latest[lane].follow(message)
            answers[lane].append(data)
        elif message.get("type") == messages.CREATE:
            answers[lane] = []
            try:
                latest[lane].begin(whole := latest[lane].whole(message))
            except BadRequestError:
                continue
            if not messages.is_warm_up(message):
                headers = handshake.request_headers | messages.headers_in(message)
                asked.append((Exchange(b"", 0, handshake.url, whole, headers), answers[lane]))
    return [_answered(*each) for each in asked] or [handshake]


def _answered(exchange: Exchange, answer: list[bytes]) -> Exchange:
    framer, parts = messages.SocketFramer(0), list[bytes]()
    for given in (given for data in answer if not framer.has_ended for given in framer.feed(data)):
        if isinstance(given, Head):
            exchange = replace(exchange, status=given.status, response_headers=dict(given.headers))
        elif isinstance(given, Frame):
            parts.append(given.data)
    return replace(exchange, response=b"\n\n".join(parts))
