import pytest

from reknit.transcript.opening import open_bytes
from reknit.transcript.player import Player, policy_of
from reknit.transcript.report import report


@pytest.fixture
def replay():
    """Replays a file's bytes, under the recorded policy unless another is given."""

    def replay(data, policy=None):
        recording = open_bytes("recording", data)
        return report(Player(recording, policy or policy_of(recording)).steps())

    return replay
