import logging
from types import SimpleNamespace

import pytest

from reknit.proxy.clock import Clock


@pytest.fixture
def logged(caplog):
    """The log's lines that hold a word."""
    caplog.set_level(logging.INFO, "reknit")
    return lambda word: [line for record in caplog.records if word in (line := record.getMessage())]


@pytest.fixture
def clock(monkeypatch):
    """Set `ahead` to move the proxy's time on by so many milliseconds."""
    moved, now = SimpleNamespace(ahead=0), Clock.__call__
    monkeypatch.setattr(Clock, "__call__", lambda clock: now(clock) + moved.ahead)
    return moved


@pytest.fixture
def environment(monkeypatch):
    """Sets a variable, where no other names a proxy or a certificate."""
    for name in (
        "no_proxy",
        "https_proxy",
        "http_proxy",
        "all_proxy",
        "ssl_cert_file",
        "ssl_cert_dir",
        "node_extra_ca_certs",
    ):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    return monkeypatch.setenv
