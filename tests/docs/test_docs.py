"""The manual says what the code does: generated parts are current, and examples work."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main
from typer.testing import CliRunner

import reknit
from reknit.proxy.config.routes_file import load_routes
from reknit.proxy.telemetry.metrics import Metrics
from reknit.standin.script import load_scenarios
from reknit_ui.cli.main import app, load_command

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(page: str | Path) -> str:
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page: str | Path, language: str) -> list[str]:
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", text_of(page))


def recipes(page: str | Path) -> dict[str, str]:
    section = text_of(page).partition("\n## Recipes\n")[2]
    return dict(re.findall(r"(?ms)^### ([^\n]*)\n.*?^```yaml\n(.*?)^```", section))


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"(?m)^#+ (.*)$", text_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_state_diagrams_are_current() -> None:
    render = runpy.run_path(str(ROOT / "tools/lifecycle.py"))["render"]
    assert text_of("docs/design.md") == render(), "run `make reference`"


def test_the_reference_is_current() -> None:
    render = runpy.run_path(str(ROOT / "tools/reference.py"))["render"]
    assert text_of("docs/reference.md") == render(), "run `.venv/bin/python tools/reference.py`"


@pytest.mark.parametrize(
    "policy",
    [
        pytest.param(text, id=f"{page.stem}-{at}")
        for page in PAGES
        for at, text in enumerate(blocks(page, "yaml"))
        if text not in recipes(page).values()  # test_cookbook.py runs those
    ],
)
def test_policy_examples_load(policy: str, tmp_path: Path) -> None:
    (path := tmp_path / "example.yaml").write_text(policy, encoding="utf-8")
    if "reknit-scenarios/" in policy:
        assert load_scenarios(path)[0].scenarios
    elif "reknit-routes/" in policy:
        assert load_routes(path, dict.fromkeys(re.findall(r"key_env: (\w+)", policy), "key"))
    else:
        assert reknit.load_policy(path).digest


def runnable(page: Path) -> list[str]:
    """Not `serve`, which does not return, or `run`, which needs an agent."""
    return re.findall(r"(?m)^reknit (?!serve|run)(.*)", "".join(blocks(page, "sh")))


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=pytest.mark.slow if "verify" in " ".join(runnable(page)) else ())
        for page in filter(runnable, PAGES)
    ],
)
def test_commands_succeed(page: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    for folder in ("transcripts", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("REKNIT_DATA_DIR", str(tmp_path / "data"))
    for name, text in re.findall(r"(?s)`(\w+\.yaml)`[^`]*:\n\n```yaml\n(.*?)```", text_of(page)):
        Path(name).write_text(text, encoding="utf-8")
    for line in runnable(page):
        result = CliRunner().invoke(app, shlex.split(line, comments=True))
        assert result.exit_code == line.endswith("# exits 1"), f"{line}\n{result.output}"


def test_every_command_and_flag_that_is_mentioned_exists() -> None:
    """This covers the commands that cannot be run here, and those in the middle of a sentence."""
    mentioned = re.findall(r"(?m)(?:^|`|\$ |\$\()reknit ([a-z][^`\n#|)]*)", "".join(map(text_of, PAGES)))
    assert len(mentioned) > len(PAGES)
    root = typer.main.get_command(app)
    for line in mentioned:
        command, words = root, line.partition(" -- ")[0].split()
        while words and hasattr(command, "commands"):
            assert words[0] in command.commands, line
            command = load_command(words.pop(0)) if command is root else command.commands[words.pop(0)]
        flags = {"--help", *(flag for option in command.params for flag in option.opts)}
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= flags, line


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page: Path) -> None:
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_library_example_prints_what_the_page_shows() -> None:
    ran = subprocess.run([sys.executable, ROOT / "examples/library.py"], capture_output=True, text=True, check=True)
    assert blocks("docs/library.md", "console") == [f"$ python examples/library.py\n{ran.stdout}"]


def test_every_public_name_is_described() -> None:
    assert [name for name in reknit.__all__ if not re.search(rf"`{name}[`(]", text_of("docs/library.md"))] == []


def test_every_flag_of_serve_is_described() -> None:
    flags = {flag for option in load_command("serve").params for flag in option.opts}
    assert set(re.findall(r"(?m)^\| `(--[\w-]+)`", text_of("docs/proxy.md"))) == flags


def test_every_metric_is_described() -> None:
    served = re.findall(r"# TYPE (\w+)(?<!_created) ", Metrics().render().decode())
    assert set(re.findall(r"(?m)^\| `(reknit_\w+)`", text_of("docs/proxy.md"))) == set(served)
