"""Every command that takes a recording takes the name that `reknit list` prints."""

from pathlib import Path

import pytest
from rich.console import Console
from rich.text import Text

from support import play

NAME = "20260101-120000-0a1b2c3d.jsonl"
COMMANDS = ["replay", "export --scrub", "test --from", "diff default default", "stats", "list"]


@pytest.fixture(autouse=True)
def recording(tmp_path):
    (folder := tmp_path / "data" / "transcripts").mkdir(parents=True)
    played = play([{"error": {"status": 503}}], [{"text": "Hi"}, "finish"], model="a-model-with-quite-a-long-name")
    (folder / NAME).write_bytes(played.simulation.transcript())


@pytest.mark.parametrize("command", COMMANDS)
def test_a_bare_name_does_what_its_path_does(reknit, command):
    by_name = reknit(*command.split(), NAME, "--data-dir", "data").stdout
    assert by_name == reknit(*command.split(), f"data/transcripts/{NAME}").stdout


@pytest.mark.parametrize("command", [*COMMANDS, "tui", "web", "mock"])
def test_a_missing_name_says_where_it_was_sought(reknit, command):
    exits = 2 if command.startswith(("diff", "stats")) else 1
    complaint = reknit(*command.split(), "gone.jsonl", "--data-dir", "data", exits=exits).stderr
    assert "of that name, here or in data/transcripts" in complaint


def test_a_file_at_hand_comes_first(reknit):
    Path(NAME).write_text("Dear diary")
    assert "is not a recording" in reknit("replay", NAME, "--data-dir", "data", exits=1).stderr


@pytest.mark.parametrize("columns", [40, 80, 200])
def test_list_never_breaks_a_name(reknit, monkeypatch, columns):
    monkeypatch.setattr("reknit_ui.cli.inspecting.listing.console", lambda: Console(force_terminal=True, width=columns))
    row = Text.from_ansi(reknit("list", "--data-dir", "data").stdout).plain.splitlines()[1]
    assert row.endswith(f" {NAME}")
    assert (len(row) <= max(columns, 56), "a-model" in row) == (True, columns == 200)
