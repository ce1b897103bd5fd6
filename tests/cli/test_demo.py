"""`reknit demo`, from a checkout and from each kind of install."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from reknit.basics.bundled import bundled
from reknit.standin.script import load_scenarios

ROOT = Path(__file__).parents[2]
PROJECT = ("engine", "ui", "policies", "proto", "transcripts", "pyproject.toml", "README.md", ".gitignore")
PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-cache-dir")
OFFLINE = ("--no-deps", "--no-build-isolation", "--no-index")
SCENARIOS = load_scenarios(bundled("policies") / "scenarios" / "demo.yaml")[0].scenarios


def run(*command, cwd, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    done = subprocess.run(command, cwd=cwd, env=inherited | variables, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
def test_the_demo_compares_outcomes_and_leaves_recordings_that_replay(reknit):
    shown = reknit("demo").stdout
    assert all(each.name in shown for each in SCENARIOS)
    assert shown.count("with Reknit") == len(SCENARIOS)
    assert "the stream just ends, with no error" in shown
    for each in SCENARIOS:
        turns = json.loads(reknit("replay", f"demo-{each.name}.jsonl", "--json").stdout)["turns"]
        assert turns[-1]["status"] == each.expect.status, each.name
    suggested = [
        line.split()[1:] for line in shown.splitlines() if line.startswith(("  reknit list", "  reknit replay"))
    ]
    assert [bool(reknit(*command).stdout) for command in suggested] == [True] * 3


@pytest.fixture
def source(tmp_path):
    """A copy of the project, so that the test sees uncommitted work and needs no repository."""
    (folder := tmp_path / "source").mkdir()
    for name in PROJECT:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, folder)
    return folder


def wheel_of(source):
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", "dist", ".", cwd=source)
    return next(source.glob("dist/*.whl"))


def repository_of(source):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    git = ("git", "-c", "user.name=Test", "-c", "user.email=test@example.com")
    for command in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        run(*git, *command, cwd=source, GIT_CONFIG_GLOBAL=os.devnull)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel_of, repository_of], ids=["wheel", "git"])
@pytest.mark.slow
def test_an_install_runs_the_demo_from_another_folder(tmp_path, source, package):
    site, elsewhere = tmp_path / "site", tmp_path / "elsewhere"
    elsewhere.mkdir()
    run(*PIP, "install", *OFFLINE, "--no-compile", "--target", site, package(source), cwd=elsewhere)
    shutil.rmtree(source)
    where = (
        "import reknit_ui, reknit.basics.bundled as b; print(reknit_ui.__file__, b.bundled('transcripts'), sep='\\n')"
    )
    places = run(sys.executable, "-c", where, cwd=elsewhere, PYTHONPATH=str(site)).splitlines()
    assert [Path(place).is_relative_to(site) for place in places] == [True, True]
    shown = run(sys.executable, site / "bin" / "reknit", "demo", "--data-dir", ".", cwd=elsewhere, PYTHONPATH=str(site))
    assert shown.count("with Reknit") == len(list(elsewhere.glob("transcripts/*.jsonl"))) == len(SCENARIOS)
