"""AWS's Signature Version 4, which covers a request's URL, its body and the headers that it names."""

import re
from dataclasses import dataclass

_AUTHORIZATION = re.compile(r"AWS4-\S+ +Credential=([^/,]+)[^,]*, *SignedHeaders=([^,]+), *Signature=(\w+)")


@dataclass(frozen=True, repr=False)
class Signature:
    key_id: str  # the one part that stays the same from request to request
    covered: tuple[str, ...]  # the names of headers
    value: str

    @staticmethod
    def of(authorization: str) -> "Signature | None":
        found = _AUTHORIZATION.match(authorization)
        return Signature(found[1], tuple(found[2].lower().split(";")), found[3]) if found else None
