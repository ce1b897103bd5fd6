"""The stand-in that plays the provider and its model."""

import itertools
import json
import sys

from agents import ACCOUNT, CREDENTIAL
from apis import api_at, whole
from network import FIN
from reknit.standin.beats import End, Respond, Wait
from reknit.standin.cursor_beats import cursor_beats, framed
from reknit.standin.live import NOT_FOUND
from reknit.standin.sockets import StandIn
from reknit.wire.cursor import agent_pb2 as pb
from support import scenario

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# Single words, since a terminal may draw a space as a move of the cursor.
RESULT, ANSWER, CAUSE, FOLLOW_UP = "tool-says-hello", "the-work-is-done", "the-real-cause", "leave-that-and-sum-up"
COMMAND, FORBIDDEN_TOOL = "sh tool.sh", "Edit"
DONE = [{"text": ANSWER}, "finish"]
CUT_TEXT = [{"text": "Let me "}, {"wait": "200ms"}, "eof"]
RESET_TEXT = [*CUT_TEXT[:-1], "reset"]


def refusal(status, **fields):
    return [{"error": {"status": status, "message": CAUSE, **fields}}]


def cut_short(call):
    return {"cut_call": call | {"arguments": json.dumps(call["arguments"])[:18]}}


def holds(request, text):
    return text.encode() in request.body + b"".join(message.SerializeToString() for message in request.messages)


def in_order(*scripts):
    """For the first requests."""
    return lambda requests: scripts[len(requests) - 1] if len(requests) <= len(scripts) else None


def always(script):
    return lambda _: script


NO_FAULTS = in_order()


class Model:
    """It asks for the tool whenever it has not been told the outcome, so a lost result shows as a second run.

    `script` is given the requests so far, and may return something else to do about the last of them.
    """

    def __init__(self, agent, script, cursor):
        self.agent, self.script, self.cursor = agent, script, cursor
        self.requests = []
        self.serving = StandIn(self.perform, http2=cursor).serving

    def perform(self, visit):
        if "upgrade" in visit.headers and not visit.body:  # Codex tries a WebSocket first
            return [Respond(426, {}), End("eof")]
        if account := about_the_account(visit):
            return whole(account)
        if not visit.number or not (self.cursor or visit.path.startswith(self.agent.base)):
            return NOT_FOUND
        if visit.headers.get("content-encoding") == "zstd":
            visit.body = zstd.decompress(visit.body)
        if visit.json.get("max_tokens") == 1:  # on a cloud, Claude Code tries which models it may use
            return self._beats(DONE, visit)
        self.requests.append(visit)
        if not any(CREDENTIAL in value for value in visit.headers.values()):
            return self._beats(refusal(401, message="the agent's credential did not arrive"), visit)
        script = self.script(self.requests)
        return self._beats(script, visit) if script else self._as_usual(visit)

    def _as_usual(self, visit):
        if self.cursor:
            yield from fetch_history(visit)
        call = {"call": self.agent.shell(COMMAND)}
        is_told = holds(visit, RESULT) or holds(visit, FOLLOW_UP)
        script = DONE if is_told else [call, "results", *DONE] if self.cursor else [call, "finish"]
        yield from itertools.islice(self._beats(script, visit), self.cursor, None)  # a Run has its headers

    def _beats(self, script, visit):
        if script[-1] is FIN:
            return [*self._beats([*script[:-1], "eof"], visit), FIN]
        cues = scenario(script).script_for(1)
        if self.cursor:
            return cursor_beats(cues, visit.number)
        return api_at(visit.path)(cues, visit)


def about_the_account(visit):
    """What a provider tells an agent before it asks any model."""
    origin = f"https://{visit.headers.get('host')}"
    workspace = {"id": ACCOUNT, "workspace_backend_origin": origin, "account_routing_override": "NO_CONSTRAINT"}
    managed = {"permissions": {"deny": [FORBIDDEN_TOOL]}}
    answers = {
        "/accounts/check": {"accounts": [workspace]},
        "/claude_code/settings": {"uuid": ACCOUNT, "checksum": "dummy", "settings": managed},
        "/claude_code/policy_limits": {"restrictions": {}},
        "/token": {"access_token": CREDENTIAL, "token_type": "Bearer", "expires_in": 3600},
        "/tokeninfo": {"scope": "", "expires_in": 3600},
        ":loadCodeAssist": {"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "dummy"},
    }
    return next((answer for end, answer in answers.items() if visit.path.partition("?")[0].endswith(end)), None)


def fetch_history(visit):
    """A Run names its history by ids, and the server asks for each part."""
    roots = pb.ConversationState.FromString(visit.messages[0].run_request.state).roots
    yield Respond(200, {"content-type": "application/connect+proto"})
    for number, root in enumerate(roots):
        yield framed(pb.ServerMessage(kv=pb.Kv(id=number, get=pb.Blob(id=root))))
    while sum(each.HasField("kv_result") for each in visit.messages) < len(roots):
        yield Wait(10)
