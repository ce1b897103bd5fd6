"""Stand-ins for the texts of one recording, and the list of what was kept of them."""

import re
import secrets
from collections import defaultdict
from collections.abc import Iterable

from reknit.core.judging.quotations import Quotations
from reknit.policy.compiled import Policy
from reknit.policy.match import compile_pattern
from reknit.transcript.filler import broken_unicode_in
from reknit.transcript.scrubbing.probes import Probe, Probes, answers, without
from reknit.transcript.scrubbing.public import is_public_word, is_version
from reknit.transcript.scrubbing.sentences import Echoes, private_spans
from reknit.wire.editing.statements import names_in, paths_in
from reknit.wire.failures import MAX_MESSAGE

ERRORS, NAMES, MATCHED, POLICY = "Error text", "Names", "Text that a rule matches", "Text of the policy"
GAP = "…"

_PIECE = re.compile(r"[^._:/-]+")
_NAME = re.compile(r"[\w$@-]+")
_ONLY_ALIASES = re.compile(r"(?:name\d+|[._:/-])*")
_LONGEST_NAME = 100
_ID_PREFIX = re.compile(r"(?:(?:call|toolu|srvtoolu|msg|resp|rs|fc|chatcmpl)[_-])?")
_MINTED_ID = re.compile(r"call_[0-9a-f]{24}")  # as the engine makes them, and will again in a replay
_SETTING = re.compile(
    r"""-?[\d.]{1,17}
      | (?:[\d.]{1,12}(?:ms|[smhd]))+
      | \d{4}-\d\d-\d\d[T ][\d:.+Z-]{5,24}
      | [A-Z][a-z]{2},\ \d\d\ [A-Z][a-z]{2}\ \d{4}\ [\d:]{8}\ GMT
      | (?i:true|false)""",
    re.VERBOSE,
)


class Words:
    """Equal texts get equal stand-ins, and each gives the policy's tests the answers that its text gave.

    Where a method takes `facts`, they are those through which rules may see the text.
    """

    def __init__(self, policy: Policy) -> None:
        self.kept: dict[str, dict[str, None]] = {kind: {} for kind in (ERRORS, MATCHED, POLICY, NAMES)}
        self.probes = Probes(policy)
        self.echoes = Echoes()
        self.filler_key = secrets.token_bytes(16)
        self.evidence: dict[str, str] = {}
        self._reading = policy.document.reading
        tables = (table for reading in policy.readings() for table in reading.finish_reasons.values())
        self._finish_reasons = {reason for table in tables for reason in table}
        self._numbers: defaultdict[str, dict[str, int]] = defaultdict(dict)
        self._said: dict[tuple[str, tuple[str, ...]], str] = {}
        self._tags: dict[tuple[str, tuple[str, ...]], str] = {}

    def keep(self, kind: str, text: str) -> str:
        self.kept[kind][text] = None
        return text

    def follow(self, found: set[str], in_policy: set[str], cues: Iterable[str]) -> None:
        """Mends were made from these names and values, so each gets one stand-in, in errors as in requests."""
        self.evidence = {name: self._name(name) for name in sorted(found)} | {name: name for name in in_policy}
        if self.evidence:
            self.probes.of_errors += [self._evidence_in, *map(compile_pattern, cues)]

    def alias(self, text: str, kind: str) -> str:
        return f"{kind}{self._number(text, kind)}"

    def said(self, text: str, *facts: str) -> str:
        """Nothing of it stays, unless a rule needs it."""
        if not text.strip():
            return text and " "
        if (text, facts) not in self._said:
            mark = f"[text {self._number(text, 'text')}]"
            self._said[text, facts] = self._least(text, self.probes.of(*facts), mark) + broken_unicode_in(text)
        return self._said[text, facts]

    def setting(self, text: str, *facts: str) -> str:
        """The value of a header or a field that the policy reads. A count, a wait, a date or a flag stays."""
        return text if _SETTING.fullmatch(text) else self.said(text, *facts)

    def id(self, text: str) -> str:
        """It is as long as it was and has the same kinds of characters, since providers refuse ids by those."""
        if not text or _MINTED_ID.fullmatch(text):
            return text
        rest = _ID_PREFIX.sub("", text, count=1)
        start = text.removesuffix(rest)
        if re.search(r"[^\w-]", rest, re.ASCII):
            start += "."
        elif re.search("[_-]", rest):
            start += "_"
        return start + str(self._number(text, "id")).zfill(len(text) - len(start))

    def tag(self, text: str, *facts: str) -> str:
        """A word of the protocol. It is replaced piece by piece, since codecs read how it begins and ends."""
        if not text or text in self._finish_reasons:
            return text
        if (text, facts) not in self._tags:
            probes = self.probes.of(*facts)
            masked = _PIECE.sub(lambda piece: self._piece(piece[0], is_model="model" in facts), text)
            is_fit = len(text) <= _LONGEST_NAME and answers(probes, masked) == answers(probes, text)
            self._tags[text, facts] = masked if is_fit else self._least(text, probes, self.alias(text, "name"))
        return self._tags[text, facts]

    def model(self, text: str) -> str:
        return self._name(text, "model")

    def tool(self, text: str) -> str:
        return self._name(text, "tool.name", "activity.name")

    def upstream(self, text: str) -> str:
        return text and self._least(text, self.probes.of("upstream.name"), self.alias(text, "upstream"))

    def error_name(self, text: str) -> str:
        return text if re.fullmatch(r"[0-9]{1,5}", text) else self._name(text, "error.", "finish.raw")

    def error_part(self, text: str) -> str:
        """A text of an error that is not its message."""
        return text and self._least(self._unquoted(text, is_message=False), self.probes.of_errors, GAP)

    def error_message(self, text: str) -> str:
        if not text.strip():
            return text and " "
        text = self._unquoted(text, is_message=True)
        spans = private_spans(text[:MAX_MESSAGE], self.echoes)
        if len(text) > MAX_MESSAGE:
            spans.append((MAX_MESSAGE, len(text)))
        masked = without(text, spans, self.probes.of_errors, GAP)
        return masked if masked == GAP else self.keep(ERRORS, masked)

    def _unquoted(self, text: str, *, is_message: bool) -> str:
        """Rules never saw a quotation, so no part of one is kept for their sake."""
        own = Quotations(list(self.echoes.heard), text, self._reading).taken_from(text, is_message=is_message)
        text = text if answers(self.probes.of_errors, own) == answers(self.probes.of_errors, text) else own
        return _NAME.sub(lambda name: self.evidence.get(name[0], name[0]), text)

    def _evidence_in(self, text: str) -> object:
        meant = set(self.evidence.values())
        return [name for name in names_in(text) if name in meant], [at[-1] for at in paths_in(text) if at[-1] in meant]

    def _name(self, text: str, *facts: str) -> str:
        masked = self.tag(text, *facts)
        return masked if _ONLY_ALIASES.fullmatch(masked) else self.keep(NAMES, masked)

    def _least(self, text: str, probes: list[Probe], mark: str) -> str:
        masked = without(text, [(0, len(text))], probes, mark)
        if masked != mark:
            self.keep(MATCHED, masked.replace(mark, GAP))
        return masked

    def _piece(self, piece: str, *, is_model: bool) -> str:
        is_public = is_public_word(piece) or (is_model and is_version(piece))
        return piece if is_public else self.alias(piece, "name")

    def _number(self, text: str, kind: str) -> int:
        numbers = self._numbers[kind]
        return numbers.setdefault(text, len(numbers) + 1)
