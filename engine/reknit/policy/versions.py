"""The `schema` line that starts each of Reknit's YAML formats."""

import re

from reknit.policy.diagnostics import Diagnostic, PolicyError
from reknit.policy.tree import Node


def refuse_newer(tree: Node, schema: str) -> None:
    """Call it before any other check: what a later version added is no mistake of the file's author."""
    family, _, ours = schema.rpartition("/v")
    found = re.fullmatch(rf"{re.escape(family)}/v([1-9][0-9]*)", tree.text("schema") or "")
    if found and float(found[1]) > int(ours):  # `int` refuses very long numbers
        message = f"the file is written for `{found[0]}`, which is newer than this Reknit reads ({schema})"
        raise PolicyError(Diagnostic("newer-schema", message, tree.fields["schema"].span, "upgrade Reknit"))
