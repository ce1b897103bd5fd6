"""Cursor's frames and a host's messages, for tests that play both sides by hand."""

import json

from reknit.standin.cursor_beats import framed, update
from reknit.wire.cursor import agent_pb2 as pb
from reknit.wire.cursor.values import tool_arguments
from reknit.wire.framing import ConnectFramer, envelope
from reknit.wire.inputs import Frame

HEARTBEAT = update(pb.Update(heartbeat=b""))
TURN_ENDED = update(pb.Update(turn_ended=pb.Update.TurnEnded()))
LAST = envelope(b"{}", 2)
DONE = TURN_ENDED + LAST
TOOLS = [{"type": "function", "function": {"name": name, "parameters": {}}} for name in ("run_command", "Task")]


def text(words):
    return update(pb.Update(text=pb.Text(text=words)))


def checkpoint(data):
    return framed(pb.ServerMessage(checkpoint=data))


def asked(**fields):
    return framed(pb.ServerMessage(exec=pb.Exec(**fields)))


def call(call_id, number=1, name="run_command", arguments='{"command":"ls"}'):
    return asked(id=number, exec_id=f"exec-{call_id}", host_tool=tool_arguments(call_id, name, "host", arguments))


def row(kind, call_id):
    shown = pb.ToolCall(host=pb.ToolCall.Host(arguments=tool_arguments(call_id, "run_command", "host", "")))
    return update(pb.Update(**{kind: {"call_id": call_id, "call": shown}}))


def listed(calls):
    return update(pb.Update(calls_listed=pb.Update.CallCount(calls=calls)))


def error(code, message="Error"):
    return envelope(json.dumps({"error": {"code": code, "message": message}}).encode(), 2)


def user(words):
    return {"role": "user", "content": words}


def said(words):
    return {"role": "assistant", "content": words}


def called(*ids, name="run_command"):
    function = {"name": name, "arguments": '{"command":"ls"}'}
    return {"role": "assistant", "tool_calls": [{"id": each, "type": "function", "function": function} for each in ids]}


def result(call_id, output="ok"):
    return {"role": "tool", "tool_call_id": call_id, "content": output}


def client_messages(data):
    frames = ConnectFramer(0).feed(data)
    return [pb.ClientMessage.FromString(each.data[1:]) for each in frames if isinstance(each, Frame)]


def result_text(message):
    return message.exec_result.host_tool.success.content[0].text.text
