"""Finds flags in another program's command line, without knowing the rest of its grammar."""

from collections.abc import Iterator, Sequence


def flags_in(command: Sequence[str], spellings: Sequence[str]) -> Iterator[tuple[int, str]]:
    """For each use: where it ends, and its value if it takes one."""
    for at, word in enumerate(command[1:], 1):
        if word == "--":
            return
        for flag in spellings:
            if word == flag:
                yield at + 2, command[at + 1] if at + 1 < len(command) else ""
            elif word.startswith(f"{flag}=") or (len(flag) == 2 and word.startswith(flag)):
                yield at + 1, word.removeprefix(flag).removeprefix("=")


def with_flags(command: Sequence[str], added: Sequence[str], spellings: Sequence[str]) -> list[str]:
    """Ours follow the user's last use of the same flag, so that they win."""
    at = max((end for end, _ in flags_in(command, spellings)), default=1)
    return [*command[:at], *added, *command[at:]]
