"""The three host APIs, and a request as read in any of them."""

from dataclasses import dataclass

from reknit.core.events import Request
from reknit.jsonio import as_objects, as_text
from reknit.wire.chat import history as chat_history
from reknit.wire.chat import writer as chat_writer
from reknit.wire.chat.reader import ChatReader
from reknit.wire.dialect import BadRequestError, Dialect, ToolSpec, openai_error_body
from reknit.wire.inputs import HostRequest
from reknit.wire.messages import history as messages_history
from reknit.wire.messages import writer as messages_writer
from reknit.wire.messages.reader import MessagesReader
from reknit.wire.repair import Pairing
from reknit.wire.responses import history as responses_history
from reknit.wire.responses import writer as responses_writer
from reknit.wire.responses.reader import ResponsesReader

DIALECTS = {
    "chat": Dialect(
        name="chat",
        path="/chat/completions",
        reader=ChatReader,
        writer=chat_writer.ChatWriter,
        history=chat_history.history,
        tools=chat_history.tools,
        edit=chat_history.edit,
        continuation=chat_history.continuation,
        history_fields=("messages",),
        limit_fields=("max_completion_tokens", "max_tokens"),
        with_only=chat_writer.with_only,
        error_body=openai_error_body,
    ),
    "responses": Dialect(
        name="responses",
        path="/responses",
        reader=ResponsesReader,
        writer=responses_writer.ResponsesWriter,
        history=responses_history.history,
        tools=responses_history.tools,
        edit=responses_history.edit,
        continuation=responses_history.continuation,
        history_fields=("input", "instructions"),
        limit_fields=("max_output_tokens",),
        with_only=responses_writer.with_only,
        error_body=openai_error_body,
    ),
    "messages": Dialect(
        name="messages",
        path="/messages",
        reader=MessagesReader,
        writer=messages_writer.MessagesWriter,
        history=messages_history.history,
        tools=messages_history.tools,
        edit=messages_history.edit,
        continuation=messages_history.continuation,
        history_fields=("messages", "system"),
        limit_fields=("max_tokens",),
        with_only=messages_writer.with_only,
        error_body=messages_writer.error_body,
    ),
}


@dataclass(slots=True)
class Parsed:
    source: HostRequest
    dialect: Dialect
    request: Request
    tools: list[ToolSpec]
    pairing: Pairing


def parse(source: HostRequest) -> Parsed:
    """Checks only what Reknit itself must read; the rest is for the upstream to judge. Raises BadRequestError."""
    dialect, body = DIALECTS[source.dialect], source.body
    for key, expected, wording in (
        ("model", str, "text"),
        ("stream", bool, "true or false"),
        ("tools", list, "a list"),
    ):
        if body.get(key) is not None and not isinstance(body[key], expected):
            raise BadRequestError(f"`{key}` must be {wording}")
    history, tools = list(dialect.history(body)), list(dialect.tools(body))
    pairing = Pairing(history, dialect.name)
    duplex = source.upstream == "cursor"
    request = Request(
        history=history,
        seed=source.seed,
        model=as_text(body.get("model")),
        dialect=dialect.name,
        upstream=source.upstream,
        duplex=duplex,
        stream=body.get("stream") is True,
        headers=source.headers,
        tools=max(len(tools), len(as_objects(body.get("tools")))),
        # A Run's history is built afresh, so of all the defects only a missing result matters there.
        defects=tuple(defect for defect in pairing.defects if not duplex or defect == "orphan_call"),
        overlapping=source.overlapping,
        fallbacks=len(source.models) - 1,
        upstream_name=source.upstream_name,
        fields={name: value for name, value in body.items() if name not in dialect.history_fields},
        token_limit=min(dialect.limits_in(body).values(), default=None),
    )
    return Parsed(source, dialect, request, tools, pairing)
