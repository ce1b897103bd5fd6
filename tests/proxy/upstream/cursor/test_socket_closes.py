"""The socket closes after each frame in turn of a three-round tool loop."""

import asyncio
import json
import re

import pytest

from cursor.frames import LAST, TURN_ENDED, call, called, checkpoint, listed, result, row, text, user
from cursor.server import Cursor, bridged
from reknit.standin.cursor_beats import framed
from reknit.wire.cursor import agent_pb2 as pb

pytestmark = pytest.mark.anyio
ROUNDS = 3
RESULT = None  # where the server waits for one


def loop_from(done):
    for number in range(done + 1, ROUNDS + 1):
        name = f"call_{number}"
        yield from (text(f"Step {number}. "), row("partial_tool", name), row("tool_started", name))
        yield from (call(name, number - done), listed(1), RESULT)
        yield from (row("tool_completed", name), checkpoint(f"done {number}".encode()))
    yield from (text("Finished."), TURN_ENDED, LAST)


async def rounds_done(run):
    """As a model would, go by the state that the Run was given, and by nothing else."""
    if run.request.state.startswith(b"done"):
        return int(run.request.state[5:])
    history = ""
    for blob_id in pb.ConversationState.FromString(run.request.state).roots:
        run.send(framed(pb.ServerMessage(kv=pb.Kv(get=pb.Blob(id=blob_id)))))
        history += json.loads((await run.next("kv_result")).get.data)["content"][0]["text"]
    outputs = re.findall(r"output of call_(\d)", history)
    assert outputs == [str(number + 1) for number in range(len(outputs))]
    return len(outputs)


async def serve(cursor, frames_before_cut):
    while True:
        run = await cursor.accept()
        script = list(loop_from(await rounds_done(run)))
        is_cut = len(cursor.runs) == 1
        for frame in script[:frames_before_cut] if is_cut else script:
            run.send(frame) if frame else await run.next("exec_result")
        if is_cut:
            run.cut()


async def work(host, history):
    """Play the host until the turn ends. Returns the calls that it ran, and the last response."""
    ran = []
    for _ in range(ROUNDS + 2):  # one cut can cost one retry
        seen = await host.chat(*history)
        assert (seen.finish is None) != (seen.error is None), "a response has exactly one ending"
        if seen.error:
            assert not seen.calls
            if seen.error.type == "invalid_request_error" or seen.headers.get("x-should-retry") == "false":
                return ran, seen
        elif not seen.calls:
            return ran, seen
        for each in seen.calls.values():
            ran.append(each.id)
            history += [called(each.id), result(each.id, f"output of {each.id}")]
    pytest.fail("the turn did not end")


@pytest.mark.parametrize("profile", ["default", "cursor-cli"])
@pytest.mark.parametrize("frames", range(len(list(loop_from(0))) + 1))
async def test_a_cut_leaves_one_ending_no_repeated_call_and_nothing_behind(tmp_path, frames, profile):
    async with bridged(cursor := Cursor(), tmp_path, profile=profile) as host, asyncio.TaskGroup() as group:
        await host.http.get("/healthz")  # once it answers, its own background tasks have started
        idle_tasks = set(host.proxy.services.tasks)
        server, history = group.create_task(serve(cursor, frames)), [user("Go")]
        ran, last = await work(host, history)
        assert ran == [f"call_{number + 1}" for number in range(len(ran))]
        assert last.error or (len(ran), last.text.endswith("Finished.")) == (ROUNDS, True)
        assert len(cursor.runs) <= 2
        server.cancel()

        asking = host.chat(*history, user("Next"))
        (run := await cursor.accept()).send(text("Clean."), TURN_ENDED, LAST)
        assert ((await asking).text, run.request.action.send.message.text.endswith("Next")) == ("Clean.", True)

        for run in cursor.runs:
            await run.closed.wait()
        await asyncio.gather(*host.proxy.services.tasks - idle_tasks, return_exceptions=True)
        metrics = (await host.http.get("/metrics")).text
        assert re.findall(r"(?m)^reknit_\w*(?:held|active)\w* (\S+)$", metrics) == ["0.0", "0.0"]
