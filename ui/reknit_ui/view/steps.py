"""The steps of a replay. Nearly all are tokens, which are kept packed until somebody looks at one."""

import pickle
import zlib
from array import array
from collections.abc import Iterator
from copy import copy
from functools import lru_cache
from itertools import starmap
from typing import Any, NamedTuple, Self

from reknit.transcript.player import Step
from reknit.wire.effects import HostData
from reknit.wire.inputs import Frame, Head, Pulse
from reknit_ui.view.search import Text
from reknit_ui.view.state import ShownState

_PAGE = 256  # steps
_Flat = tuple[Any, ...]


class Moment(NamedTuple):
    """A step, and what the engine held just after it."""

    step: Step
    state: ShownState
    deadlines: dict[str, int]
    heard: list[Text]  # in its frame, whether or not the host got it


class Steps:
    def __init__(self) -> None:
        self.times = array("q")
        self.is_heard = bytearray()  # for each, whether it is a frame or a response's head
        self.notable: dict[int, Step] = {}  # by number: all but tokens and pings
        self._whole: dict[int, Moment] = {}  # of those
        self._pages: list[bytes] = []
        self._last_page: list[_Flat] = []  # an empty one stands for a notable step

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, number: int) -> Step:
        return self.moment(number).step

    def moment(self, number: int) -> Moment:
        number = range(len(self))[number]
        if whole := self._whole.get(number):
            return whole
        page, place = divmod(number, _PAGE)
        return _restored((_unpacked(self._pages[page]) if page < len(self._pages) else self._last_page)[place])

    def notable_back_from(self, number: int) -> Iterator[tuple[int, Step]]:
        return ((at, step) for at, step in reversed(self.notable.items()) if at <= number)

    def add(self, moment: Moment) -> None:
        step, kind = moment.step, type(moment.step.given)
        if not (flat := _flattened(moment)):
            self.notable[len(self)], self._whole[len(self)] = step, moment
        self.times.append(step.at)
        self.is_heard.append(kind is Frame or kind is Head)
        self._last_page.append(flat)
        if len(self._last_page) == _PAGE:
            self._pages.append(zlib.compress(pickle.dumps(self._last_page), level=1))
            self._last_page = []

    def copy(self) -> Self:
        """It stays as it is while more are added to this."""
        copied = copy(self)
        vars(copied).update({name: copy(held) for name, held in vars(self).items()})
        return copied


def _flattened(moment: Moment) -> _Flat:
    """Empty unless it is a token or a ping. Tuples are pickled several times as fast as objects."""
    step, state, deadlines, heard = moment
    sent = [(each.data, each.text, each.reasoning) for each in step.effects if type(each) is HostData]
    if len(sent) < len(step.effects) or not isinstance(step.given, (Frame, Pulse)):
        return ()
    given = (step.given.attempt, step.given.kind, step.given.data) if type(step.given) is Frame else step.given
    return step.at, given, sent, step.assumed, state, deadlines, heard


def _restored(flat: _Flat) -> Moment:
    at, given, sent, assumed, state, deadlines, heard = flat
    given = Frame(*given) if type(given) is tuple else given
    return Moment(Step(at, given, list(starmap(HostData, sent)), assumed=assumed), state, deadlines, heard)


@lru_cache(maxsize=4)
def _unpacked(page: bytes) -> list[_Flat]:
    flats: list[_Flat] = pickle.loads(zlib.decompress(page))  # packed above, and never read from a file
    return flats
