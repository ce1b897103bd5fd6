"""Chooses each request's route, so that a key and a prompt go only where they were meant to."""

from collections.abc import Sequence
from dataclasses import replace

from reknit.proxy.config.options import Route, Target
from reknit.proxy.inbound.refusals import Refuse
from reknit.proxy.inbound.upload import Upload
from reknit.proxy.upstream.address import Address
from reknit.proxy.upstream.forwarding import Origin, joined

_UNDECIDED = (
    "this request names no model, so Reknit cannot tell which upstream its key or body is for. Name the model, or add "
    "the line `without_model: UPSTREAM` to the routes file, with one of: {}"
)


class Router:
    def __init__(self, routes: Sequence[Route]) -> None:
        self._routes = routes
        self._firsts = list(dict.fromkeys(route.targets[0].upstream for route in routes))
        self.needs_body = len(self._firsts) > 1 or any(route.targets[0].model for route in routes)
        """Whether a body's model can change where it goes, or what it says."""

    def route_for(self, model: str) -> Route:
        for route in self._routes:
            if route.takes(model):
                return route
        raise Refuse(400, f"no route takes the model `{model[:200]}`", "model_not_found")

    def origin(self, upload: Upload, models: Sequence[str]) -> Origin:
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


def origin_on(route: Route, upload: Upload) -> Origin:
    return Origin(joined(upload.request.headers.items()), Address.of(upload.request.scope), route, upload.cookies)
