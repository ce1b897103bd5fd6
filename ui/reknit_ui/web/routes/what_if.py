"""A recording under another policy. The page's text may extend a shipped profile, and never names a file."""

from collections import deque
from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Body, Response

from reknit.jsonio import Json
from reknit.lab.baseline import DRAFT_FILE
from reknit.lab.drafting import DraftError, draft_rule
from reknit.plaintext import inert, one_line
from reknit.policy.compiled import Policy
from reknit.policy.diagnostics import PolicyError, suggest
from reknit.policy.load import is_shipped, policy_from_text, profile_names
from reknit.policy.yamlread import MAX_BYTES
from reknit.transcript.records import RecordingError
from reknit_ui.view.consequences import SCENARIO_FILE, pin, survey
from reknit_ui.view.trace import Trace
from reknit_ui.view.what_if import starting_text
from reknit_ui.web.routes.base import Routes, json_response
from reknit_ui.web.what_if_payloads import with_edit, with_profile

_EDITED = "edited"
_Text = Annotated[str, Body(embed=True)]


class WhatIf(Routes):
    def add_to(self, router: APIRouter) -> None:
        router.post("/api/what-if")(self.what_if)
        router.get("/api/draft")(self.draft)
        router.get("/api/rule")(self.rule)
        router.post("/api/survey")(self.survey)
        router.post("/api/pin")(self.pin)

    def what_if(self, name: str, profile: str = "", suppose: bool = False, text: _Text = "") -> Response:
        if is_shipped(profile):
            return self._about(name, lambda trace: with_profile(trace, profile, suppose=suppose))
        if profile not in ("", _EDITED):
            said = f"There is no profile named `{one_line(profile, 60)}`; {suggest(profile, profile_names())}"
            return json_response({"error": said})
        return self._about_edit(name, text, lambda trace, edited: with_edit(trace, edited, suppose=suppose))

    def draft(self, name: str) -> Response:
        return self._about(name, lambda trace: {"text": starting_text(trace)})

    def rule(self, name: str, step: int, action: str = "") -> Response:
        return self._about(
            name, lambda trace: asdict(draft_rule(trace.recording, trace.baseline, trace.turns, step, action))
        )

    def survey(self, name: str, text: _Text) -> Response:
        def findings(trace: Trace, edited: Policy) -> Json:
            with self._lock:
                root = self._library.shown_root()
            return {"lines": deque(survey(trace, edited, root), maxlen=1).pop()}

        return self._about_edit(name, text, findings)

    def pin(self, name: str, step: int, text: _Text) -> Response:
        def scenario(trace: Trace, edited: Policy) -> Json:
            written, warning = pin(trace, edited, step)
            return {"file": SCENARIO_FILE, "text": written, "warning": warning}

        return self._about_edit(name, text, scenario)

    def _about_edit(self, name: str, text: str, work: Callable[[Trace, Policy], Json]) -> Response:
        if len(text) > MAX_BYTES:
            return json_response({"error": f"a policy may have at most {MAX_BYTES // 1024} KB"})
        return self._about(name, lambda trace: work(trace, policy_from_text(text, DRAFT_FILE)))

    def _about(self, name: str, work: Callable[[Trace], Json]) -> Response:
        """Replays can be long, so the library is held only while the trace is fetched."""
        try:
            with self._lock:
                trace = self._library.trace(name)
            return json_response(work(trace))
        except PolicyError as error:
            return json_response({"problems": [each.as_json() for each in error.diagnostics]})
        except (DraftError, RecordingError, OSError) as error:
            return json_response({"error": inert(str(error))})
