"""Reads and checks a model request, and hands it to a session."""

import asyncio
import secrets
from collections.abc import Awaitable
from dataclasses import replace
from typing import Any

import httpx
from starlette.types import Receive, Send

from reknit.basics.jsonio import Json, as_text
from reknit.core.judging.identity import Caller
from reknit.policy.compiled import Policy
from reknit.proxy.config.options import Route, Target, Upstream, is_standard
from reknit.proxy.config.profiles import Profiles
from reknit.proxy.inbound.model_names import models_named
from reknit.proxy.inbound.refusals import Refuse
from reknit.proxy.inbound.routing import Router, origin_on
from reknit.proxy.inbound.upload import Upload
from reknit.proxy.listening import WRITE_NOW
from reknit.proxy.state.stored_responses import StoredResponse
from reknit.proxy.threads.registry import Registry
from reknit.proxy.threads.response_queue import ResponseQueue
from reknit.proxy.threads.services import Services
from reknit.proxy.threads.session import reported
from reknit.proxy.upstream.forwarding import Origin
from reknit.wire.bodies import Entries
from reknit.wire.dialect import BadRequestError, Dialect
from reknit.wire.dialects import Parsed, parse
from reknit.wire.effects import OpenUpstream
from reknit.wire.engine import Engine
from reknit.wire.headers import without_secrets
from reknit.wire.inputs import HostRequest


class ModelEndpoint:
    def __init__(self, dialect: Dialect, services: Services, registry: Registry) -> None:
        self._dialect = dialect
        self._services = services
        self._registry = registry

    async def takes(self, upload: Upload) -> bool:
        if upload.request.method != "POST" or self._dialect.urls.read(upload.address.url) is None:
            return False
        return is_standard(upload.request.scope["path"]) or await self._asks_a_model(upload)

    async def _asks_a_model(self, upload: Upload) -> bool:
        await upload.look()
        await self._take_apart(upload)
        dialect, body = self._dialect, self._dialect.unwrap(upload.fields())
        if dialect.history_field not in body or not dialect.shares_path:
            return dialect.history_field in body
        return dialect.is_request(body) if dialect.envelope else bool(models_named(upload))

    async def serve(self, upload: Upload, send: Send) -> None:
        await upload.read_whole()
        to_host = ResponseQueue(send, upload.request.scope.get("state", {}).get(WRITE_NOW))
        try:
            await self._answer(upload, to_host)
        except (Refuse, ConnectionAbortedError):
            raise
        except Exception as error:
            failure = reported(error)
            raise ConnectionAbortedError if to_host.has_begun else Refuse(500, str(failure)) from None

    async def as_first_sent(self, upload: Upload) -> tuple[Json, httpx.Request] | None:
        """The request as the policy would send it in a new thread. Nothing is sent, stored or recorded."""
        try:
            parsed, origin, caller, _ = await self._understand(upload)
        except Refuse:
            return None
        for effect in Engine(caller.policy).feed(0, parsed):
            if isinstance(effect, OpenUpstream):
                target, body = origin.route.targets[effect.command.target], effect.request()
                return body, origin.with_headers(effect.headers).model_request(target, self._dialect, body, b"")
        return None

    async def _answer(self, upload: Upload, to_host: ResponseQueue) -> None:
        parsed, origin, caller, earlier_thread = await self._understand(upload)
        await self._registry.recall(parsed, caller, origin.account)
        session = self._registry.claim(parsed, caller, origin.account, earlier_thread)
        try:
            await session.load()
            session.begin(parsed, origin, caller.policy, to_host)
        except Exception as error:
            raise session.fail(error) from None
        except asyncio.CancelledError:
            self._registry.discard(session)
            raise
        if self._registry.is_stopping:
            session.stop()
        watcher = asyncio.ensure_future(disconnection(upload.request.receive))
        watcher.add_done_callback(lambda _: session.host_left(to_host))
        try:
            await to_host.run()
        finally:
            watcher.cancel()
            session.host_left(to_host)

    async def _understand(self, upload: Upload) -> tuple[Parsed, Origin, Caller, str | None]:
        recent = await self._take_apart(upload)
        body, split = self._dialect.request_in(upload.address.url, upload.document), upload.split
        model = as_text(body.get("model")) or upload.address.model
        asked = Router(upload).origin([model] if model else [])
        previous = await self._previous(body, asked)
        if (previous or body.get(self._dialect.conversation_field)) and not upload.setup.config.observe:
            asked = _to_holder(previous or StoredResponse(), asked)
        if asked.is_signed:  # for one server and one model
            asked = replace(asked, route=replace(asked.route, targets=(Target(asked.route.targets[0].upstream),)))
        headers, route = asked.headers, asked.route
        origin = replace(asked, headers={**headers, "content-type": "application/json"}, packed=upload.packed)
        policy = policy_for(upload.setup.profiles, route, headers.get("x-reknit-profile"))
        source = HostRequest(
            dialect=self._dialect.name,
            envelope=self._dialect.envelope,
            body=body,
            raw=upload.data if asked.is_signed and not upload.packed else upload.plain,
            signed=asked.is_signed,
            size=len(upload.plain),
            entries=split.entries if split else None,
            seed=secrets.token_hex(8),
            headers=without_secrets(headers),
            upstream=route.targets[0].upstream.kind,
            upstream_name=route.targets[0].upstream.name,
            fallback_names=tuple(target.upstream.name for target in route.targets[1:]),
            models=tuple(target.model for target in route.targets),
        )
        try:
            if previous and not source.signed:
                self._go_on_from(previous, source, route.targets[0].upstream)
            earlier = recent.get(split.earlier) if split and split.earlier else None
            parsed, caller = await upload.sparing_the_loop(lambda: _read(source, earlier, policy))
        except BadRequestError as error:
            raise Refuse(400, str(error)) from None
        if split and source.body is body:
            self._services.recent.keep(origin.account, parsed, replacing=split.earlier)
            split.earlier = None  # or it would be held until this request ends
        return parsed, origin, caller, previous.thread if previous else None

    async def _take_apart(self, upload: Upload) -> dict[Entries, Parsed]:
        """Returns the requests that it may have taken entries from."""
        if not upload.may_be_worth_splitting:
            return {}
        account = origin_on(upload.routes[0], upload).account  # which is the same on every route
        recent = self._services.recent.of(account, self._dialect.name)
        await upload.sparing_the_loop(lambda: upload.take_apart(self._dialect.history_field, recent))
        return recent

    async def _previous(self, body: Json, origin: Origin) -> StoredResponse | None:
        """The response that the request goes on from."""
        field = self._dialect.previous_field
        previous = as_text(body.get(field)) if field else ""
        return await self._services.responses.find(origin.account, previous) if previous else None

    def _go_on_from(self, previous: StoredResponse, source: HostRequest, upstream: Upstream) -> None:
        """The upstream that holds the response needs its own id for it. Any other needs the history put back."""
        dialect, is_run = self._dialect, upstream.kind == "cursor"
        is_elsewhere = previous.holder.address and not previous.holder.among([upstream])
        if previous.history is not None and (is_run or is_elsewhere):
            source.body = source.body | {dialect.history_field: previous.history + dialect.entries(source.body)}
            del source.body[dialect.previous_field]
            source.raw, source.size = None, 0
        elif is_run:
            message = "the previous response is not stored here; send the whole input without its id"
            raise Refuse(400, message, "previous_response_not_found")
        elif previous.upstream_id:
            source.body, source.raw = source.body | {dialect.previous_field: previous.upstream_id}, None


def _to_holder(previous: StoredResponse, origin: Origin) -> Origin:
    """No other upstream could answer. One that is not known, or no longer on the route, is taken to be the first."""
    upstreams = [target.upstream for target in origin.route.targets]
    if upstreams[0].kind == "cursor":
        return origin  # any of them can be given the history
    return origin.only_to(previous.holder.among(upstreams) or upstreams[0])


def _read(source: HostRequest, earlier: Parsed | None, policy: Policy) -> tuple[Parsed, Caller]:
    parsed = parse(source, earlier)
    caller = parsed.caller = Caller(policy, parsed.request)
    if source.entries:
        caller.hash_ahead()
    return parsed, caller


def policy_for(profiles: Profiles, route: Route, name: str | None) -> Policy:
    if name is None:
        return profiles.from_source(route.profile)
    if (policy := profiles.named(name)) is None:
        raise Refuse(400, f"x-reknit-profile names no loaded profile; those loaded are: {', '.join(profiles.names)}")
    return policy


async def disconnection(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


async def unless_host_leaves(work: Awaitable[None], leaving: Awaitable[object]) -> None:
    tasks: list[asyncio.Future[Any]] = [asyncio.ensure_future(work), asyncio.ensure_future(leaving)]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    for task in done:
        task.result()
