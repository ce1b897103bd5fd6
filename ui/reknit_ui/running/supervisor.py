"""One run from start to end."""

import json
import os
import shutil
import signal
import socket
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path

from reknit.basics.plaintext import inert
from reknit.proxy.config.outbound import check_proxy
from reknit.proxy.listening import address_of, listen
from reknit_ui.cli.common import WRONG_USAGE, stop
from reknit_ui.cli.proxying.flags import ProxyFlags
from reknit_ui.running.command import Command
from reknit_ui.running.front import Front, intercepted
from reknit_ui.running.gate_process import GateProcess
from reknit_ui.running.log_file import LogFile
from reknit_ui.running.outage import showing_outages
from reknit_ui.running.outcome import outcome_line
from reknit_ui.running.proxy_process import ProxyProcess

_STANDARD_ERROR = 2
_LONGEST_FOLDER = 70  # a socket's path has room for about 100 bytes


def supervise(words: Sequence[str], flags: ProxyFlags, port: int, intercept: Sequence[str]) -> int:
    """Returns the command's exit code. Raises ConfigError or OSError."""
    _hold_standard_streams()
    config = flags.config(needs_routes=bool(flags.upstream or flags.routes_file or flags.key_env or flags.http2))
    also = [server for each in intercept for server in intercepted(each)]
    for upstream in config.upstreams:
        check_proxy(upstream)
    listener = listen(flags.host, port)
    with ExitStack() as stack, ExitStack() as until_the_gate_has_it:
        folder = _private_folder()
        until_the_gate_has_it.callback(shutil.rmtree, folder)
        front, address, engine = Front(words, config, folder), address_of(listener), folder / "engine"
        events = stack.enter_context(tempfile.TemporaryFile("a+", encoding="utf-8"))
        log = LogFile(config.data_dir, events, as_json=flags.json_logs)
        inner = stack.enter_context(socket.create_server(str(engine), family=socket.AF_UNIX, backlog=4096))
        proxy = ProxyProcess(front.config, inner, address, log)
        stack.callback(proxy.stop)
        run = front.open(engine, also)
        if _names_own_files(flags):
            proxy.await_check()
        if proxy.failure:
            stop(proxy.failure)
        gate = GateProcess(run, listener, log)
        until_the_gate_has_it.pop_all()
        if why := front.bypass:
            print(f"reknit: the command runs unprotected: {why}", file=sys.stderr)
            missed = {"event": "unprotected", "host": "its providers", "path": "", "why": why}
            print(json.dumps(missed), file=events, flush=True)
        command = Command(*front.command(run, address))
        proxy.guard(command.target)

        def mind_our_processes() -> None:
            gate.revive()
            proxy.revive()
            if proxy.failure:
                command.send(signal.SIGTERM)

        with nullcontext() if config.observe else showing_outages(events.fileno(), _STANDARD_ERROR, os.environ):
            code = command.wait(mind_our_processes)
        gate.release()
        proxy.stop()
        if proxy.failure:
            stop(proxy.failure, WRONG_USAGE)
        events.seek(0)
        where = ["--data-dir", str(flags.data_dir)] if flags.data_dir else []
        if sys.stderr and (line := outcome_line(events, where, observing=config.observe)):  # or it would go to stdout
            print(inert(line), file=sys.stderr)
    return code


def _private_folder() -> Path:
    usual = tempfile.gettempdir()
    return Path(tempfile.mkdtemp(prefix="reknit-run-", dir=usual if len(usual.encode()) < _LONGEST_FOLDER else "/tmp"))


def _names_own_files(flags: ProxyFlags) -> bool:
    """Those are checked before the command starts. The usual policy has no mistakes, and need not be waited for."""
    extras = flags.settings or flags.load or flags.shadow or flags.routes_file
    return flags.profile != "default" or bool(extras)


def _hold_standard_streams() -> None:
    """So that no socket of ours gets the number of one that is closed. The command still finds it closed."""
    while (number := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(number)
