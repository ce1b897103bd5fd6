"""Over seeded turns, the host runs each call that the model makes exactly once.

Cursor reuses ids, its checkpoints cross with results, its Runs drop, and two proxies share a store that fails.
"""

import json
import random
import re
from collections import Counter

import pytest

from cursor.desk import Desk, history_of, modes, requests
from cursor.frames import DONE, call, checkpoint, listed, text
from reknit.core.interface.events import Item
from reknit.core.state import state_from_json
from reknit.proxy.state.stored_form import packed
from reknit.wire import effects as fx
from reknit.wire.dialect import ToolSpec
from reknit.wire.dialects import DIALECTS
from reknit.wire.engine import Engine
from reknit.wire.inputs import HostRequest

IDS = {
    "unique": lambda step, place: f"call_{step}_{place}",
    "by place": lambda step, place: f"call_{place}",
    "one for all": lambda step, place: "call_0",
    "none": lambda step, place: "",
    "not portable": lambda step, place: f"call\n{place}",
}


class Proxy(Desk):
    step = 0  # the batch that its Run has reached

    def load(self, state):
        self.engine = Engine(self.engine.machine.policy, state_from_json(json.loads(state)))


class Turn:
    def __init__(self, dialect, seed, met):
        self.random = chance = random.Random(seed)
        self.dialect, self.met = DIALECTS[dialect], met
        self.id_of = IDS[chance.choice(sorted(IDS))]
        # Commands come round again, but not in the next batch: after a resume, that could be either.
        self.plan = [[chance.choice("ab") + str(step % 2) for _ in range(chance.randint(1, 3))] for step in range(5)]
        self.proxies = [Proxy("default") for _ in range(chance.randint(1, 2))]
        self.history, self.ran, self.stored, self.asked = [], [], None, 0

    def play(self):
        self.add(Item("user", "Go"))
        while calls := self.ask():
            self.add(*(Item("call", each.arguments, each.id, each.name) for each in calls))
            self.ran.append([json.loads(each.arguments)["command"] for each in calls])
            self.add(*(Item("result", f"output {len(self.ran)}", each.id) for each in calls))
            assert self.ran == self.plan[: len(self.ran)]
        self.add(Item("assistant", "Done."))
        self.add(Item("user", "Thanks"))
        assert self.ran == self.plan
        self.ran.append([])  # the answer is a step too
        assert self.ask() == []

    def add(self, *items):
        self.history = self.dialect.extended(self.history, list(items))

    def ask(self):
        proxy, is_store_up = self.random.choice(self.proxies), self.random.random() < 0.5
        if is_store_up and self.stored and self.stored[0] is not proxy:
            proxy.load(self.stored[1])
        self.asked += 1
        body = {"model": "grok-4.6", "stream": True, self.dialect.history_field: self.history}
        body |= self.dialect.host_fields([ToolSpec("run_command", "", {})])
        held, runs = proxy.engine.machine.open_attempt, len(modes(proxy))
        proxy.post(HostRequest(dialect=self.dialect.name, body=body, seed=str(self.asked), upstream="cursor"))
        if held is not None and proxy.engine.machine.open_attempt == held:
            assert proxy.step + 1 == len(self.ran), "a Run went on that the turn had left behind"
            self.take_results(proxy)
        else:
            self.met["left a held Run"] += held is not None
            self.start_run(proxy if len(modes(proxy)) > runs else proxy.back_off())
        if is_store_up:
            self.stored = proxy, packed(proxy.effects(fx.SaveState)[-1].state)
        assert proxy.seen.succeeded
        return list(proxy.seen.calls.values())

    def start_run(self, proxy):
        """The model goes on from the last result that it is shown."""
        self.met[mode := modes(proxy)[-1]] += 1
        if mode == "resume":
            proxy.step, is_crossed, _ = json.loads(requests(proxy)[-1].state)
            if is_crossed:
                self.met["asked again"] += 1
                self.send_batch(proxy)
                self.take_results(proxy)
                return
            proxy.step += 1
        else:
            roots, _ = history_of(proxy.effects(fx.OpenUpstream)[-1])
            proxy.step = max(map(int, re.findall(r"output (\d+)", "".join(roots))), default=0)
        self.go_on(proxy)

    def take_results(self, proxy):
        assert not proxy.ended, "the host was given a call that it has run"
        proxy.wrote(len(self.plan[proxy.step]))
        mishap = self.random.choice(["none", "drop", "checkpoint", "crossing", "crossing"])
        if mishap == "none":
            proxy.step += 1
            self.go_on(proxy)
            return
        if mishap != "drop":
            proxy.send(checkpoint(json.dumps([proxy.step, mishap == "crossing", proxy.attempt]).encode()))
        self.start_run(proxy.close().back_off())

    def go_on(self, proxy):
        if proxy.step == len(self.plan):
            proxy.send(text("Done."), DONE)
            return
        self.send_batch(proxy)
        if not proxy.ended:
            proxy.back_off()

    def send_batch(self, proxy):
        batch = self.plan[proxy.step]
        for place, command in enumerate(batch):
            proxy.send(call(self.id_of(proxy.step, place), place + 1, arguments=json.dumps({"command": command})))
        if self.random.random() < 0.5:
            proxy.send(listed(len(batch)))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_call_runs_exactly_once(dialect):
    met = Counter()
    for seed in range(25):
        Turn(dialect, f"{dialect} {seed}", met).play()
    assert {"left a held Run", "asked again", "resume", "rebuild"} <= set(+met)
