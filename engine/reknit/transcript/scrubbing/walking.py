"""Takes JSON values and paths apart."""

import re
from collections.abc import Collection, Iterator
from typing import Any


def strings_in(value: Any, *, keys: bool = True, but_under: Collection[str] = ()) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for member in value:
            yield from strings_in(member, keys=keys, but_under=but_under)
    elif isinstance(value, dict):
        if keys:
            yield from value
        members = [member for name, member in value.items() if name not in but_under]
        yield from strings_in(members, keys=keys, but_under=but_under)


def steps_in(*paths: str) -> list[str]:
    return [step for path in paths for step in re.findall(r"[\w$@-]+", path)]
