"""Recovery for broken model streams, written as a YAML policy.

The names in `__all__` are the public API; docs/library.md describes them. Every submodule is
private and may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reknit.core.interface.commands import Close, Complete, Deliver, Fail, Open
    from reknit.core.interface.events import Connected, Ended, Failure, Finishing, HostLeft, Item, Piece, Request, Tick
    from reknit.core.interface.notes import Decision
    from reknit.core.machine import Machine
    from reknit.policy.compiled import Policy
    from reknit.policy.diagnostics import PolicyError
    from reknit.policy.load import load_policy

__all__ = [
    "Close",
    "Complete",
    "Connected",
    "Decision",
    "Deliver",
    "Ended",
    "Fail",
    "Failure",
    "Finishing",
    "HostLeft",
    "Item",
    "Machine",
    "Open",
    "Piece",
    "Policy",
    "PolicyError",
    "Request",
    "Tick",
    "load_policy",
]

_HOMES = (
    "policy.diagnostics",
    "policy.compiled",
    "policy.load",
    "core.interface.events",
    "core.interface.commands",
    "core.interface.notes",
    "core.machine",
)


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line starts without loading pydantic.
    if name in __all__:
        modules = (import_module(f"reknit.{home}") for home in _HOMES)
        return next(getattr(module, name) for module in modules if hasattr(module, name))
    raise AttributeError(f"module 'reknit' has no attribute {name!r}")
