"""The process that `apart` starts. It prints its address and token, and lives until its standard input closes."""

import os
import sys
import threading
from pathlib import Path

from reknit.proxy import server
from reknit.proxy.listening import address_of, listen
from reknit_ui.web.app import web_view


def _end_with_the_proxy() -> None:
    sys.stdin.read()
    os._exit(0)  # a replay in a worker thread is not worth waiting for


if __name__ == "__main__":
    threading.Thread(target=_end_with_the_proxy, daemon=True).start()
    view, listener = web_view(Path(sys.argv[1])), listen("127.0.0.1", 0)
    print(address_of(listener), view.token, flush=True)
    server.serve(view, [listener], drain=0)
