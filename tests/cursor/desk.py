"""An engine on the virtual clock, with the test playing both Cursor and the host."""

from cursor.frames import TOOLS, call, client_messages, listed, user
from reknit.core.interface.notes import Began, Decision, Fault
from reknit.standin.hosts import Seen
from reknit.transcript.player import Step
from reknit.transcript.report import report
from reknit.wire import effects as fx
from reknit.wire.cursor import agent_pb2 as pb
from reknit.wire.dialects import parse
from reknit.wire.engine import Engine
from reknit.wire.framing import ConnectFramer
from reknit.wire.inputs import Closed, Head, HostRequest, Wrote
from support import play, policy


def run(*attempts, profile="cursor-cli", **fields):
    return play(*attempts, profile=profile, upstream="cursor", **fields)


def requests(played):
    return [client_messages(each.body())[0].run_request for each in played.effects(fx.OpenUpstream)]


def modes(played):
    return [each.command.mode for each in played.effects(fx.OpenUpstream)]


def classes(played):
    return [each.fault_class for each in played.effects(Fault)]


def kinds(played):
    return [each.kind for each in played.effects(Began)]


def written(played):
    return [message for each in played.effects(fx.SendUpstream) for message in client_messages(each.data)]


def statuses(turn):
    return [tool.status for tool in turn.tools]


def rules(played, section):
    return [each.rule for each in played.effects(Decision) if each.section == section]


def history_of(opened):
    """The roots as text and the steps of a Run's request, fetched from the Run's blobs as the server would."""
    blobs = opened.body.__self__._request.blobs
    state = pb.ConversationState.FromString(client_messages(opened.body())[0].run_request.state)
    turns = [pb.TurnBlob.FromString(blobs[each]).turn for each in state.turns]
    steps = [pb.StepBlob.FromString(blobs[each]) for turn in turns for each in turn.steps]
    return [blobs[each].decode() for each in state.roots], steps


class Desk:
    def __init__(self, profile="cursor-cli", *settings):
        self.engine = Engine(policy(profile, *settings) if isinstance(profile, str) else profile)
        self.steps = []
        self.now = 0

    def ask(self, *messages, headers=None, **body):
        body = {"model": "grok-4.6", "stream": True, "messages": list(messages), "tools": TOOLS} | body
        seed = str(len(self.steps))
        return self.post(HostRequest(dialect="chat", body=body, seed=seed, upstream="cursor", headers=headers or {}))

    def post(self, request):
        self._request, self._seen, self.ended = request, Seen(), False
        return self.feed(request)

    def hold(self, *call_ids):
        """Start a turn, and leave its Run waiting for these calls."""
        calls = (call(each, number) for number, each in enumerate(call_ids, 1))
        return self.ask(user("Go")).send(*calls, listed(len(call_ids)))

    def send(self, *frames):
        for given in self._framer.feed(b"".join(frames)):
            self.feed(given)
        return self

    def wrote(self, count=1):
        for _ in range(count):
            self.feed(Wrote(self.attempt))
        return self

    def close(self, how="reset", unsent=0):
        return self.feed(Closed(self.attempt, how, unsent=unsent))

    def end_stream(self):
        return self.feed(*self._framer.close("eof"))

    def wait(self, milliseconds):
        self.now += milliseconds
        for effects in self.engine.advance(self.now):
            self._take(None, effects)
        return self

    def back_off(self):
        return self.wait(self.engine.machine.wake_at - self.now)

    def feed(self, given):
        self._take(given, self.engine.feed(self.now, given))
        return self

    def effects(self, kind):
        return [effect for step in self.steps for effect in step.effects if isinstance(effect, kind)]

    @property
    def seen(self):
        return Seen(self._seen.status, self._seen.headers, self._seen.raw).read(parse(self._request))

    @property
    def call_ids(self):
        return [each.id for each in self.seen.calls.values()]

    @property
    def turn(self):
        return report(self.steps)[-1]

    def _take(self, given, effects):
        self.steps.append(Step(self.engine.now, given, effects))
        for effect in effects:
            match effect:
                case fx.OpenUpstream(command):
                    self.attempt, self._framer = command.attempt, ConnectFramer(command.attempt)
                    self.feed(Head(self.attempt, 200))
                case fx.HostHead(status, headers):
                    self._seen.status, self._seen.headers = status, headers
                case fx.HostData(data):
                    self._seen.raw += data
                case fx.HostEnd():
                    self.ended = True
