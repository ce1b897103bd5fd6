"""The client's side of execs, queries and the blob store. The server waits for every one of them."""

from reknit.wire.cursor import agent_pb2 as pb
from reknit.wire.cursor.request import PROVIDER
from reknit.wire.framing import envelope

_TARGETED = ("read", "ls", "diagnostics", "write", "delete", "fetch", "read_resource")


def framed(*messages: pb.ClientMessage | pb.ServerMessage) -> bytes:
    return b"".join(envelope(message.SerializeToString()) for message in messages)


def heartbeat(pending_execs: list[int]) -> bytes:
    beats = (pb.ClientMessage(exec_control=pb.ExecControl(heartbeat=pb.Id(id=number))) for number in pending_execs)
    return framed(pb.ClientMessage(heartbeat=pb.Empty()), *beats)


def blob_found(request_id: int, data: bytes | None) -> bytes:
    return framed(pb.ClientMessage(kv_result=pb.KvResult(id=request_id, get=pb.KvResult.Found(data=data))))


def blob_stored(request_id: int) -> bytes:
    return framed(pb.ClientMessage(kv_result=pb.KvResult(id=request_id, set=pb.Empty())))


def exec_answer(request: pb.Exec, *results: pb.ExecResult) -> bytes:
    for result in results:
        result.id, result.exec_id = request.id, request.exec_id
    close = pb.ClientMessage(exec_control=pb.ExecControl(close=pb.Id(id=request.id)))
    return framed(*(pb.ClientMessage(exec_result=result) for result in results), close)


def context_answer(request: pb.Exec, context: pb.RequestContext) -> bytes:
    result = pb.ExecResult()
    if request.WhichOneof("exec") == "request_context":
        result.request_context.success.context.CopyFrom(context)
    else:
        result.mcp_state.success.servers.add(name=PROVIDER, identifier=PROVIDER, tools=context.tools)
    return exec_answer(request, result)


def exec_refusal(request: pb.Exec, reason: str) -> bytes:
    kind, result = request.WhichOneof("exec"), pb.ExecResult()
    if kind is None:  # result numbers do not always follow exec numbers, so none is guessed
        thrown = pb.ExecControl(throw=pb.ExecControl.Throw(id=request.id, error=reason))
        return framed(pb.ClientMessage(exec_control=thrown)) + exec_answer(request)
    if kind == "shell_stream":
        stream = pb.ExecResult.ShellStream
        events = stream(start=pb.Empty()), stream(stderr=pb.Text(text=reason)), stream(exit=stream.Exit(code=1))
        return exec_answer(request, *(pb.ExecResult(shell_stream=event) for event in events))
    asked, answer = getattr(request, kind), getattr(result, kind)
    if kind in ("shell", "background_shell"):
        answer.rejected.command, answer.rejected.working_directory = asked.command, asked.working_directory
        answer.rejected.reason = reason
    elif kind in _TARGETED:
        answer.error.target, answer.error.error = asked.text, reason
    elif kind == "subagent":
        answer.error.error = reason
    elif kind == "list_resources":
        answer.success.SetInParent()
    else:
        answer.error.text = reason
    return exec_answer(request, result)


def query_refusal(query: pb.Query, reason: str) -> bytes:
    kind, response = query.WhichOneof("query"), pb.QueryResponse(id=query.id)
    if kind in ("ask_question", "create_plan"):
        getattr(response, kind).result.refusal.text = reason
    elif kind and kind != "setup_vm":
        getattr(response, kind).refusal.text = reason
    return framed(pb.ClientMessage(query_response=response))
