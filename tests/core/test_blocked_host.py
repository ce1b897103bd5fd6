"""While a host does not read, the proxy does not read the upstream. That silence is not the upstream's."""

import pytest

from reknit.core.interface import commands as do
from reknit.core.interface import events as ev
from reknit.core.interface.notes import Fault
from reknit.core.machine import Machine
from support import policy

SECOND = 1000
SILENCE_LIMIT = 10 * SECOND
HOST_LIMIT = 100 * SECOND

every_silence = pytest.mark.parametrize(
    ("timeout", "duplex", "end"),
    [
        ("read_idle", False, "idle_timeout"),
        ("progress", False, "progress_timeout"),
        ("read_idle", True, "idle_timeout"),
        ("progress", True, "progress_timeout"),
        ("transport", True, "transport_timeout"),
    ],
)


class Stream:
    """A machine in the middle of an answer, with one short timeout."""

    def __init__(self, timeout, duplex):
        limits = f"timeouts.{timeout}={SILENCE_LIMIT}ms", f"timeouts.host_read={HOST_LIMIT}ms"
        self._machine, self._now, self._outputs = Machine(policy("default", *limits)), 0, []
        upstream = "cursor" if duplex else "sse"
        self.tell(ev.Request(history=[ev.Item("user", "Go")], seed="1", upstream=upstream, duplex=duplex, stream=True))
        self.tell(ev.Connected()).tell(ev.Piece("text", "Hello"))

    def tell(self, event):
        self._outputs += self._machine.handle(self._now, event)
        return self

    def wait(self, milliseconds):
        until = self._now + milliseconds
        while (due := self._machine.wake_at) is not None and due <= until:
            self._now = max(self._now, due)
            self.tell(ev.Tick())
        self._now = until
        return self

    @property
    def faults(self):
        return [each.end for each in self._outputs if isinstance(each, Fault)]

    @property
    def endings(self):
        return [type(each) for each in self._outputs if isinstance(each, do.Complete | do.Fail | do.Drop)]


@every_silence
def test_a_host_that_stays_blocked_is_dropped_and_the_upstream_is_not_blamed(timeout, duplex, end):
    stream = Stream(timeout, duplex).tell(ev.HostBlocked(True))
    assert stream.wait(HOST_LIMIT - 1).endings == []
    assert stream.wait(1).endings == [do.Drop]
    assert end not in stream.faults


@every_silence
def test_the_upstream_has_its_whole_time_again_once_the_host_catches_up(timeout, duplex, end):
    stream = Stream(timeout, duplex).tell(ev.HostBlocked(True)).wait(5 * SILENCE_LIMIT).tell(ev.HostBlocked(False))
    assert stream.wait(SILENCE_LIMIT - 1).faults == []
    assert stream.wait(1).faults == [end]


def test_what_follows_a_finish_reason_is_still_awaited_once_the_host_catches_up():
    stream = Stream("linger", duplex=False).tell(ev.Finishing("stop"))
    stream.tell(ev.HostBlocked(True)).wait(5 * SILENCE_LIMIT).tell(ev.HostBlocked(False))
    assert stream.wait(SILENCE_LIMIT - 1).endings == []
    assert stream.wait(1).endings == [do.Complete]
