"""Stand-ins for the texts of one recording, and the list of what was kept of them."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from reknit.policy.compiled import Policy
from reknit.policy.facts import find_fact
from reknit.policy.match import captured, compile_pattern
from reknit.transcript.filler import broken_unicode_in
from reknit.transcript.scrubbing.probes import Probe, Span, answers, probes_of, without
from reknit.wire.failures import MAX_MESSAGE

ERRORS, NAMES, MATCHED, POLICY = "Error text", "Names", "Text that a rule matches", "Your policy's own text"

_PIECE = re.compile(r"[^._:/-]+")
_VERSION = re.compile(r"[a-z]?\d{0,3}[a-z]?|20\d{6}|20\d\d")
_LONGEST_NAME = 100
_QUOTED_OR_WORD = re.compile(r"""(?s)[{\[].*[}\]]|"[^"]*"|`[^`]*`|(?<!\w)'.*?'(?!\w)|\S+""")
_ECHO = 4  # so many words in a row that the request also holds are a quotation
_ID_PREFIX = re.compile(r"(?:call|toolu|srvtoolu|msg|resp|rs|fc|chatcmpl)[_-]")
_MINTED_ID = re.compile(r"call_[0-9a-f]{24}")  # as the engine makes them, and will again in a replay
_WAIT = re.compile(
    r"-?[\d.]{1,17}|(?:[\d.]{1,12}(?:ms|[smhd]))+|\d{4}-\d\d-\d\d[T ][\d:.+Z-]{5,24}"
    r"|[A-Z][a-z]{2}, \d\d [A-Z][a-z]{2} \d{4} [\d:]{8} GMT|(?i:true|false)"
)


@cache
def public() -> dict[str, frozenset[str]]:
    lists = YAML(typ="safe").load(Path(__file__).with_name("public.yaml"))
    return {name: frozenset(listed.split()) for name, listed in lists.items()}


def strings_in(value: Any, *, keys: bool = True) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from value if keys else ()
        yield from strings_in(list(value.values()), keys=keys)
    elif isinstance(value, list):
        for member in value:
            yield from strings_in(member, keys=keys)


def steps_in(paths: Iterable[str]) -> set[str]:
    return {step for path in paths for step in re.findall(r"[\w$@-]+", path)}


class Words:
    """Equal texts get equal stand-ins, and each gives the policy's tests the answers that its text gave."""

    def __init__(self, policy: Policy) -> None:
        self.kept: dict[str, dict[str, None]] = {kind: {} for kind in (ERRORS, NAMES, MATCHED, POLICY)}
        self.readings = [policy.document.reading, *(policy.settings_with([e.rule]).reading for e in policy.overrides)]
        self._finishes = {name for each in self.readings for table in each.finish_reasons.values() for name in table}
        self._by_fact = probes_of(policy)
        self._numbers: dict[str, dict[str, int]] = {}
        self._said: dict[tuple[str, tuple[str, ...]], str] = {}
        self.probes = cache(self._probes)
        self._error_probes = [*self.probes("error."), *self._captures(policy)]

    def keep(self, kind: str, text: str) -> str:
        self.kept[kind][text] = None
        return text

    def alias(self, text: str, kind: str) -> str:
        return f"{kind}{self._number(text, kind)}"

    def said(self, text: str, *facts: str) -> str:
        """Nothing of it stays, unless a test of one of these facts needs it."""
        if not text.strip():
            return text and " "
        if (text, facts) not in self._said:
            mark = f"[text {self._number(text, 'text')}]"
            self._said[text, facts] = self._least(text, self.probes(*facts), mark) + broken_unicode_in(text)
        return self._said[text, facts]

    def setting(self, text: str, *facts: str) -> str:
        """The value of a header or a field that the policy reads, which may be a count, a wait or a date."""
        return text if _WAIT.fullmatch(text) else self.said(text, *facts)

    def id(self, text: str) -> str:
        """It is as long as it was and has the same kinds of characters, since providers refuse ids by those."""
        if not text or _MINTED_ID.fullmatch(text):
            return text
        start = found[0] if (found := _ID_PREFIX.match(text)) else ""
        start += "." if re.search(r"[^\w-]", text, re.ASCII) else "_" if re.search("[_-]", text[len(start) :]) else ""
        return start + str(self._number(text, "id")).zfill(len(text) - len(start))

    def tag(self, text: str, *facts: str) -> str:
        """A word of the protocol. It is replaced piece by piece, since codecs read how it begins and ends."""
        if not text or text in self._finishes:
            return text
        is_model, probes = "model" in facts, self.probes(*facts)
        masked = _PIECE.sub(lambda piece: self._piece(piece[0], is_model=is_model), text)
        if len(text) <= _LONGEST_NAME and answers(probes, masked) == answers(probes, text):
            return masked
        return self._least(text, probes, self.alias(text, "name"))

    def name(self, text: str, *facts: str) -> str:
        masked = self.tag(text, *facts)
        return self.keep(NAMES, masked) if re.sub(r"name\d+|[\W_]", "", masked) else masked

    def upstream(self, text: str) -> str:
        return text and self._least(text, self.probes("upstream.name"), self.alias(text, "upstream"))

    def error_name(self, text: str) -> str:
        return text if re.fullmatch(r"[0-9]{1,5}", text) else self.name(text, "error.", "finish.raw")

    def error_part(self, text: str) -> str:
        """A text of an error that is not its message."""
        return text and self._least(text, self._error_probes, "…")

    def sentence(self, text: str) -> str:
        """An error's message keeps its common words, unless they are in quotation marks or repeat the request."""
        if not text.strip():
            return text and " "
        words = list(_QUOTED_OR_WORD.finditer(text, 0, MAX_MESSAGE))
        is_private = [not _is_common(word[0]) for word in words]
        common = [at for at in range(len(words) - _ECHO + 1) if not any(is_private[at : at + _ECHO])]
        for at in common:
            phrase = text[words[at].start() : words[at + _ECHO - 1].end()].rstrip(".,:;")
            if any(phrase in said for said in self._numbers.get("text", ())):
                is_private[at : at + _ECHO] = [True] * _ECHO
        spans: list[Span] = []
        for at, word in enumerate(words):
            if is_private[at]:
                spans.append((spans.pop()[0] if at and is_private[at - 1] else word.start(), word.end()))
        spans += [(MAX_MESSAGE, len(text))] if len(text) > MAX_MESSAGE else []
        masked = without(text, spans, self._error_probes, "…")
        return masked if masked == "…" else self.keep(ERRORS, masked)

    def _least(self, text: str, probes: list[Probe], mark: str) -> str:
        masked = without(text, [(0, len(text))], probes, mark)
        if masked != mark:
            self.keep(MATCHED, masked.replace(mark, "…"))
        return masked

    def _piece(self, piece: str, *, is_model: bool) -> str:
        parts = re.split(r"(?<=[a-z])(?=[A-Z])", piece)
        is_public = all(part.lower() in public()["words"] for part in parts) or (is_model and _VERSION.fullmatch(piece))
        return piece if is_public else self.alias(piece, "name")

    def _number(self, text: str, kind: str) -> int:
        numbers = self._numbers.setdefault(kind, {})
        return numbers.setdefault(text, len(numbers) + 1)

    def _probes(self, *facts: str) -> list[Probe]:
        """A name that ends in a dot stands for all that begin with it."""
        families = tuple(fact for fact in facts if fact.endswith("."))
        return [
            probe
            for name, probes in self._by_fact.items()
            if name in facts or name.startswith(families)
            if (fact := find_fact(name)) and fact.type in ("text", "names", "value")
            for probe in probes
        ]

    def _captures(self, policy: Policy) -> Iterator[Probe]:
        """What is picked out of an error: a wait, or the place in the request that an edit is aimed at."""
        for wait in (wait for reading in self.readings for wait in reading.waits.values()):
            yield from [partial(captured, wait.pattern)] if wait.pattern else []
            yield from (compile_pattern(test) for place, test in wait.only_if.items() if place.startswith("body."))
        for edit in (edit for entry in policy.recover for edit in entry.rule.edits):
            if edit.target:
                yield partial(captured if edit.drop == "field" else _known_steps, edit.target)


def _known_steps(pattern: str, text: str) -> list[str]:
    steps = re.findall(r"[\w$@-]+", captured(pattern, text))
    return [step for step in steps if step.isdecimal() or step == "input" or step in public()["keys"]]


def _is_common(word: str) -> bool:
    bare = word.strip(".,:;!?()")
    is_status = re.fullmatch(r"[45]\d\d", bare) is not None
    return is_status or all(part in public()["words"] for part in re.split("[_-]", bare.lower()))
