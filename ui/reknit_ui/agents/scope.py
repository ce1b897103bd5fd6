"""The values in the files of known/.

"{config.model}"        what is at that path. `[name]` in a path stands for another value, and `*` for any member
[a, b]                  the first of them in which every path leads to something
{if: ..., then: a}      `a`, if each path matches a glob, or is set (`true`) or not (`false`). `unless` is the reverse
{if: ..., cannot: why}  the end of the search
"""

import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

_LOOKUP = re.compile(r"\{([\w.\[\]*]+)\}")
_STEP = re.compile(r"\[([\w.]+)\]|([^.\[]+)")


class SetupError(Exception):
    """An agent's set-up cannot be worked out. The text says why."""


class Scope(dict[str, Any]):
    def value(self, wanted: Any) -> Any:
        """None if it leads nowhere. Raises SetupError."""
        if isinstance(wanted, list):
            return next((found for each in wanted if (found := self.value(each)) is not None), None)
        if isinstance(wanted, dict):
            if self.allows(wanted) and "cannot" in wanted:
                raise SetupError(self.value(wanted["cannot"]))
            return self.value(wanted["then"]) if self.allows(wanted) else None
        if not isinstance(wanted, str):
            return wanted
        if whole := _LOOKUP.fullmatch(wanted):
            return self.at(whole[1])
        if any(self.at(path) is None for path in _LOOKUP.findall(wanted)):
            return None
        return _LOOKUP.sub(lambda found: str(self.at(found[1])), wanted)

    def filled(self, tree: Any) -> Any:
        """Settings with their keys and values worked out, less those that lead nowhere."""
        if isinstance(tree, dict):
            members = {self.value(key): self.filled(member) for key, member in tree.items()}
            return {key: member for key, member in members.items() if member is not None}
        return [self.filled(member) for member in tree] if isinstance(tree, list) else self.value(tree)

    def allows(self, entry: Mapping[str, Any]) -> bool:
        return self._holds(entry.get("if", {})) and not ("unless" in entry and self._holds(entry["unless"]))

    def at(self, path: str) -> Any:
        return next(self._all_at(path), None)

    def _all_at(self, path: str) -> Iterator[Any]:
        steps = [str(self.at(named)) if named else plain for named, plain in _STEP.findall(path)]
        return (found for found in _follow(self, steps) if found is not None and found != "")

    def _holds(self, conditions: Mapping[str, Any]) -> bool:
        return all(self._matches(path, wanted) for path, wanted in conditions.items())

    def _matches(self, path: str, wanted: Any) -> bool:
        if isinstance(wanted, list):
            return any(self._matches(path, each) for each in wanted)
        if isinstance(wanted, bool):
            return any(found is not False for found in self._all_at(path)) is wanted
        glob = str(self.value(wanted) or "").lower()
        return any(fnmatchcase(str(found).lower(), glob) for found in self._all_at(path))


def merged(earlier: Any, later: Any) -> Any:
    if not (isinstance(earlier, dict) and isinstance(later, dict)):
        return later
    return earlier | {key: merged(earlier.get(key), member) for key, member in later.items()}


def _follow(value: Any, steps: list[str]) -> Iterator[Any]:
    if not steps:
        yield value
    elif isinstance(value, dict | list):
        members = value if isinstance(value, dict) else {str(at): member for at, member in enumerate(value)}
        for member in members.values() if steps[0] == "*" else [members.get(steps[0])]:
            yield from _follow(member, steps[1:])
