"""The policy in a recording's first line. Written out, it is forty times the size of a short turn, so it is packed.

dictionary.zst holds the text that it is compressed against. That file is part of format 2, and must never change.
"""

import base64
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from reknit.basics import jsonio, zstd
from reknit.basics.jsonio import Json, as_object, as_text
from reknit.policy.compiled import Policy
from reknit.policy.facts import is_secret

_MAX_UNPACKED = 16 << 20


@lru_cache(maxsize=16)
def described(policy: Policy, *, is_packed: bool) -> bytes:
    named = {"name": policy.name, "version": policy.version, "digest": policy.digest}
    whole = {"resolved": _without_credentials(policy.resolved), "sources": policy.sources()}
    if not is_packed:
        return jsonio.dumps(named | whole)
    packed = zstd.compressed(jsonio.dumps(whole), like=_dictionary())
    return jsonio.dumps(named | {"packed": base64.b64encode(packed).decode()})


def unpacked(policy: Json) -> Json:
    """With `resolved` and `sources`. Raises ValueError."""
    if "packed" not in policy:
        return policy
    whole = zstd.decompressed(base64.b64decode(as_text(policy["packed"])), _MAX_UNPACKED, like=_dictionary())
    return {name: value for name, value in policy.items() if name != "packed"} | as_object(jsonio.loads(whole))


@cache
def _dictionary() -> bytes:
    return zstd.decompressed(Path(__file__).with_name("dictionary.zst").read_bytes(), _MAX_UNPACKED)


def _without_credentials(part: Any) -> Any:
    """A policy can add headers to Cursor calls, and one of them may hold a key."""
    if isinstance(part, list):
        return [_without_credentials(member) for member in part]
    if not isinstance(part, dict):
        return part
    kept = {key: _without_credentials(member) for key, member in part.items()}
    if isinstance(headers := kept.get("headers"), dict):
        kept["headers"] = {name: "***" if is_secret(name.lower()) else value for name, value in headers.items()}
    return kept
