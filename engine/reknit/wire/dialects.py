"""The host APIs, and a request as read in any of them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib import import_module

from reknit.basics import jsonio
from reknit.basics.jsonio import Json, as_object, as_text, omitting
from reknit.core.digests import RunningDigest
from reknit.core.interface.abilities import BY_KIND
from reknit.core.interface.events import Item, Request
from reknit.core.judging.identity import Caller
from reknit.policy.facts import DIALECT_NAMES
from reknit.wire.bodies import Entries, continued
from reknit.wire.dialect import NOTHING_KNOWN, BadRequestError, Dialect, Form, Known, ToolSpec
from reknit.wire.editing.editor import BodyEditor
from reknit.wire.inputs import HostRequest
from reknit.wire.pairing import Pairing, items_before

DIALECTS: dict[str, Dialect] = {name: import_module(f"reknit.wire.{name}.dialect").DIALECT for name in DIALECT_NAMES}


def in_every_envelope() -> list[Dialect]:
    """The envelopes come first, since their URLs may end as the usual ones do."""
    return [each for dialect in DIALECTS.values() for each in (*dialect.envelopes, dialect)]


def dialect_named(name: str, envelope: str = "") -> Dialect:
    """Raises KeyError."""
    return {each.envelope: each for each in DIALECTS[name].envelopes}[envelope] if envelope else DIALECTS[name]


def dialect_of(path: str, headers: Mapping[str, str]) -> Dialect:
    """The likeliest for any request, even one that asks no model."""
    return dialect_at(path) or max(
        DIALECTS.values(), key=lambda each: (each.marker_header in headers, each.urls.plain in path)
    )


def dialect_at(url: str) -> Dialect | None:
    """The one whose model calls have such a URL."""
    return next((each for each in in_every_envelope() if each.urls.read(url) is not None), None)


def form_of(payload: Json) -> Form | None:
    """Tells a model's output from other JSON, which may well have a `message` or `choices` of its own."""
    return next((form for each in in_every_envelope() if (form := each.form_of(payload)) in ("event", "body")), None)


@dataclass(slots=True)
class Parsed:
    source: HostRequest
    dialect: Dialect
    request: Request
    tools: list[ToolSpec]
    pairing: Pairing
    editor: BodyEditor
    caller: Caller | None = None  # if the driver needed one to find the thread


def parse(source: HostRequest, earlier: Parsed | None = None) -> Parsed:
    """Checks only what Reknit itself must read; the rest is for the upstream to judge. Raises BadRequestError.

    `earlier` is the request whose first entries the source's took over. It saves work, and changes no result.
    """
    dialect, body = dialect_named(source.dialect, source.envelope), source.body
    for key, expected, wording in (
        ("model", str, "text"),
        ("stream", bool, "true or false"),
        ("tools", list, "a list"),
    ):
        if body.get(key) is not None and not isinstance(body[key], expected):
            raise BadRequestError(f"`{key}` must be {wording}")
    entries = source.entries if source.entries and source.entries.values is body.get(dialect.history_field) else None
    known, running_digest = NOTHING_KNOWN, RunningDigest[Item]() if entries else None
    if entries and earlier:
        known = Known(earlier.source.body, items_before(earlier.request.history, entries.repeated))
        running_digest = earlier.request.running_digest
    history, tools, offered = list(dialect.history(body, known)), list(dialect.tools(body)), dialect.offered(body)
    pairing = Pairing(history, dialect.shapes, earlier.pairing if earlier else None)
    said = (dialect.history_field, dialect.system_field)
    duplex = BY_KIND[source.upstream].waits_for_results
    if duplex and not history:  # a Run is built from the history, so nobody else could refuse this
        raise BadRequestError(f"`{dialect.history_field}` holds no messages")
    editor = BodyEditor(dialect, source, None if duplex else pairing)
    request = Request(
        history=history,
        seed=source.seed,
        model=as_text(body.get("model")),
        dialect=dialect.name,
        upstream=source.upstream,
        duplex=duplex,
        stream=body.get("stream") is True,
        headers=source.headers,
        tools=max(len(tools), len(offered)),
        tool_names=tuple(tool.name for tool in tools),
        tools_without_parameters=tuple(tool.flat_name for tool in tools if tool.takes_nothing),
        tool_kinds=tuple(dict.fromkeys(map(_kind_of, offered))),
        # A Run's history is built afresh, so of all the defects only a missing result matters there.
        defects=tuple(defect for defect in pairing.defects if not duplex or defect == "orphan_call"),
        overlapping=source.overlapping,
        signed=source.signed,
        fallbacks=len(source.models) - 1,
        upstream_name=source.upstream_name,
        fields=omitting(body, *said),
        token_limit=min(dialect.limits_in(body).values(), default=None),
        size=source.size or _size_of(body, dialect, entries),
        fallback_names=source.fallback_names,
        health=source.health,
        editor=editor,
        running_digest=running_digest,
    )
    return Parsed(source, dialect, request, tools, pairing, editor)


def _size_of(body: Json, dialect: Dialect, entries: Entries | None) -> int:
    """For a request that never was bytes, as in a scenario."""
    return len(jsonio.dumps(body | {dialect.history_field: []})) + entries.size if entries else len(jsonio.dumps(body))


def _kind_of(tool: Json) -> str:
    """Its type, or else its only key, and where it runs if it says so."""
    kind = as_text(tool.get("type")) or ("function" if tool.keys() & {"name", "function"} else next(iter(tool), ""))
    return ":".join(filter(None, [kind, as_text(as_object(tool.get("environment")).get("type"))]))


def parse_after(source: HostRequest, earlier: Parsed | None) -> Parsed:
    """For requests that share their entries with those before them, as in a recording. Raises BadRequestError."""
    values = source.body.get(DIALECTS[source.dialect].history_field)
    if not isinstance(values, list):
        return parse(source)
    entries = continued(values, earlier.source.entries if earlier and earlier.dialect.name == source.dialect else None)
    return parse(replace(source, entries=entries), earlier if entries.repeated else None)
