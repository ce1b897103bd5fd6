"""Bindings and hints, made from the shared table of keys."""

from collections.abc import Iterable

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.widgets import Input

from reknit_ui.view.keys import KEYS

POLL_SECONDS = 0.7
# What follows these keys is text. With priority they act at once, before keys that arrive with them are routed.
BEFORE_TEXT = ("search", "breakpoints")


def bindings(actions: Iterable[str]) -> list[BindingType]:
    wanted = {*actions}
    return [
        Binding(",".join(key.keys), f"do('{key.action}')", key.does, id=key.action, priority=key.action in BEFORE_TEXT)
        for key in KEYS
        if key.action in wanted
    ]


def hints(actions: Iterable[str], *more: tuple[str, str]) -> Text:
    wanted = {*actions}
    pairs = [*more, *((key.keys[0], key.hint) for key in KEYS if key.hint and key.action in wanted), ("q", "quit")]
    return hint_text(pairs)


def hint_text(pairs: Iterable[tuple[str, str]]) -> Text:
    return Text("  ").join(Text.assemble((key, "bold"), " ", (hint, "dim")) for key, hint in pairs)


class TextField(Input):
    def check_consume_key(self, key: str, character: str | None) -> bool:
        """Textual knows no character for this key, and would run its binding in mid-text."""
        return key == "slash" or super().check_consume_key(key, character)
