"""Policy files and replays that the tests of live tuning share."""

import json

from typer.testing import CliRunner

from reknit_ui.cli.main import app


def write_policy(path, text="", extends="default"):
    path.write_text(f"schema: reknit/v1\nextends: {extends}\n{text}\n", encoding="utf-8")
    return str(path)


def recordings(data_dir):
    return sorted(data_dir.glob("transcripts/*.jsonl"))


def replay(file, *flags):
    result = CliRunner().invoke(app, ["replay", str(file), *flags])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) if "--json" in flags else result.stdout


def outcomes(file, *flags):
    return [(turn["status"], turn["attempts"]) for turn in replay(file, "--json", *flags)["turns"]]
