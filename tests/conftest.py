import gc
import logging
import signal

import hypothesis
import pytest

import support
from reknit.policy.load import is_shipped, load_policy

collect_ignore = ["agents", "llama"]  # they need real programs: see `make test-agents` and `make test-real`

hypothesis.settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
hypothesis.settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)  # before -m chooses
def pytest_collection_modifyitems(items):
    for item in items:
        if {"browser", "network"} & set(item.fixturenames):  # these start Chromium and `reknit run`
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks through every test and every imported library
    gc.set_threshold(50_000)  # compiled policies are many small objects that stay


@pytest.fixture(autouse=True, scope="session")
def proxies_share_shipped_policies():
    """Loading one takes longer than all else in most tests that start a proxy."""

    def load(source, *, settings=(), environment=()):
        if is_shipped(source):
            switches = support.policy(source).document.environment
            if not any(switch.variable in environment for switch in switches):
                return support.policy(source, *settings)
        return load_policy(source, settings=settings, environment=environment)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("reknit.proxy.config.profiles.load_policy", load)
        yield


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
