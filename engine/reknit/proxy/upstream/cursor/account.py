"""Cursor's unary calls: exchanging an API key for a token, and listing models."""

import asyncio
import base64
import time
import uuid
from collections.abc import Callable, Mapping
from weakref import WeakValueDictionary

import httpx

from reknit.basics import jsonio
from reknit.proxy.config.options import Upstream
from reknit.proxy.upstream.failures import RefusedError
from reknit.proxy.upstream.network import Network
from reknit.proxy.upstream.pool import CONNECT_SECONDS

_KEY_PREFIX = "crsr_"
_RENEW_EARLY_SECONDS = 300
_ASSUMED_LIFE_SECONDS = 3600


class CursorAccounts:
    def __init__(self, network: Network, clock: Callable[[], float] = time.time) -> None:
        self._network = network
        self._clock = clock
        self._tokens: dict[tuple[str, str], tuple[str, float]] = {}
        # One lock to a key, so that a slow exchange holds up no other account.
        self._exchanging = WeakValueDictionary[tuple[str, str], asyncio.Lock]()

    async def token(self, upstream: Upstream, credential: str) -> str:
        """An access token is used as it is. Raises RefusedError, or a network error."""
        if not credential.startswith(_KEY_PREFIX):
            return credential
        slot = (upstream.base, credential)
        if not self._is_fresh(slot):
            async with self._exchanging.setdefault(slot, asyncio.Lock()):
                if not self._is_fresh(slot):
                    token = await self._exchange(upstream, credential)
                    self._tokens = {key: held for key, held in self._tokens.items() if self._is_fresh(key)}
                    self._tokens[slot] = token, _expiry(token) or self._clock() + _ASSUMED_LIFE_SECONDS
        return self._tokens[slot][0]

    def forget(self, credential: str) -> None:
        """The server has refused the token, so the next request exchanges the key again."""
        self._tokens = {slot: held for slot, held in self._tokens.items() if slot[1] != credential}

    async def models(self, upstream: Upstream, credential: str, client_headers: Mapping[str, str]) -> bytes:
        headers = call_headers(await self.token(upstream, credential), client_headers, "application/proto")
        try:
            return await self._post(upstream, "/agent.v1.AgentService/GetUsableModels", headers, b"")
        except RefusedError as refused:
            if refused.response.status_code == 401:
                self.forget(credential)
            raise

    def _is_fresh(self, slot: tuple[str, str]) -> bool:
        return slot in self._tokens and self._clock() < self._tokens[slot][1] - _RENEW_EARLY_SECONDS

    async def _exchange(self, upstream: Upstream, key: str) -> str:
        headers = {"authorization": f"Bearer {key}", "content-type": "application/json"}
        answer = await self._post(upstream, "/auth/exchange_user_api_key", headers, b"{}")
        if token := jsonio.as_text((jsonio.object_in(answer) or {}).get("accessToken")):
            return token
        raise RefusedError(httpx.Response(502, json={"message": "the key exchange gave no access token"}))

    async def _post(self, upstream: Upstream, path: str, headers: Mapping[str, str], body: bytes) -> bytes:
        encoded = [(name.encode(), value.encode("latin-1", "replace")) for name, value in headers.items()]
        request = httpx.Request("POST", upstream.base + path, headers=encoded, content=body)
        async with self._network.pool_for(upstream).exchange(request, CONNECT_SECONDS, idempotent=True) as response:
            answer = await response.aread()
        if response.status_code >= 300:
            raise RefusedError(response)
        return answer


def call_headers(token: str, client_headers: Mapping[str, str], content_type: str) -> dict[str, str]:
    return {name.lower(): value for name, value in client_headers.items()} | {
        "authorization": f"Bearer {token}".strip(),
        "content-type": content_type,
        "connect-protocol-version": "1",
        "x-request-id": str(uuid.uuid4()),
    }


def _expiry(token: str) -> float | None:
    try:
        claims = jsonio.object_in(base64.urlsafe_b64decode(token.split(".")[1] + "==")) or {}
    except (IndexError, ValueError):
        return None
    return float(claims["exp"]) if isinstance(claims.get("exp"), int | float) else None
