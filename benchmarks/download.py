"""A large download through a tunnel that `reknit run` does not open, beside the same with no Reknit. Linux only."""

import asyncio
import socket
import statistics
import sys
import tempfile
import threading
import time
from urllib.parse import urlsplit

from rig import behind_run

from reknit.proxy.upstream.tunnel import head_of, login_for

BLOCK, RUNS = bytes(1 << 20), 5
LINES = {"1 Gbit/s": (125e6, 120), "10 Gbit/s": (1250e6, 1200), "loopback": (float("inf"), 2000)}  # bytes/s, blocks


def send(listener: socket.socket, rate: float, blocks: int) -> None:
    with listener.accept()[0] as connection:
        began = time.perf_counter()
        for sent in range(blocks):
            time.sleep(max(0, began + sent * len(BLOCK) / rate - time.perf_counter()))
            connection.sendall(BLOCK)


def seconds(rate: float, blocks: int, proxy: str | None) -> float:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=send, args=(listener, rate, blocks), daemon=True).start()
        server, began, room = listener.getsockname(), time.perf_counter(), bytearray(BLOCK)
        with socket.create_connection(("127.0.0.1", urlsplit(proxy).port) if proxy else server) as connection:
            if proxy:
                name = b"127.0.0.1:%d" % server[1]
                connection.sendall(head_of(b"CONNECT %s HTTP/1.1" % name, [(b"Host", name), *login_for(proxy)]))
            received = sum(iter(lambda: connection.recv_into(room), 0))
        if received < blocks * len(BLOCK):
            sys.exit(f"only {received} bytes arrived")
        return time.perf_counter() - began


async def main(folder: str) -> None:
    async with behind_run("", "--data-dir", folder) as run:
        for name, line in LINES.items():
            runs = [(seconds(*line, None), seconds(*line, run.via["proxy"])) for _ in range(RUNS)]
            slower = statistics.median(behind / direct for direct, behind in runs)
            speed = line[1] * len(BLOCK) / statistics.median(behind for _, behind in runs) / 1e6
            print(f"download at {name:12}{slower:6.2f} times as long, at {speed:.0f} MB/s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(scratch))
