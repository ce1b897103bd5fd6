"""A provider that speaks Responses over WebSocket and POST, and remembers only what a real one would."""

import asyncio
import contextlib
import json
from dataclasses import dataclass

from aiohttp import web
from websockets.asyncio.client import connect

from proxy.kit import KEY

CUT = "cut"  # among a step's events: the connection breaks here. A number closes it with that code
DEAF = "deaf"  # from here on nothing is read, so no ping is answered


def user(text):
    return {"type": "message", "role": "user", "content": text}


def said(text):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": f"msg_{text}", "role": "assistant", "status": "completed", "content": content}


def answer(name, item=None):
    item, response = item or said(name), {"id": f"resp_{name}", "object": "response", "output": []}
    where = {"output_index": 0, "item_id": item["id"], "content_index": 0}
    delta = [
        {"type": "response.content_part.added", "part": said("")["content"][0], **where},
        {"type": "response.output_text.delta", "delta": name, **where},
    ]
    usage = {"input_tokens": 5, "output_tokens": 1, "total_tokens": 6}
    return [
        {"type": "response.created", "response": response | {"status": "in_progress"}},
        {"type": "response.output_item.added", "output_index": 0, "item": item | {"content": []}},
        *delta * (item["type"] == "message"),
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": response | {"status": "completed", "usage": usage}},
    ]


def error(status, message="No", headers=None, **fields):
    return [{"type": "error", "status": status, "error": {"message": message, **fields}, "headers": headers or {}}]


@dataclass
class Asked:
    socket: int  # from 1; 0 for a POST
    text: str
    headers: dict

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def gist(self):
        return self.socket, self.json.get("previous_response_id"), self.json["input"]


class Provider:
    def __init__(self, *steps, upgrade=101):
        self.steps, self.upgrade = list(steps), upgrade
        self.asked, self.sockets, self.handshakes = [], [], []

    @property
    def gists(self):
        return [each.gist for each in self.asked]

    @contextlib.asynccontextmanager
    async def serving(self, tls=None):
        runner = web.ServerRunner(web.Server(self._serve), shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        try:
            yield self.url
        finally:
            await runner.cleanup()

    async def _serve(self, request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        if request.method == "POST":
            self.asked.append(Asked(0, await request.text(), headers))
            events = "".join(f"data: {json.dumps(each)}\n\n" for each in self.steps.pop(0))
            return web.Response(text=events, content_type="text/event-stream")
        self.handshakes.append(headers)
        if self.upgrade != 101:
            return web.json_response({"error": "no socket"}, status=self.upgrade, headers={"location": "/moved"})
        self.sockets.append(socket := web.WebSocketResponse())
        socket.headers["x-models-etag"], number = "7", len(self.sockets)
        await socket.prepare(request)
        async for message in socket:
            self.asked.append(Asked(number, message.data, headers))
            for event in self.steps.pop(0):
                if event == CUT:
                    request.transport.close()
                    break
                if event == DEAF:
                    await asyncio.Event().wait()
                elif isinstance(event, int):
                    await socket.close(code=event, message=b"why")
                elif isinstance(event, bytes):
                    await socket.send_bytes(event)
                else:
                    await socket.send_str(event if isinstance(event, str) else json.dumps(event))
        return socket


def socket_to(url, path="/v1/responses", **headers):
    headers = {"authorization": f"Bearer {KEY}"} | {name.replace("_", "-"): value for name, value in headers.items()}
    return connect(url.replace("http", "ws") + path, additional_headers=headers, user_agent_header=None, proxy=None)


def create(text, after=None, **fields):
    previous = {"previous_response_id": f"resp_{after}"} if after else {}
    return json.dumps(
        {"type": "response.create", "model": "m", "store": False, "input": [user(text)]} | previous | fields
    )


async def talk(socket, message):
    """The events up to one that Codex takes for an end."""
    await socket.send(message)
    events = []
    async for each in socket:
        events.append(event := json.loads(each))
        if event["type"] in ("response.completed", "response.failed") or "status" in event:
            break
    return events
