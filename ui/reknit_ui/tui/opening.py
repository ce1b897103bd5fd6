"""What is on screen while a large recording is replayed."""

from collections.abc import Callable
from functools import partial

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import Static

from reknit.basics.plaintext import inert, one_line
from reknit.transcript.records import RecordingError
from reknit_ui.tui.stepper import StepScreen
from reknit_ui.tui.tracing import traced
from reknit_ui.view.library import Library
from reknit_ui.view.trace import Trace

OPENS_AT_ONCE = 2 << 20


def screen_for(library: Library, name: str, step: int | None = None, turn: int | None = None) -> Screen[None]:
    """Raises RecordingError."""
    stepper = partial(StepScreen, library, name, step=step, turn=turn)
    is_small = library.size(name) <= OPENS_AT_ONCE
    return stepper(library.trace(name)) if is_small else OpeningScreen(library, name, stepper)


class OpeningScreen(Screen[None]):
    BINDINGS = [Binding("escape", "leave")]
    DEFAULT_CSS = "OpeningScreen { align: center middle; } OpeningScreen Static { text-align: center; }"

    def __init__(self, library: Library, name: str, stepper: Callable[[Trace], StepScreen]) -> None:
        super().__init__()
        self._library, self._recording, self._stepper = library, name, stepper
        self._heading = f"Opening {one_line(name)}, {library.size(name) / (1 << 20):,.0f} MB"
        self._read = 0

    def compose(self) -> ComposeResult:
        yield Static(self._heading, markup=False)

    def on_mount(self) -> None:
        self._ticking = self.set_interval(0.2, lambda: self._say(f"{self._read:,} events read"))
        self._replaying = self._replay()

    def action_leave(self) -> None:
        self._replaying.cancel()
        if self._library.is_one_file:
            self.app.exit()
        else:
            self.app.pop_screen()

    def _count_record(self) -> None:
        self._read += 1

    def _say(self, news: str) -> None:
        self.query_one(Static).update(f"{self._heading}\n\n{news}\n\nEscape leaves")

    @work
    async def _replay(self) -> None:
        try:
            trace = await traced(self._library, self._recording, self._count_record)
        except RecordingError as error:
            self._ticking.stop()
            self._say(inert(str(error)))
        else:
            self.app.switch_screen(self._stepper(trace))
