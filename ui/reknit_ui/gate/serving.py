"""The gate's life: through the run, and then for as long as something that the run started needs it."""

import asyncio
import logging
import shutil
import socket

import uvloop

from reknit.proxy.listening import allow_many_files
from reknit_ui.gate.callers import is_in_use
from reknit_ui.gate.door import Door
from reknit_ui.gate.state import Run

_LOOK_AGAIN_SECONDS = 0.2, 5  # at first, and at the most


def serve(run: Run, listener: socket.socket, lifeline: socket.socket) -> None:
    """The run is over when its `lifeline` ends."""
    allow_many_files()
    uvloop.run(_serve(run, listener, lifeline))


async def _serve(run: Run, listener: socket.socket, lifeline: socket.socket) -> None:
    door = Door(run)
    await asyncio.start_server(door.admit, sock=listener, backlog=4096)
    lifeline.setblocking(False)
    await asyncio.get_running_loop().sock_recv(lifeline, 1)
    run.is_over = True
    run.authority.destroy()
    logging.disable()
    pause, longest = _LOOK_AGAIN_SECONDS
    misses = 0
    while misses < 2:  # one look can miss a process that is just handing over to its child
        misses = 0 if door.visitors or await asyncio.to_thread(is_in_use, run.secret, run.began) else misses + 1
        await asyncio.sleep(pause := _LOOK_AGAIN_SECONDS[0] if misses else min(2 * pause, longest))
    shutil.rmtree(run.engine.parent, ignore_errors=True)
