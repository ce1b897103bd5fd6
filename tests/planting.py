"""Puts a marker into every string of a transcript, and looks for it again."""

import base64
import json
from dataclasses import dataclass

from google.protobuf.message import Message

from reknit.transcript.player import Player, policy_of
from reknit.transcript.report import report
from reknit.wire.cursor.run import LAST, unpack

MARK = "Zqmark"
NUMBER = 987654321
# A marker in one of these changes what the exchange means, and so may end it before the rest is reached.
STRUCTURE = frozenset(
    [
        "type",
        "role",
        "object",
        "status",
        "finish_reason",
        "stop_reason",
        "finishReason",
        "arguments",
        "partial_json",
        "delta",
    ]
)


def outcome(recording):
    turns = report(Player(recording, policy_of(recording)).steps())
    decisions = [(each.section, each.rule, each.result, each.wait) for turn in turns for _, each in turn.decisions]
    return decisions, [(turn.status, turn.attempts, [tool.status for tool in turn.tools]) for turn in turns]


def readable(data):
    """With the frames that are stored as base64, and the checkpoints that are stored as hex."""
    frames = (json.loads(line).get("base64", "") for line in data.splitlines())
    return (data + b"".join(map(base64.b64decode, frames))).replace(MARK.encode().hex().encode(), MARK.encode())


def holds_marker(data):
    return MARK.lower().encode() in data.lower() or b"%d" % NUMBER in data


@dataclass
class Planter:
    extra: object = MARK  # the value of a member that no codec knows, which every object gains
    spared: frozenset = STRUCTURE

    def transcript(self, data):
        return "\n".join(json.dumps(self.record(json.loads(line))) for line in data.splitlines()).encode()

    def record(self, record):
        match record["type"]:
            case "reknit-transcript":
                record["thread"] = MARK
            case "content":
                record["value"] = self.value(record["value"])
            case "frame" if "text" in record:
                record["text"] = "\n".join(map(self.line, record["text"].split("\n")))
            case "frame":
                record["base64"] = base64.b64encode(self.run_frame(base64.b64decode(record["base64"]))).decode()
            case "request":
                record["body"] = {name: self.member_of_body(stored) for name, stored in record["body"].items()}
                record["body"] |= {name: {"value": value} for name, value in self.unknown().items()}
                record |= {"project": MARK, "upstream_name": MARK, "headers": self.headers(record["headers"])}
            case "head":
                record["headers"] = self.headers(record["headers"])
            case "closed":
                record["detail"] += f" https://{MARK}.example"
            case "attempt" | "fault":
                record |= {"model": MARK, "upstream": MARK, "cause": MARK}
        return record | {MARK: MARK}

    def unknown(self):
        return {MARK: self.extra, "name": MARK, "reason": MARK, "pin": NUMBER}

    def value(self, value, key=""):
        if isinstance(value, list):
            return [self.value(member, key) for member in value]
        if isinstance(value, dict):
            added = {} if "functionDeclarations" in value else self.unknown()  # each would be a tool of Google's own
            return added | {name: self.value(member, name) for name, member in value.items()}
        return value + MARK if isinstance(value, str) and key not in self.spared else value

    def member_of_body(self, stored):
        return {"value": self.value(stored["value"])} if "value" in stored else stored

    def headers(self, headers):
        marked = {name: f"{value}; {MARK}" for name, value in headers.items()}
        return {f"x-{MARK}": MARK, "session-id": MARK, "server": MARK, "user-agent": MARK} | marked

    def line(self, line):
        start = "data: " if line.startswith("data: ") else ""
        try:
            return start + json.dumps(self.value(json.loads(line.removeprefix(start))))
        except ValueError:
            return line if line.startswith(("event:", "data: [DONE]")) else line + MARK

    def run_frame(self, data):
        payload, message = unpack(data)
        if message is None:
            return bytes([LAST]) + self.line(payload.decode()).encode()
        return b"\0" + self.message(message).SerializeToString()

    def message(self, message):
        for field, value in message.ListFields():
            if isinstance(value, Message):
                self.message(value)
            elif isinstance(value, str):
                setattr(message, field.name, value + MARK)
            elif isinstance(value, bytes):
                setattr(message, field.name, value + MARK.encode())
        message.MergeFromString(b"\xfa\x7f\x06" + MARK.encode())  # field 2047, which no message has
        return message
