"""AWS's Signature Version 4, which covers a request's URL, its body and the headers that it names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

_AUTHORIZATION = re.compile(r"AWS4-\S+ +Credential=([^/,]+)[^,]*, *SignedHeaders=([^,]+), *Signature=(\w+)")


@dataclass(frozen=True, repr=False)
class Signature:
    key_id: str  # the one part that stays the same from request to request
    value: str
    headers: tuple[tuple[str, str], ...]  # those that it covers, as they came

    @staticmethod
    def among(headers: Sequence[tuple[str, str]]) -> "Signature | None":
        found = _AUTHORIZATION.match(next((value for name, value in headers if name == "authorization"), ""))
        if found is None:
            return None
        covered = found[2].lower().split(";")
        return Signature(found[1], found[3], tuple(each for each in headers if each[0] in covered))
