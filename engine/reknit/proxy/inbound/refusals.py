"""The proxy's own refusals, in the dialect of whoever asked."""

from collections.abc import Mapping

from starlette.responses import Response

from reknit import jsonio
from reknit.core.commands import Fail
from reknit.wire.dialects import DIALECTS


class Refuse(Exception):
    def __init__(self, status: int, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code = status, code


def speaks_anthropic(path: str, headers: Mapping[str, str]) -> bool:
    openai = path.endswith((DIALECTS["chat"].path, DIALECTS["responses"].path))
    return not openai and ("anthropic-version" in headers or DIALECTS["messages"].path in path)


def refusal(path: str, headers: Mapping[str, str], refused: Refuse) -> Response:
    dialect = DIALECTS["messages" if speaks_anthropic(path, headers) else "chat"]
    body = dialect.error_body(Fail(final=True, status=refused.status, message=str(refused), code=refused.code))
    advice = {"x-should-retry": "false"} if refused.status < 500 else {}
    return Response(jsonio.dumps(body), refused.status, advice, "application/json")
