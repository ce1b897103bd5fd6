import logging

import pytest


@pytest.fixture
def logged(caplog):
    """The log's lines that hold a word."""
    caplog.set_level(logging.INFO, "reknit")
    return lambda word: [line for record in caplog.records if word in (line := record.getMessage())]
