"""What hosts and Cursor see of each other through a real proxy."""

import base64
import json

import pytest

from cursor.frames import DONE, LAST, asked, call, called, checkpoint, listed, result, row, said, text, user
from cursor.server import Cursor, bridged
from reknit.standin.cursor_beats import framed, update
from reknit.standin.live import play_host
from reknit.wire.cursor import agent_pb2 as pb
from reknit.wire.cursor.values import from_value
from support import DIALECTS, proxied, scenario

pytestmark = pytest.mark.anyio
SYSTEM = {"role": "system", "content": "Be brief."}
PNG = b"\x89PNG pixels"
IMAGE = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{base64.b64encode(PNG).decode()}"}}


async def fetch(run, blob_id):
    run.send(framed(pb.ServerMessage(kv=pb.Kv(id=1, get=pb.Blob(id=blob_id)))))
    return (await run.next("kv_result")).get.data


async def roots(run):
    return [json.loads(await fetch(run, each)) for each in pb.ConversationState.FromString(run.request.state).roots]


async def exchange(cursor, asking, *frames):
    (run := await cursor.accept()).send(*frames)
    return run, await asking


def events(seen):
    return [json.loads(line[6:]) for line in seen.raw.splitlines() if line.startswith(b"data: {")]


async def first_turn(cursor, data_dir):
    async with bridged(cursor, data_dir) as host:
        stored = framed(pb.ServerMessage(kv=pb.Kv(id=1, set=pb.Blob(id=b"id", data=b"content"))))
        run, _ = await exchange(cursor, host.chat(SYSTEM, user("1")), stored, text("One."), checkpoint(b"kept"), DONE)
    return run.request


async def test_blobs_and_the_checkpoint_survive_a_restart(tmp_path):
    before = await first_turn(cursor := Cursor(), tmp_path)
    async with bridged(cursor, tmp_path) as host:
        asking = host.chat(SYSTEM, user("1"), said("One."), user("2"))
        run = await cursor.accept()
        assert (run.request.state, run.request.conversation_id) == (b"kept", before.conversation_id)
        assert (await fetch(run, b"id"), await fetch(run, b"missing")) == (b"content", b"")
        assert json.loads(await fetch(run, pb.ConversationState.FromString(before.state).roots[0])) == SYSTEM
        run.send(DONE)
        await asking


@pytest.mark.parametrize(
    ("past", "model"),
    [
        ([SYSTEM, user("1"), said("One.")], "other"),
        ([SYSTEM | {"content": "Be kind."}, user("1"), said("One.")], "grok-4.6"),
        ([SYSTEM, user("edited"), said("One.")], "grok-4.6"),
        ([SYSTEM, user("1"), said("Edited.")], "grok-4.6"),
        ([SYSTEM, user("1"), said("One."), user("elsewhere"), said("Yes.")], "grok-4.6"),
    ],
    ids=["model", "system prompt", "question", "answer", "an unseen turn"],
)
async def test_the_checkpoint_is_not_used_after_a_change(tmp_path, past, model):
    await first_turn(cursor := Cursor(), tmp_path)
    async with bridged(cursor, tmp_path) as host:
        asking = host.chat(*past, user("2"), model=model)
        run = await cursor.accept()
        assert [each["role"] for each in await roots(run)] == [each["role"] for each in past]
        run.send(DONE)
        await asking


async def test_another_account_gets_neither_the_checkpoint_nor_the_blobs(tmp_path):
    before = await first_turn(cursor := Cursor(), tmp_path)
    async with bridged(cursor, tmp_path, credential="another-token") as host:
        asking = host.chat(SYSTEM, user("1"), said("One."), user("2"))
        run = await cursor.accept()
        assert run.request.conversation_id != before.conversation_id
        assert (run.request.state != b"kept", await fetch(run, b"id")) == (True, b"")
        run.send(DONE)
        await asking


async def test_a_remint_survives_a_restart_and_spares_the_neighbour(tmp_path):
    cursor = Cursor()

    async def conversations(message, *frames):
        async with bridged(cursor, tmp_path, profile="fail-closed") as host:
            broken, _ = await exchange(cursor, host.chat(user(message)), *frames)
            neighbour, _ = await exchange(cursor, host.chat(user(message), thread="neighbour"), DONE)
        return broken.request.conversation_id, neighbour.request.conversation_id

    before, after = await conversations("1", row("tool_started", "a"), LAST), await conversations("2", DONE)
    assert (before[0] == after[0], before[1] == after[1]) == (False, True)


async def test_a_broken_compaction_leaves_its_parent_as_it_was(tmp_path):
    before = await first_turn(cursor := Cursor(), tmp_path)
    async with bridged(cursor, tmp_path, profile="fail-closed") as host:
        history, marked = [SYSTEM, user("1"), said("One.")], {"x-claude-code-request-class": "compaction"}
        asking = host.chat(*history, user("Summarise"), headers=marked)
        helper, seen = await exchange(cursor, asking, row("tool_started", "a"), LAST)
        parent, _ = await exchange(cursor, host.chat(*history, user("2")), DONE)
    assert (seen.succeeded, helper.request.conversation_id == before.conversation_id) == (False, False)
    assert (parent.request.state, parent.request.conversation_id) == (b"kept", before.conversation_id)


async def test_results_that_arrive_after_a_restart_rebuild_the_turn(tmp_path):
    async with bridged(cursor := Cursor(), tmp_path) as host:
        await exchange(cursor, host.chat(user("Go")), call("a"), listed(1))
    async with bridged(cursor := Cursor(), tmp_path) as host:
        asking = host.chat(user("Go"), called("a"), result("a", "the output"))
        run = await cursor.accept()
        assert json.dumps(await roots(run)).count("the output") == 1
        run.send(text("Done."), DONE)
        assert (await asking).text == "Done."


@pytest.mark.parametrize(("setting", "as_root", "as_rule"), [("both", 1, 1), ("root", 1, 0), ("rule", 0, 1)])
async def test_the_system_prompt_and_tools_go_where_the_server_may_look(tmp_path, setting, as_root, as_rule):
    async with bridged(cursor := Cursor(), tmp_path, f"cursor.system_prompt={setting}") as host:
        asking = host.chat(SYSTEM, user("Go"))
        run = await cursor.accept()
        assert await roots(run) == [SYSTEM] * as_root
        run.send(asked(id=1, request_context=b""), asked(id=2, mcp_state=b""))
        context = (await run.next("exec_result")).request_context.success.context
        [server] = (await run.next("exec_result")).mcp_state.success.servers
        run.send(DONE)
        await asking
    assert [rule.content for rule in context.rules] == ["Be brief."] * as_rule
    for tools in (context.tools, server.tools, run.request.tools.tools, run.request.action.send.context.tools):
        assert [tool.name for tool in tools] == ["run_command", "Task"]


@pytest.mark.parametrize("setting", ["inline", "blob"])
async def test_images_reach_cursor_in_messages_and_in_results(tmp_path, setting):
    async with bridged(cursor := Cursor(), tmp_path, f"cursor.images={setting}") as host:
        message = user([{"type": "text", "text": "Look"}, IMAGE])
        run, _ = await exchange(cursor, host.chat(message), call("a"), listed(1))
        [image] = run.request.action.send.message.selection.images
        assert (image.mime_type, image.data or await fetch(run, image.blob.id)) == ("image/png", PNG)
        asking = host.chat(message, called("a"), result("a", [IMAGE]))
        assert (await run.next("exec_result")).host_tool.success.content[1].image.data == PNG
        run.send(DONE)
        await asking


async def test_codex_gets_its_namespace_and_custom_tools_back_in_their_own_shapes(tmp_path):
    schema = {"type": "object", "properties": {"limit": {"type": "integer", "maximum": 30}}}
    inner = {"type": "function", "name": "search", "parameters": schema}
    tools = [{"type": "namespace", "name": "mcp__docs", "tools": [inner]}, {"type": "custom", "name": "apply_patch"}]
    async with bridged(cursor := Cursor(), tmp_path) as host:
        calls = (
            call("a", 1, "mcp__docs__search", '{"limit":30}'),
            call("b", 2, "mcp_host_apply_patch", '{"input":"+x"}'),
        )
        asking = host.post("responses", {"input": "Go", "tools": tools})
        run, seen = await exchange(cursor, asking, *calls, listed(2))
    search, patch = events(seen)[-1]["response"]["output"]
    assert from_value(pb.Value.FromString(run.request.tools.tools[0].input_schema)) == schema
    assert (search["namespace"], search["name"], search["arguments"]) == ("mcp__docs", "search", '{"limit":30}')
    assert (patch["type"], patch["name"], patch["input"]) == ("custom_tool_call", "apply_patch", "+x")


async def test_previous_response_id_returns_to_the_held_run_and_then_to_the_checkpoint(tmp_path):
    async with bridged(cursor := Cursor(), tmp_path) as host:

        def ask(given, after=None):
            link = {"previous_response_id": events(after)[-1]["response"]["id"]} if after else {}
            tools = [{"type": "function", "name": "run_command"}]
            return host.post("responses", {"input": given, "tools": tools, **link}, thread=None)

        run, seen = await exchange(cursor, ask("Go"), call("a"), listed(1))
        asking = ask([{"type": "function_call_output", "call_id": "a", "output": "listed"}], seen)
        assert (await run.next("exec_result")).host_tool.success.content[0].text.text == "listed"
        run.send(text("Done."), checkpoint(b"kept"), DONE)
        second, _ = await exchange(cursor, ask("More", await asking), DONE)
        unknown = await host.post("responses", {"input": "More", "previous_response_id": "resp_never"})
    assert (second.request.state, second.request.action.send.message.text) == (b"kept", "More")
    assert (unknown.status, unknown.error.code) == (400, "previous_response_not_found")


async def test_a_batch_without_a_count_is_released_and_a_late_sibling_follows(tmp_path):
    async with bridged(cursor := Cursor(), tmp_path) as host:
        run, first = await exchange(cursor, host.chat(user("Go")), call("a", 1), call("b", 2))
        run.send(call("c", 3))
        second = await host.chat(user("Go"), called("a", "b"), result("a"), result("b"))
    assert [[each.id for each in seen.calls.values()] for seen in (first, second)] == [["a", "b"], ["c"]]


async def test_native_execs_and_queries_are_refused_and_nothing_runs(tmp_path):
    target = tmp_path / "touched"
    async with bridged(cursor := Cursor(), tmp_path) as host:
        asking = host.chat(user("Go"))
        run = await cursor.accept()
        run.send(asked(id=1, shell={"command": f"touch {target}"}), framed(pb.ServerMessage(query={"web_search": b""})))
        assert "run_command, Task" in (await run.next("exec_result")).shell.rejected.reason
        assert "run_command, Task" in (await run.next("query_response")).web_search.refusal.text
        run.send(text("Done."), DONE)
        assert ((await asking).calls, target.exists()) == ({}, False)


@pytest.mark.parametrize(
    ("dialect", "expected"),
    [
        ("chat", {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}),
        ("responses", {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}),
        ("messages", {"input_tokens": 40, "output_tokens": 20, "cache_read_input_tokens": 60}),
    ],
)
async def test_usage_reaches_the_host_in_its_own_terms(tmp_path, dialect, expected):
    ended = update(pb.Update(turn_ended={"input_tokens": 100, "output_tokens": 20, "cache_read_tokens": 60}))
    async with bridged(cursor := Cursor(), tmp_path) as host:
        asking = host.post(dialect, {"input" if dialect == "responses" else "messages": [user("Go")], "stream": False})
        _, seen = await exchange(cursor, asking, text("Done."), ended, LAST)
    assert json.loads(seen.raw)["usage"].items() >= expected.items()


@pytest.mark.parametrize("stream", [True, False], ids=["streaming", "whole"])
@pytest.mark.parametrize("dialect", DIALECTS)
async def test_a_tool_round_takes_one_run_in_every_dialect(tmp_path, dialect, stream):
    script = [{"reasoning": "Hm."}, {"text": "Looking."}, "call", {"batch": 1}, "results", {"text": "Done."}, "finish"]
    played = scenario(script, upstream="cursor", dialect=dialect, stream=stream)
    async with proxied(played, tmp_path) as rig:
        [[first, second]] = (await play_host(played, rig.url)).responses
    assert (first.text, [each.arguments for each in first.calls.values()]) == ("Looking.", ['{"command":"ls"}'])
    assert (second.text, second.succeeded, len(rig.upstream.visits)) == ("Done.", True, 1)
