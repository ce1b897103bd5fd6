"""The steps of a replay. Nearly all are tokens, which are kept packed until somebody looks at one."""

import pickle
import zlib
from array import array
from collections.abc import Iterator
from copy import copy
from functools import lru_cache
from typing import NamedTuple, Self

from reknit.transcript.player import Step
from reknit.wire.effects import HostData
from reknit.wire.inputs import Frame, Head, Pulse
from reknit_ui.view.search import Text
from reknit_ui.view.state import ShownState

_PAGE = 256  # steps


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
        self._last_page: list[Moment | None] = []  # None stands for a notable one

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, number: int) -> Step:
        return self.moment(number).step

    def __iter__(self) -> Iterator[Step]:
        return map(self.__getitem__, range(len(self)))

    def moment(self, number: int) -> Moment:
        number = range(len(self))[number]
        if whole := self._whole.get(number):
            return whole
        page, place = divmod(number, _PAGE)
        moment = (_unpacked(self._pages[page]) if page < len(self._pages) else self._last_page)[place]
        assert moment is not None
        return moment

    def notable_back_from(self, number: int) -> Iterator[Step]:
        return (step for at, step in reversed(self.notable.items()) if at <= number)

    def add(self, moment: Moment) -> None:
        step = moment.step
        is_plain = type(step.given) in (Frame, Pulse) and all(type(effect) is HostData for effect in step.effects)
        if not is_plain:
            self.notable[len(self)], self._whole[len(self)] = step, moment
        self.times.append(step.at)
        self.is_heard.append(type(step.given) in (Frame, Head))
        self._last_page.append(moment if is_plain else None)
        if len(self._last_page) == _PAGE:
            self._pages.append(zlib.compress(pickle.dumps(self._last_page), level=1))
            self._last_page = []

    def copy(self) -> Self:
        """It stays as it is while more are added to this."""
        copied = copy(self)
        vars(copied).update({name: copy(held) for name, held in vars(self).items()})
        return copied


@lru_cache(maxsize=4)
def _unpacked(page: bytes) -> list[Moment | None]:
    moments: list[Moment | None] = pickle.loads(zlib.decompress(page))  # packed above, and never read from a file
    return moments
