"""The URL that a host asked for, and the model that it names there."""

import re
from dataclasses import dataclass, replace
from urllib.parse import quote, unquote

from starlette.types import Scope

_DEPLOYMENT = re.compile(r"/deployments/([^/]+)/")
_MODEL = re.compile(r"(?:^|/v\d\w*)/models/(.+)")
_MODEL_WITH_VERB = re.compile(_MODEL.pattern + r":\w+$")  # a POST to `/models/load` is about no model called `load`
_QUERY_FIELD = re.compile(r"(?:^|&)model=([^&]+)")


@dataclass(frozen=True)
class Address:
    """What a host asked for, with its escapes as they came."""

    method: str
    path: str
    query: str = ""

    @staticmethod
    def of(scope: Scope) -> "Address":
        return Address(scope["method"], scope["raw_path"].decode("latin-1"), scope["query_string"].decode("latin-1"))

    @property
    def url(self) -> str:
        return f"{self.path}?{self.query}"

    @property
    def model(self) -> str:
        found = self._in_path() or _QUERY_FIELD.search(self.query)
        return unquote(found[1]) if found else ""

    def with_model(self, model: str) -> "Address":
        def renamed(text: str, found: re.Match[str] | None) -> str:
            return text[: found.start(1)] + quote(model, safe=":@") + text[found.end(1) :] if found else text

        path, query = renamed(self.path, self._in_path()), renamed(self.query, _QUERY_FIELD.search(self.query))
        return replace(self, path=path, query=query)

    def _in_path(self) -> re.Match[str] | None:
        return _DEPLOYMENT.search(self.path) or (_MODEL_WITH_VERB if self.method == "POST" else _MODEL).search(
            self.path
        )
