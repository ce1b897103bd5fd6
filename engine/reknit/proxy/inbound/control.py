"""Answers `reknit status` and the debuggers. `reknit.status` is the other end.

It has a port of its own, so it is on loopback wherever the proxy listens, and still answers while the proxy drains.
It does not speak HTTP, so no web page can reach it.
"""

import asyncio
import contextlib
import logging
import os
import secrets
import time
from dataclasses import asdict
from pathlib import Path

from reknit.basics import jsonio
from reknit.basics.folders import make_private
from reknit.basics.jsonio import Json, as_text
from reknit.basics.locks import hold, is_let_go
from reknit.proxy.threads.registry import Registry
from reknit.status import LOOPBACK, MOVED_ON, PATIENCE, Entry, folder_of_entries

_log = logging.getLogger("reknit")


class Control:
    def __init__(self, data_dir: Path, registry: Registry) -> None:
        self.addresses: list[str] = []  # at which hosts reach the proxy
        self._data_dir = data_dir
        self._registry = registry
        self._token = secrets.token_urlsafe(24)
        self._path = folder_of_entries(data_dir) / f"{os.getpid()}-{secrets.token_hex(4)}"
        self._file: int | None = None
        self._has_warned = False

    async def start(self) -> None:
        self._server = await asyncio.start_server(self._serve, LOOPBACK, 0)
        await self.stay_findable()

    async def stay_findable(self) -> None:
        try:
            if not self._path.exists():
                self._publish()
        except OSError as error:
            if not self._has_warned:
                _log.warning("`reknit status` cannot find this proxy: %s: %s", self._path.parent, error.strerror)
            self._has_warned = True

    def close(self) -> None:
        self._server.close()
        self._withdraw()

    def _publish(self) -> None:
        self._withdraw()
        folder, port = self._path.parent, self._server.sockets[0].getsockname()[1]
        make_private(self._data_dir)
        make_private(folder)
        for left_behind in filter(is_let_go, folder.glob("[0-9]*-*")):
            left_behind.unlink(missing_ok=True)
        draft = folder / f".{self._path.name}"  # it is seen only once it is whole and locked
        self._file = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        hold(self._file)
        os.write(self._file, Entry(pid=os.getpid(), addresses=self.addresses, port=port, token=self._token).as_bytes())
        draft.rename(self._path)

    def _withdraw(self) -> None:
        with contextlib.suppress(OSError):
            self._path.unlink()
        if self._file is not None:
            os.close(self._file)
            self._file = None

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, ValueError):
            question = jsonio.object_in(await asyncio.wait_for(reader.readline(), PATIENCE)) or {}
            if secrets.compare_digest(as_text(question.get("token")).encode(errors="replace"), self._token.encode()):
                writer.write(jsonio.dumps(self._answer(question)) + b"\n")

    def _answer(self, question: Json) -> Json:
        if "order" not in question:
            return {"turns": [asdict(flight) for flight in self._registry.flights()]}
        session = self._registry.flying(question["turn"])
        if session is None or time.time() > question["expires"]:
            return {"refused": MOVED_ON}
        return {"refused": session.take_order(question["order"], question["seen"])}
