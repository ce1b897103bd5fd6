"""A recording under another policy."""

from typing import Annotated

from fastapi import APIRouter, Body, Response

from reknit.jsonio import Json
from reknit.policy.diagnostics import PolicyError
from reknit.policy.load import load_policy, policy_from_text, profile_names
from reknit.policy.yamlread import MAX_BYTES
from reknit_ui.view.trace import Trace
from reknit_ui.view.what_if import compare, starting_text
from reknit_ui.web import what_if_payloads
from reknit_ui.web.routes.base import Routes


class WhatIf(Routes):
    def add_to(self, router: APIRouter) -> None:
        router.post("/api/what-if")(self.what_if)
        router.get("/api/draft")(self.draft)

    def draft(self, name: str) -> Response:
        return self._answer(lambda: {"text": starting_text(self._library.trace(name))})

    def what_if(self, name: str, profile: str = "", text: Annotated[str, Body(embed=True)] = "") -> Response:
        def compared() -> Json:
            trace = self._library.trace(name)
            if len(text) > MAX_BYTES:
                return {"error": f"a policy may have at most {MAX_BYTES // 1024} KB"}
            try:
                # A name is only ever a shipped profile, so a link cannot make us read a file.
                policy = load_policy(profile) if profile in profile_names() else policy_from_text(text, "what-if.yaml")
            except PolicyError as error:
                return {"problems": [each.as_json() for each in error.diagnostics]}
            return what_if_payloads.comparison(compare(trace, Trace(trace.recording, policy)))

        return self._answer(compared)
