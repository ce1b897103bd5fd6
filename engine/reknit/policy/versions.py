"""The `schema` line that starts each of Reknit's YAML formats."""

import re

from reknit.policy.diagnostics import Diagnostic, PolicyError
from reknit.policy.tree import Node

_FORMATS = {  # what each is, and what takes it
    "reknit": ("a policy", "`--profile` and `reknit check` take it"),
    "reknit-routes": ("a routes file", "`--config` and `reknit check` take it"),
    "reknit-scenarios": ("a file of scenarios", "`reknit test` checks and runs it"),
}


def refuse_newer(tree: Node, schema: str) -> None:
    """Call it before any other check: what a later version or another format has is no mistake of the file's author."""
    family, _, ours = schema.rpartition("/v")
    theirs = (tree.text("schema") or "").rpartition("/v")[0]
    if theirs != family and theirs in _FORMATS:
        (kind, fix), wanted = _FORMATS[theirs], _FORMATS[family][0]
        raise PolicyError(Diagnostic("wrong-file", f"this is {kind}, not {wanted}", tree.fields["schema"].span, fix))
    found = re.fullmatch(rf"{re.escape(family)}/v([1-9][0-9]*)", tree.text("schema") or "")
    if found and float(found[1]) > int(ours):  # `int` refuses very long numbers
        message = f"the file is written for `{found[0]}`, which is newer than this Reknit reads ({schema})"
        raise PolicyError(Diagnostic("newer-schema", message, tree.fields["schema"].span, "upgrade Reknit"))
