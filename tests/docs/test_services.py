"""The service files in the manual are ones that their managers take, and they start Reknit with flags that it has."""

import os
import plistlib
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from docs.test_docs import PAGES, blocks
from reknit_ui.cli.main import load_command

UNITS = [text for page in PAGES for text in blocks(page, r"\w*") if "[Service]" in text]
PLISTS = [text for page in PAGES for text in blocks(page, "xml")]
each_unit = pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.rpartition("=")[2].strip())


def complaints(unit, folder):
    """An unknown key is only a warning to systemd, so all that it says counts."""
    if not shutil.which("systemd-analyze"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("these tests need systemd-analyze")
    installed = Path(sys.executable).with_name("reknit")
    (file := folder / "reknit.service").write_text(re.sub(r"(?m)(?<=^ExecStart=)\S+", f'"{installed}"', unit))
    scope = "--user" if "WantedBy=default.target" in unit else "--system"
    command = ["systemd-analyze", "verify", scope, "--recursive-errors=no", file]
    environment = os.environ | {"XDG_RUNTIME_DIR": str(folder)}
    ran = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    return ran.returncode, ran.stdout + ran.stderr


def serve_flags(words):
    """Raises if `serve` would not take them."""
    assert (Path(words[0]).name, words[1]) == ("reknit", "serve")
    return load_command("serve").make_context("serve", words[2:]).params


def test_there_is_a_service_for_each_kind_of_machine():
    assert {re.search(r"WantedBy=(.*)", unit)[1] for unit in UNITS} == {"default.target", "multi-user.target"}
    assert PLISTS


@each_unit
def test_systemd_takes_the_unit_and_would_notice_a_slip(unit, tmp_path):
    assert complaints(unit, tmp_path) == (0, "")
    assert "Restrat" in complaints(unit.replace("Restart=", "Restrat="), tmp_path)[1]


@each_unit
def test_the_unit_starts_a_proxy_and_outwaits_its_drain(unit):
    settings = dict(re.findall(r"(?m)^(\w+)=(.*)", unit.replace("\\\n", "")))
    drain = serve_flags(shlex.split(settings["ExecStart"]))["drain"]
    assert int(settings["TimeoutStopSec"]) > int(drain.removesuffix("s"))


@pytest.mark.parametrize("text", PLISTS, ids=lambda _: "plist")
def test_the_plist_starts_a_proxy_and_outwaits_its_drain(text):
    job = plistlib.loads(text.encode())
    words = shlex.split(job["ProgramArguments"][-1].partition("2>>")[0])
    assert (words[0], job["KeepAlive"], job["Umask"]) == ("exec", True, 0o077)
    assert job["ExitTimeOut"] > int(serve_flags(words[1:])["drain"].removesuffix("s"))
