"""A recording under another policy."""

from typing import Annotated

from fastapi import APIRouter, Body, Response

from reknit.jsonio import Json
from reknit.policy.diagnostics import PolicyError
from reknit.policy.load import load_policy, policy_from_text, profile_names
from reknit.policy.yamlread import MAX_BYTES
from reknit_ui.view.trace import Trace
from reknit_ui.view.what_if import compare
from reknit_ui.web import payloads
from reknit_ui.web.routes.base import Routes


class WhatIf(Routes):
    def add_to(self, router: APIRouter) -> None:
        router.post("/api/what-if")(self.what_if)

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
            return payloads.comparison(compare(trace, Trace(trace.recording, policy)))

        return self._answer(compared)
