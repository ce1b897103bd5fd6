"""The keys of both debuggers. Help screens and hints are made from this table."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Key:
    action: str
    keys: tuple[str, ...]
    does: str
    hint: str = ""  # for the short list that is always on screen


KEYS = (
    Key("next_row", ("j", "down"), "Next row; a run of tokens is one row", "step"),
    Key("previous_row", ("k", "up"), "Previous row"),
    Key("next_event", ("l", "right"), "Next event, token by token"),
    Key("previous_event", ("h", "left"), "Previous event"),
    Key("next_fault", ("f",), "Next fault", "fault"),
    Key("previous_fault", ("F",), "Previous fault"),
    Key("next_decision", ("d",), "Next decision"),
    Key("previous_decision", ("D",), "Previous decision"),
    Key("next_attempt", ("a",), "Next attempt"),
    Key("previous_attempt", ("A",), "Previous attempt"),
    Key("next_turn", ("]",), "Next turn"),
    Key("previous_turn", ("[",), "Previous turn"),
    Key("first", ("g", "home"), "First step"),
    Key("last", ("G", "end"), "Last step, and follow a live turn"),
    Key("play", ("space",), "Play or pause; play stops at breakpoints", "play"),
    Key("breakpoints", ("b",), "Breakpoints, such as kind:tool class:eof rule:give-up"),
    Key("search", ("/",), "Search the recording, or filter the list", "search"),
    Key("next_match", ("n",), "Next match"),
    Key("previous_match", ("N",), "Previous match"),
    Key("show_rule", ("1",), "Show the rule that decided"),
    Key("show_wire", ("2",), "Show the frame, beside what the host received"),
    Key("show_state", ("3",), "Show the state"),
    Key("show_conversation", ("4",), "Show the conversation"),
    Key("show_request", ("5",), "Show the attempt's request, as it was sent"),
    Key("unfold", ("u",), "In those two: unfold every long text, or fold them again"),
    Key("what_if", ("w",), "What if: compare with another policy", "what if"),
    Key("edit", ("e",), "Edit the policy, and replay"),
    Key("draft", ("c",), "Draft a rule from the selected fault", "draft"),
    Key("suppose", ("s",), "In what if: suppose that the next attempt succeeds"),
    Key("survey", ("t",), "In what if: try the edit on all recordings"),
    Key("pin", ("p",), "In what if: get the scenario that pins the edit"),
    Key("undo", ("z",), "In what if: undo the last change to the edit"),
    Key("redo", ("Z",), "In what if: redo it"),
    Key("retry", ("r",), "Retry now, for a turn in flight that waits or is silent"),
    Key("give_up", ("X",), "Give up on a turn in flight"),
    Key("overview", ("o",), "From the list: the overview of what was saved and lost"),
    Key("open", ("enter",), "Open the selected turn"),
    Key("back", ("escape",), "Go back"),
    Key("help", ("?",), "These keys", "help"),
)
