"""Well-formed inputs to start from, all made by the stand-in."""

import base64
import gzip
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

from fuzzing.targets import AWAIT_RESULT, NEXT_ATTEMPT, SHAPES, policy, scenario, shaped
from reknit.basics import jsonio
from reknit.basics.jsonio import Json
from reknit.core.state import state_as_json
from reknit.standin.beats import AwaitWrites
from reknit.standin.cursor_beats import cursor_beats
from reknit.standin.socket_beats import socket_beats
from reknit.standin.sse_beats import sse_beats
from reknit.standin.virtual import Simulation
from reknit.wire.dialect import Dialect
from reknit.wire.framing import SSE
from reknit.wire.inputs import HostRequest
from reknit.wire.responses.dialect import DIALECT as RESPONSES

Script = Sequence[object]

ANSWER: Script = [{"reasoning": "Hm."}, {"text": "Hello, "}, {"text": "world."}, "finish"]
CALL: Script = [{"text": "Look."}, "call", "finish"]
ERROR: Script = ["ping", {"text": "Hel"}, "cut_call", {"error": {"code": "unavailable", "message": "Overloaded"}}]
CUT: Script = [{"text": "Hello, "}, "eof"]
TWO_CALLS: Script = [{"batch": 2}, "call", {"call": {"name": "Task"}}, {"results": 2}]
SSE_PLAYS: list[list[Script]] = [[ANSWER], [CALL, ANSWER], [ERROR, ANSWER], [CUT, ANSWER], [CUT, CALL, CUT, ANSWER]]
LOST: Script = [{"error": {"status": 400, "code": "previous_response_not_found"}}]
BUSY: Script = [{"error": {"status": 429, "retry_after": "1s"}}]
SOCKET_PLAYS: list[list[Script]] = [*SSE_PLAYS, [CALL, LOST, ANSWER], [BUSY, ANSWER]]
CURSOR_PLAYS: list[list[Script]] = [
    [ERROR, ANSWER],
    [["call", "results", {"checkpoint": "one"}, "call", "results", *ANSWER, {"checkpoint": "two"}], ANSWER],
    [[*TWO_CALLS, {"checkpoint": "one"}, "eof"], ANSWER],
    [["row", "native_exec", "query", {"checkpoint": "one"}, {"batch": 1}, "call", "unknown_frame", "results"], ANSWER],
    [["call", "results", "rejection"], [{"error": {"reason": 7, "retry_after": "1s"}}], ANSWER],
]


def seeds(target: str) -> Iterator[bytes]:
    if target == "transcript":
        yield from (*_transcripts(), *_captures(), *_captured_sockets(), *_t3code())
        return
    if target == "socket":
        for number, play in enumerate(SOCKET_PLAYS * 4):
            answers = (b"\n".join(_messages(script, attempt)) for attempt, script in enumerate(play, 1))
            yield bytes([number, number // 2]) + _create() + b"\n" + NEXT_ATTEMPT.join(answers)
        return
    ways = count()
    for number, (framed, stream) in enumerate(SHAPES):
        for at, play in enumerate(CURSOR_PLAYS if target == "connect" else SSE_PLAYS):
            dialect = replace(framed, framing=SSE) if at % 2 else framed  # the target puts these into their frames
            sent = (
                _run(script, attempt) if target == "connect" else _response(script, dialect, stream, attempt)
                for attempt, script in enumerate(play, 1)
            )
            yield bytes([number, next(ways)]) + NEXT_ATTEMPT.join(sent)


def _request(dialect: Dialect, stream: bool) -> Json:
    asked = Simulation(scenario(ANSWER, **shaped(dialect, stream)), policy()).run().steps[0].given
    assert isinstance(asked, HostRequest)
    return asked.body


def _response(script: Script, dialect: Dialect, stream: bool, attempt: int = 1) -> bytes:
    beats = sse_beats(scenario(script).script_for(1), dialect, _request(dialect, stream), attempt)
    return b"".join(beat for beat in beats if isinstance(beat, bytes))


def _create() -> bytes:
    metadata = {"client_metadata": {"x-codex-turn-metadata": '{"turn_id": "1"}'}}
    return jsonio.dumps({"type": "response.create"} | _request(RESPONSES, True) | metadata)


def _messages(script: Script, attempt: int) -> list[bytes]:
    beats = sse_beats(scenario(script).script_for(1), RESPONSES, _request(RESPONSES, True), attempt)
    return [beat for beat in socket_beats(beats) if isinstance(beat, bytes)]


def _captured_sockets() -> Iterator[bytes]:
    for play in ([CALL, ANSWER], [BUSY, CUT]):
        captured = [
            {"type": "receive" if at else "send", "opcode": 1, "data": data.decode()}
            for attempt, script in enumerate(play, 1)
            for at, data in enumerate([_create(), *_messages(script, attempt)])
        ]
        request = {"method": "GET", "url": "wss://provider.example/v1/responses"}
        entry = {"request": request, "response": {"status": 101}, "_webSocketMessages": captured}
        yield jsonio.dumps({"log": {"entries": [entry]}})


def _run(script: Script, attempt: int) -> bytes:
    beats = cursor_beats(scenario(script).script_for(1), attempt)
    kept = (beat for beat in beats if isinstance(beat, bytes | AwaitWrites))
    return b"".join(beat if isinstance(beat, bytes) else AWAIT_RESULT for beat in kept)


def _transcripts() -> Iterator[bytes]:
    plays = [("sse", play) for play in SSE_PLAYS] + [("cursor", play) for play in CURSOR_PLAYS]
    for number, (upstream, play) in enumerate(plays):
        dialect, stream = SHAPES[number % len(SHAPES)]
        played = Simulation(scenario(*play, upstream=upstream, **shaped(dialect, stream)), policy()).run()
        first, *lines = played.transcript().splitlines(keepends=True)
        header = jsonio.loads(first)
        if number % 3 == 0:  # loading a policy is slow, so most seeds do without
            yield b"".join([first, *lines])
        del header["policy"]
        yield b"".join([jsonio.dumps(header), b"\n", *lines])
        # The same file as it would be had it begun at the second request, with the state that the first one left.
        stops = scenario(
            *play, upstream=upstream, **shaped(dialect, stream), turns=[{"retries": 0, "rounds": [{"stop": True}]}]
        )
        header["state"] = state_as_json(Simulation(stops, policy()).run().engine.machine.state)
        requests = [at for at, line in enumerate(lines) if line.startswith(b'{"type":"request"')]
        start = requests[min(1, len(requests) - 1)]
        content = [line for line in lines[:start] if line.startswith(b'{"type":"content"')]
        yield b"".join([jsonio.dumps(header), b"\n", *content, *lines[start:]])


def _captures() -> Iterator[bytes]:
    for dialect, stream in SHAPES:
        fields = _request(dialect, stream)
        url, asked = f"https://provider.example/v1{dialect.urls.write(fields)}", json.dumps(dialect.body_of(fields))
        body = _response(CALL if stream else ANSWER, dialect, stream)
        packed = base64.b64encode(gzip.compress(body, mtime=0)).decode()
        answers = [(429, '{"error": {"message": "Busy"}}')]
        if not stream or dialect.framing.pack is None:  # so it is text, and needs no URL to be understood
            answers.append((200, body.decode()))
            yield body
        if stream and dialect.framing.pack is None:
            yield b"\n".join(line[6:] for line in body.splitlines() if line.startswith(b"data: "))
        request = {"method": "POST", "url": url, "headers": [{"name": "User-Agent", "value": "stand-in/1"}]}
        contents = [(status, {"text": text}) for status, text in answers]
        entries = [
            {
                "request": request | {"postData": {"text": asked}},
                "response": {"status": status, "headers": [{"name": "Retry-After", "value": "1"}], "content": content},
            }
            for status, content in [*contents, (200, {"text": packed, "encoding": "base64"})]
        ]
        yield jsonio.dumps({"log": {"entries": entries}})
        interactions = [
            {
                "request": {"method": "POST", "uri": url, "body": asked, "headers": {"User-Agent": ["stand-in/1"]}},
                "response": {"status": {"code": status}, "headers": {"Retry-After": ["1"]}, "body": {"string": text}},
            }
            for status, text in answers
        ]
        yield jsonio.dumps({"interactions": interactions})
        if stream:
            sent = json.dumps(interactions[0]["request"])
            binary = f"- request: {sent}\n  response:\n    code: 200\n    body: !!binary {packed}\n"
            yield ("interactions:\n" + "".join(f"- {json.dumps(each)}\n" for each in interactions) + binary).encode()


def _t3code() -> Iterator[bytes]:
    call = {"callId": "a", "toolCall": {"type": "shell", "args": {"command": "ls"}}}
    updates: list[Json] = [
        {"type": "thinking-delta", "text": "Hm."},
        {"type": "partial-tool-call", **call},
        {"type": "tool-call-started", **call},
        {"type": "tool-call-completed", "callId": "a", "toolCall": {"type": "shell", "result": {"status": "success"}}},
        {"type": "text-delta", "text": "Done."},
        {"type": "turn-ended", "usage": {"inputTokens": 12, "outputTokens": 7}},
    ]
    start = {"type": "run.start", "message": "Hi", "options": {"model": {"id": "composer-2"}}}
    frames = [{"type": "run.started", "runId": "r"}, *({"type": "interaction.update", "update": u} for u in updates)]
    run: list[Json] = [
        {"type": "expect_outbound", "frame": start},
        *({"type": "emit_inbound", "afterMs": 5, "frame": frame} for frame in frames),
    ]
    endings: list[list[Json]] = [
        [{"type": "emit_inbound", "frame": {"type": "run.completed", "result": {"id": "r", "status": "finished"}}}],
        [{"type": "expect_outbound", "frame": {"type": "run.cancel"}}, *run],
        [{"type": "runtime_exit", "status": "error", "error": {"message": "Gone"}}],
    ]
    for kept, ending in zip((len(run), 5, 5), endings, strict=True):
        yield b"\n".join(map(jsonio.dumps, [{"type": "transcript_start", "provider": "cursor"}, *run[:kept], *ending]))
