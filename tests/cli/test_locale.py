"""Reknit reads and writes UTF-8, whatever the locale says."""

import os
import subprocess

import pytest

from flying import REKNIT
from reknit.policy.load import load_policy
from support import play

ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def printed(*arguments):
    done = subprocess.run([*REKNIT, *arguments], env=os.environ | ASCII, capture_output=True, check=False)
    assert b"Traceback" not in done.stderr
    return (done.stdout + done.stderr).decode()


def test_a_policy_that_is_shown_can_be_saved_and_loaded_again(tmp_path):
    (file := tmp_path / "team.yaml").write_text("schema: reknit/v1\nextends: default\ndescription: 余额", "utf-8")
    (shown := tmp_path / "shown.yaml").write_text(printed("policy", "show", file), "utf-8")
    assert load_policy(shown).digest == load_policy(file).digest


@pytest.mark.parametrize("command", ["list", "replay"])
def test_a_recordings_text_is_printed_as_it_is(command, tmp_path):
    played = play([{"text": "余额"}, "finish"], turns=[{"say": "余额"}])
    (file := tmp_path / "turn.jsonl").write_bytes(played.simulation.transcript())
    assert "余额" in printed(command, file)


def test_a_diagnostic_quotes_its_line_as_it_is(tmp_path):
    (file := tmp_path / "team.yaml").write_text("schema: reknit/v1\n余额: 1", "utf-8")
    assert "余额: 1" in printed("check", file)
