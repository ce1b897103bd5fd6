"""Digests, jitter and fresh ids, all derived from their inputs so that a replay finds the same."""

import hashlib
import uuid


def digest(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode(errors="surrogatepass")).hexdigest()[:32]


def fraction(*parts: object) -> float:
    return int(digest(*parts)[:8], 16) / (1 << 32)


def fresh_uuid(*parts: object) -> str:
    return str(uuid.UUID(digest(*parts), version=4))
