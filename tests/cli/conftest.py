import pytest
from typer.testing import CliRunner

from reknit_ui.cli.main import app


@pytest.fixture
def reknit(tmp_path, monkeypatch):
    """Runs a command in an empty folder. What would be a traceback fails the test."""
    monkeypatch.chdir(tmp_path)
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)

    def run(*arguments, exits=0):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == exits, result.output
        return result

    return run
