"""Keeps a loaded policy in step with its files."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path

from reknit.plaintext import one_line
from reknit.policy.compiled import Policy
from reknit.policy.diagnostics import PolicyError
from reknit.policy.yamlread import read_text

_log = logging.getLogger("reknit")


class WatchedPolicy:
    """Compares text, not times or inodes, so a save by rename or a swapped link is an edit like any other."""

    def __init__(self, load: Callable[[], Policy]) -> None:
        self.current = load()
        self._load = load
        self._last_seen: dict[str, str | None] = dict(self.current.files)
        self._reported = ""
        self._can_change = all(Path(path).is_file() for path in self.current.files)  # a pipe is read only once

    def refresh(self) -> None:
        if not self._can_change:
            return
        texts = _texts(self.current.files)
        is_settled, self._last_seen = texts == self._last_seen, texts
        if not is_settled:
            return  # an editor may be half-way through saving
        # After a failure every look loads again, since the fault may be in a file that is newly extended.
        if texts == self.current.files and not self._reported:
            return
        try:
            policy = self._load()
        except PolicyError as error:
            self._report(error)
            return
        if any(texts.get(path, text) != text for path, text in policy.files.items()):
            return
        if policy.digest != self.current.digest or self._reported:
            _log.info("reloaded the policy %s; new turns use it", described(policy))
        self.current, self._last_seen, self._reported = policy, dict(policy.files), ""

    def _report(self, error: PolicyError) -> None:
        # Without the quoted lines, since a policy can hold a key in a header.
        problems = "; ".join(f"{each.span}: {each.message} ({each.fix})" for each in error.diagnostics)
        if problems != self._reported:
            self._reported = problems
            _log.error("invalid edit, so the policy %s stays: %s", described(self.current), one_line(problems, 1000))


def described(policy: Policy) -> str:
    return one_line(f"{policy.name} {policy.version} ({policy.digest})")


def _texts(paths: Iterable[str]) -> dict[str, str | None]:
    texts: dict[str, str | None] = {}
    for path in paths:
        try:
            texts[path] = read_text(Path(path), path)
        except PolicyError:
            texts[path] = None
    return texts
