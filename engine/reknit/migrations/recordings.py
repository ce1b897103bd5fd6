"""Recordings of earlier releases."""

from functools import cache
from pathlib import Path

from reknit.basics.jsonio import Json
from reknit.policy.settings import overlay
from reknit.policy.yamlread import parse_yaml, read_text


def upgraded_policy(described: Json) -> Json:
    """A header's `policy`. One from before policies had `reading` was run with the tables that the program held."""
    resolved = described.get("resolved")
    if not isinstance(resolved, dict) or "reading" in resolved:
        return described
    return described | {"resolved": overlay(_first_tables(), resolved)}


@cache
def _first_tables() -> Json:
    file = Path(__file__).with_name("version_1.yaml")
    tables: Json = parse_yaml(read_text(file, file.name), file.name)[0].plain()
    return tables
