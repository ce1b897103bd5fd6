"""The records of a recording, in their order."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle

from reknit.basics.json_paths import steps_in, strings_in
from reknit.basics.jsonio import as_text
from reknit.core.interface.notes import Decision, Fault
from reknit.policy.compiled import Policy
from reknit.policy.facts import CONNECTION_FAILURES, ENDS, RESPONSE_HEADER_PREFIX
from reknit.transcript.player import Step
from reknit.transcript.records import Asked, Entry, Opened
from reknit.transcript.scrubbing.errors import ErrorMasker
from reknit.transcript.scrubbing.frames import FrameMasker
from reknit.transcript.scrubbing.members import MemberMasker
from reknit.transcript.scrubbing.probes import needed_characters
from reknit.transcript.scrubbing.requests import RequestMasker
from reknit.transcript.scrubbing.words import MATCHED, Words
from reknit.wire.effects import OpenUpstream
from reknit.wire.inputs import Closed, Frame, Head

_CONTENT_TYPES = ("text/event-stream", "application/json", "text/html", "application/connect+proto")


class RecordMasker:
    """`played` are the steps of the original, which show what its decisions rested on."""

    def __init__(self, policy: Policy, words: Words, played: list[Step]) -> None:
        edited = set(steps_in(*_edited(played)))
        written = set(steps_in(*strings_in(policy.resolved)))
        found = {step for step in edited - written if not step.isdecimal()}
        words.follow(found, edited & written, policy.document.mending.cues.model_dump().values())
        members = MemberMasker(policy, words, edited & written)
        self._words = words
        self._requests = RequestMasker(policy, words, members)
        self._frames = FrameMasker(words, members, ErrorMasker(policy, words))
        self._headers_read = policy.response_headers_read()
        self._matched_output = _matched_output(played, words)
        self._restarted = {fault.attempt for step in played for fault in _faults(step) if fault.end == "restarted"}
        self._refused: set[int] = set()
        self._letter, self._other_letters = "x", cycle("yzwv")

    def entry(self, entry: Entry) -> Entry:
        """Those that pass unchanged either hold no text, or only guide the player and are not written."""
        match entry:
            case Asked():
                self._frames.runs.start_message()
                return replace(entry, request=self._requests.request(entry.request))
            case Opened():
                self._start_attempt(entry)
            case Head():
                return self._head(entry)
            case Frame():
                return self._frames.frame(entry, is_refusal=entry.attempt in self._refused)
            case Closed():
                how = entry.how if entry.how in ENDS else self._words.tag(entry.how)
                why = entry.why if entry.why in CONNECTION_FAILURES else ""
                return replace(entry, how=how, detail=self._words.error_message(entry.detail), why=why)
        return entry

    def _start_attempt(self, opened: Opened) -> None:
        if opened.mode != "resume":
            self._frames.runs.start_message()
        # A continuation that began with the same filler would read as a repeat, which is right only if it was one.
        if opened.attempt not in self._restarted:
            self._letter = next(self._other_letters) if opened.mode == "continue" else "x"
        self._frames.start_attempt(self._letter, self._matched_output.get(opened.attempt, {}))

    def _head(self, head: Head) -> Head:
        if head.status >= 300:
            self._refused.add(head.attempt)
        headers = {name: self._header(name, text) for name, text in head.headers.items() if name in self._headers_read}
        return Head(head.attempt, head.status, headers)

    def _header(self, name: str, value: str) -> str:
        media_type = value.partition(";")[0]
        return media_type if media_type in _CONTENT_TYPES else self._words.setting(value, RESPONSE_HEADER_PREFIX + name)


def _faults(step: Step) -> list[Fault]:
    return [effect for effect in step.effects if isinstance(effect, Fault)]


def _edited(played: list[Step]) -> Iterator[str]:
    """The paths that edits name, and the texts that they look for or write."""
    attempts = (effect for step in played for effect in step.effects if isinstance(effect, OpenUpstream))
    for attempt in attempts:
        for mend in attempt.command.plan.mends:
            yield from strings_in([dict(mend.edit.paths), mend.edit.was])


def _matched_output(played: list[Step], words: Words) -> dict[int, dict[int, str]]:
    """For each attempt that was a fault because of its text, the characters that made it one."""
    matched = {}
    for step in played:
        for fault in _faults(step):
            text = _judged_text(step) if fault.end in ("finished", "watched") else ""
            if needed := needed_characters(text, words.probes.of("output.text")):
                words.keep(MATCHED, "".join(needed.values()))
                matched[fault.attempt] = needed
    return matched


def _judged_text(step: Step) -> str:
    facts = (effect.facts for effect in step.effects if isinstance(effect, Decision))
    return next((as_text(each["output.text"]) for each in facts if "output.text" in each), "")
