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
