"""Where an API's model calls go, and what their URLs say."""

import re
from dataclasses import dataclass
from functools import cache, cached_property
from urllib.parse import quote, unquote

from reknit.basics.jsonio import Json, as_text, omitting

_MODEL = "{model}"


@dataclass(frozen=True)
class Urls:
    """What follows a provider's base URL, such as `/chat/completions` or `/models/{model}:stream?alt=sse`.

    Inside Reknit, `model` and `stream` are fields of every request, so that rules, edits and recordings treat all APIs
    alike. Those that an API has in its URL join the body as a request comes in, and leave it as it goes out.
    """

    plain: str
    streamed: str = ""  # if a stream has a URL of its own
    leaves_stream_in_body: bool = False  # so that URL only repeats what the body says
    no_models: tuple[str, ...] = ()  # names of other services, which stand where a model's would

    @cached_property
    def fields(self) -> tuple[str, ...]:
        states = {"model": _MODEL in self.plain, "stream": self.streamed and not self.leaves_stream_in_body}
        return tuple(name for name, is_stated in states.items() if is_stated)

    def read(self, url: str) -> Json | None:
        """The fields that it states, or None if it is not one of these. Its escapes are as they came."""
        path, _, query = url.partition("?")
        for template in filter(None, (self.streamed, self.plain)):
            if (found := _ending(path, template)) and set(_query(template)) <= set(query.split("&")):
                said = {"model": unquote(found.groupdict().get("model", "")), "stream": template == self.streamed}
                return None if said["model"] in self.no_models else {name: said[name] for name in self.fields}
        return None

    def base_of(self, path: str) -> str | None:
        """What comes before the API's own part."""
        endings = (_ending(path, template) for template in (self.streamed, self.plain) if template)
        return next((path[: found.start()] for found in endings if found), None)

    def has_sibling(self, path: str) -> bool:
        """Whether the whole path is one of these with another verb, as a count of tokens is."""
        stem = re.sub(r"\w+$", "", self.plain)
        pattern = "[^/]+".join(map(re.escape, stem.split(_MODEL)))
        return bool(self.fields and re.fullmatch(pattern + r"[A-Za-z-]+", path))

    def write(self, request: Json) -> str:
        template = self.streamed if self.streamed and request.get("stream") else self.plain
        return template.replace(_MODEL, quote(as_text(request.get("model")), safe=":@", errors="replace"))

    def rewrite(self, url: str, request: Json) -> str:
        """The host's URL for a request whose model or stream may have changed since."""
        if self.read(url) in (None, {name: request.get(name) for name in self.fields}):
            return url
        (path, _, query), written = url.partition("?"), self.write(request)
        kept = [pair for pair in query.split("&") if pair and pair not in _query(self.streamed)]
        return f"{self.base_of(path)}{written.partition('?')[0]}?{'&'.join(_query(written) + kept)}".removesuffix("?")

    def body_of(self, request: Json) -> Json:
        return omitting(request, *self.fields)


def _ending(path: str, template: str) -> re.Match[str] | None:
    return _pattern_of(template).search(path.rstrip("/"))


@cache
def _pattern_of(template: str) -> re.Pattern[str]:
    return re.compile("(?P<model>[^/]+)".join(map(re.escape, template.partition("?")[0].split(_MODEL))) + "$")


def _query(url: str) -> list[str]:
    return [pair for pair in url.partition("?")[2].split("&") if pair]
