"""Chooses each request's route, so that a key and a prompt go only where they were meant to."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from reknit.proxy.config.options import Route, Target
from reknit.proxy.inbound.refusals import Refuse
from reknit.proxy.inbound.upload import Upload
from reknit.proxy.upstream.forwarding import Origin, joined
from reknit.proxy.upstream.signature import Signature
from reknit.wire.dialects import DIALECTS, in_every_envelope

_UNDECIDED = (
    "this request names no model, so Reknit cannot tell which upstream its key or body is for. Name the model, or add "
    "the line `without_model: UPSTREAM` to the routes file, with one of: {}"
)


class Router:
    def __init__(self, upload: Upload) -> None:
        self._upload = upload
        self._routes = routes = list(_routes_for_its_api(upload))
        self._firsts = list(dict.fromkeys(route.targets[0].upstream for route in routes))
        self.needs_body = len(self._firsts) > 1 or any(route.targets[0].model for route in routes)
        """Whether a body's model can change where it goes, or what it says."""

    def route_for(self, model: str) -> Route:
        for route in self._routes:
            if route.takes(model):
                return route
        raise Refuse(400, f"no route takes the model `{model[:200]}`", "model_not_found")

    def origin(self, models: Sequence[str]) -> Origin:
        upload = self._upload
        if not self._routes:
            raise Refuse(400, f"no route takes the API `{'` or `'.join(sorted(_possible_apis(upload)))}`")
        if not models:
            return self._without_model(upload)
        routes = [self.route_for(model) for model in models]
        upstreams = dict.fromkeys(route.targets[0].upstream.name for route in routes)
        if len(upstreams) > 1:
            raise Refuse(400, f"the batch's models are routed to {' and '.join(upstreams)}; send one batch to each")
        return origin_on(routes[0], upload)

    def _without_model(self, upload: Upload) -> Origin:
        if len(self._firsts) == 1:
            for_the_rest = (route for route in self._routes if route.takes(""))
            return origin_on(next(for_the_rest, Route((Target(self._firsts[0]),))), upload)
        upload.refuse_broken_json()  # it may well name a model
        if named := next((route for route in self._routes if not route.models), None):
            return origin_on(named, upload)
        guess = origin_on(self._routes[-1], upload)
        if upload.is_empty and (guess.route.targets[0].upstream.key or not guess.has_credential):
            return replace(guess, is_guess=True)
        raise Refuse(400, _UNDECIDED.format(", ".join(each.name for each in self._firsts)))


def _routes_for_its_api(upload: Upload) -> Iterator[Route]:
    """Up to the first that takes the whole of that API, since no later one could get the request."""
    possible = _possible_apis(upload) if any(route.apis for route in upload.routes) else set()
    for route in upload.routes:
        if not route.apis or possible & set(route.apis):
            yield route
        if route.apis and "*" in route.models and possible <= set(route.apis):
            return


def _possible_apis(upload: Upload) -> set[str]:
    """By the path, or else by the headers, as for `GET /v1/models`."""
    path, headers = upload.request.scope["path"], upload.request.headers
    for dialect in in_every_envelope():
        # `/v1/threads/ID/messages` is not the Messages API.
        start = r"(^|/v\d\w*)" if dialect.marker_header else ""
        is_own = dialect.urls.fields and dialect.urls.base_of(path) is not None
        if is_own or re.search(f"{start}{re.escape(dialect.urls.plain)}(/|$)", path):
            return {dialect.name}
    if beside := {each.name for each in in_every_envelope() if each.urls.has_sibling(path)}:
        return beside
    marked = {name for name, dialect in DIALECTS.items() if dialect.marker_header in headers}
    unmarked = {name for name, dialect in DIALECTS.items() if not dialect.marker_header}
    return marked or (unmarked if "authorization" in headers else set(DIALECTS))


def origin_on(route: Route, upload: Upload) -> Origin:
    headers, address = upload.request.headers.items(), upload.address
    return Origin(
        joined(headers), address, route, upload.cookies, signature=Signature.among(headers), socket=upload.socket
    )
