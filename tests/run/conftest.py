import contextlib

import pytest

from run.network import Network


@pytest.fixture
async def network(tmp_path):
    with contextlib.ExitStack() as stack:
        yield await Network(tmp_path, stack).start()
