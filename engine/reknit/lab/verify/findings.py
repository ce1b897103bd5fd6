"""What the verifier objects to."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal[
    "invariant",
    "unbounded-retries",
    "looping-mend",
    "never-matches",
    "always-vetoed",
    "no-class",
    "no-ending",
    "poisoned-reuse",
    "stopped-tool-completed",
    "final-retried",
]


@dataclass(frozen=True)
class Finding:
    kind: Kind
    subject: str  # the rule, invariant or end; one finding is kept for each kind and subject
    message: str
    source: str = ""
