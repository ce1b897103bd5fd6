"""The proxy's own refusals, in the dialect of whoever asked."""

from collections.abc import Mapping

from starlette.responses import Response

from reknit.basics import jsonio
from reknit.core.interface.commands import Fail
from reknit.wire.dialects import dialect_of


class Refuse(Exception):
    def __init__(self, status: int, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code = status, code


def refusal(path: str, headers: Mapping[str, str], refused: Refuse) -> Response:
    dialect = dialect_of(path, headers)
    body = dialect.error_body(Fail(status=refused.status, message=str(refused), code=refused.code))
    advice = {"x-should-retry": "false"} if refused.status < 500 else {}
    return Response(jsonio.dumps(body), refused.status, advice, "application/json")
