"""The terminal application."""

from rich.terminal_theme import TerminalTheme
from textual.binding import Binding

from reknit_ui.tui.common import bindings
from reknit_ui.tui.dialogs import HelpScreen
from reknit_ui.tui.edit_file import AppWithEdit
from reknit_ui.tui.listing import ListScreen
from reknit_ui.tui.opening import screen_for
from reknit_ui.view.library import Library

# Textual's own palette makes red and magenta the same colour, and so faults and tools.
_COLOURS = ["14161b", "ff8585", "6bd490", "efbd5c", "7aa9ff", "cd9bf7", "5fd0e0", "dfe3ea"]
_RGB = [(int(each[:2], 16), int(each[2:4], 16), int(each[4:], 16)) for each in _COLOURS]


class Debugger(AppWithEdit):
    TITLE = "Reknit"
    CSS_PATH = "style.tcss"
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (120, "wide")]
    BINDINGS = [Binding("q", "quit"), *bindings(["help"])]

    def __init__(self, library: Library, step: int | None = None) -> None:
        super().__init__()
        self._library = library
        self._step = step
        self.ansi_theme_dark = TerminalTheme(_RGB[0], _RGB[-1], _RGB)

    def on_mount(self) -> None:
        library = self._library
        self.push_screen(
            screen_for(library, library.root.name, self._step) if library.is_one_file else ListScreen(library)
        )

    def action_do(self, _help: str) -> None:
        self.push_screen(HelpScreen())
