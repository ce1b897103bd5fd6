"""The envelopes in which Vertex and Bedrock carry Messages."""

from collections.abc import Callable
from dataclasses import replace

from reknit.basics.jsonio import Json
from reknit.core.interface.commands import Fail
from reknit.wire.dialect import Dialect, ToolSpec
from reknit.wire.messages.event_stream import EVENT_STREAM, EXCEPTION
from reknit.wire.messages.writer import MessagesWriter, error_body
from reknit.wire.sse import encode
from reknit.wire.urls import Urls

_AT_VERTEX = "/publishers/anthropic/models/{model}"
# Amazon's clients know an error in a stream only by the few names that the API declares.
_EXCEPTIONS = {
    "invalid_request_error": "validationException",
    "rate_limit_error": "throttlingException",
    "overloaded_error": "serviceUnavailableException",
}


class BedrockWriter(MessagesWriter):
    def _error_event(self, fail: Fail) -> bytes:
        body = error_body(fail)
        if not (kind := body["error"]["type"]).endswith("Exception"):
            body["error"]["type"] = _EXCEPTIONS.get(kind, "internalServerException")
        return encode(body, EXCEPTION)


def _bedrock_error_body(fail: Fail) -> Json:
    """Amazon's clients read `message`, and Anthropic's the rest."""
    return {"message": fail.message} | error_body(fail)


def _is_for_anthropic(body: Json) -> bool:
    """Other publishers' models have `messages` too, and an ARN does not say whose model it names."""
    return "anthropic_version" in body and "messages" in body


def in_the_clouds(direct: Dialect) -> tuple[Dialect, ...]:
    hosted = replace(direct, credential=("authorization", "Bearer "), is_request=_is_for_anthropic)
    vertex = Urls(
        f"{_AT_VERTEX}:rawPredict",
        streamed=f"{_AT_VERTEX}:streamRawPredict",
        leaves_stream_in_body=True,
        no_models=("count-tokens",),
    )
    return (
        replace(hosted, envelope="vertex", urls=vertex, host_fields=_stating("vertex-2023-10-16", direct)),
        replace(
            hosted,
            envelope="bedrock",
            urls=Urls("/model/{model}/invoke", streamed="/model/{model}/invoke-with-response-stream"),
            host_fields=_stating("bedrock-2023-05-31", direct),
            framing=EVENT_STREAM,
            writer=BedrockWriter,
            error_body=_bedrock_error_body,
        ),
    )


def _stating(version: str, direct: Dialect) -> Callable[[list[ToolSpec]], Json]:
    return lambda tools: direct.host_fields(tools) | {"anthropic_version": version}
