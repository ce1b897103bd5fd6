"""Mistakes that are shown as a message, and never as a traceback."""


class InputError(Exception):
    """Something that a person gave or asked for cannot be used. The text says why."""


class UsageError(InputError):
    """The mistake is in a command's own arguments."""
