"""A slow command is not silent when there is no terminal."""

from itertools import count
from types import SimpleNamespace

from reknit_ui.cli import progress


def test_a_log_gets_a_line_now_and_then(monkeypatch, capsys):
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=count(step=10).__next__))
    with progress.progress("Verifying", "states") as advance:
        for _ in range(4):
            advance(500)
    assert capsys.readouterr() == ("", "Verifying: 1,000 states so far\nVerifying: 2,000 states so far\n")
