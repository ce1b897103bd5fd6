import logging
import signal

import pytest


@pytest.fixture(autouse=True, scope="session")
def ctrl_c_is_heard():
    """A shell's background job ignores it, and so would every command that a test starts."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    """No test reads or writes the user's own folders, or sees their switches."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("XDG_CACHE_HOME", str(home / "cache"))
    monkeypatch.setenv("REKNIT_DATA_DIR", str(home / "data"))
    monkeypatch.delenv("CURSOR_ENDLESS_RETRIES", raising=False)


@pytest.fixture(autouse=True)
def usual_log_level():
    """Commands that run in this process set their own."""
    logging.getLogger("reknit").setLevel(logging.NOTSET)


@pytest.fixture
def anyio_backend():
    return "asyncio"
