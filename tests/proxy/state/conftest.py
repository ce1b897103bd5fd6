import os
import shutil
import subprocess
import tempfile

import pytest


@pytest.fixture
def server():
    program = shutil.which("valkey-server") or shutil.which("redis-server")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("these tests need valkey-server or redis-server")
    with tempfile.TemporaryDirectory() as folder:  # a short path, as a socket needs
        command = [program, "--port", "0", "--unixsocket", f"{folder}/socket", "--save", "", "--dir", folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            assert any("ready to accept" in line.lower() for line in process.stdout)
            process.url = f"unix://{folder}/socket"
            yield process
            process.kill()
