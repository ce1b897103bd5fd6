"""One run from start to end."""

import os
import signal
import ssl
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from reknit.plaintext import inert
from reknit.proxy.config.options import ConfigError
from reknit.proxy.config.outbound import check_proxy
from reknit_ui.agents.providers import providers_of
from reknit_ui.agents.reading import read_setup
from reknit_ui.agents.table import Agent
from reknit_ui.cli.common import WRONG_USAGE, stop
from reknit_ui.cli.proxy_flags import ProxyFlags
from reknit_ui.running.command import Command
from reknit_ui.running.front import Front
from reknit_ui.running.outcome import outcome_line
from reknit_ui.running.proxy_process import ProxyProcess


def supervise(agent: Agent, words: Sequence[str], flags: ProxyFlags, port: int) -> int:
    """Returns the command's exit code. Raises SetupError, ConfigError or OSError."""
    _hold_standard_streams()
    setup = read_setup(agent, words, os.environ)
    is_overridden = bool(flags.upstream or flags.routes_file or flags.key_env)
    front = Front.open(providers_of(agent, setup, is_overridden=is_overridden), flags, port)
    config = front.config
    for upstream in config.upstreams:
        check_proxy(upstream)
    if config.ca_file and not _holds_certificates(str(config.ca_file)):
        raise ConfigError(f"cannot read certificates from {config.ca_file}")
    if config.ca_file is None and (trusted := setup.value(agent.ca_file)) and _holds_certificates(trusted):
        config = replace(config, ca_file=Path(trusted))  # agents go on without a bad one
    with ExitStack() as stack:
        events = stack.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8"))
        proxy = ProxyProcess(config, front.listeners, events, json_logs=flags.json_logs)
        stack.callback(proxy.stop)
        checked = proxy.checked() if _names_own_files(flags) else None
        if proxy.failure:
            stop(proxy.failure)
        pointing = front.pointing(agent, setup, is_endless=checked is not None and checked.is_endless)
        words, variables = pointing.applied(agent, setup, words, stack)
        command = Command(words, os.environ | variables | _bypass(os.environ, flags.host))
        proxy.guard(command.target)

        def mind_the_proxy() -> None:
            proxy.revive()
            if proxy.failure:
                command.send(signal.SIGTERM)

        code = command.wait(mind_the_proxy)
        proxy.stop()
        if proxy.failure:
            stop(proxy.failure, WRONG_USAGE)
        events.seek(0)
        where = ["--data-dir", str(flags.data_dir)] if flags.data_dir else []
        if not config.observe and (line := outcome_line(events, where)):
            print(inert(line), file=sys.stderr)
    return code


def _names_own_files(flags: ProxyFlags) -> bool:
    """Those are checked before the command starts. The usual policy has no mistakes, and need not be waited for."""
    extras = flags.settings or flags.load or flags.shadow or flags.routes_file
    return flags.profile != "default" or bool(extras)


def _hold_standard_streams() -> None:
    """So that no socket of ours gets the number of one that is closed. The command still finds it closed."""
    while (number := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(number)


def _holds_certificates(path: str) -> bool:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except OSError:
        return False
    return True


def _bypass(environment: Mapping[str, str], host: str) -> dict[str, str]:
    """A company's proxy cannot reach our port. It is Reknit that now goes through that proxy."""
    if not any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in environment):
        return {}
    spared = environment.get("no_proxy") or environment.get("NO_PROXY") or ""
    ours = "::1" if ":" in host else "127.0.0.1"
    return {} if spared == "*" else dict.fromkeys(("no_proxy", "NO_PROXY"), f"{spared},{ours}".lstrip(","))
