"""`reknit demo`: each scenario goes through a real proxy to a stand-in upstream, over loopback sockets."""

import asyncio
import logging
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import typer
from rich.table import Table
from rich.text import Text

from reknit.basics.bundled import bundled
from reknit.basics.plaintext import counted, inert, one_line
from reknit.policy.load import load_policy
from reknit.proxy.app import Proxy
from reknit.proxy.config.options import Config, Route, Target, Upstream
from reknit.proxy.server import serving
from reknit.standin.agent import Agent
from reknit.standin.hosts import Seen
from reknit.standin.live import play_host, stand_in_for
from reknit.standin.script import Scenario, load_scenarios
from reknit.transcript.opening import open_recording
from reknit.transcript.player import Player, policy_of
from reknit.transcript.report import report
from reknit_ui.cli.common import DataDir, console
from reknit_ui.cli.inspecting.web import web
from reknit_ui.cli.reading.finding import recordings_folder
from reknit_ui.view.verdict import verdict

_PATIENCE = 1000
_SHOWN_SECTIONS = ("placeholders", "identity.stopped", "interrupts", "remint", "recover")
_COMPARED = ("cursor-partial-row", "fail-closed")


def demo(data_dir: DataDir = None) -> None:
    """Shows what a host gets each way. Needs no key or network."""
    folder = recordings_folder(data_dir)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    asyncio.run(_tour(folder, is_default=data_dir is None))
    is_watched = sys.stdin.isatty() and sys.stdout.isatty()
    if is_watched and typer.confirm("\nOpen them in the web view now?", default=False):
        web(folder)


async def _tour(folder: Path, *, is_default: bool) -> None:
    logging.getLogger("reknit").setLevel(logging.ERROR)
    out = console()
    out.print("A stand-in provider breaks on cue. Each turn goes to it directly, and then through the real proxy.")
    for scenario in load_scenarios(bundled("policies") / "scenarios" / "demo.yaml")[0].scenarios:
        # No host speaks Cursor's protocol, so those turns have no direct run.
        direct = asyncio.create_task(_direct(scenario)) if scenario.upstream == "sse" else None
        recording = folder / f"demo-{scenario.name}.jsonl"
        proxied = await recorded(scenario, recording)
        out.print(Text.assemble("\n", (scenario.about, "bold"), (f"  {scenario.name}", "dim")))
        out.print(_comparison(await direct if direct else None, proxied, recording))
    name, profile = _COMPARED
    compared = folder / f"demo-{name}.jsonl"
    (turn,) = report(Player(open_recording(compared), load_policy(profile)).steps())
    out.print(Text.assemble("\n", (f"That last recording, replayed under {profile}", "bold")))
    out.print(_rows(("outcome", Text(verdict(turn)))))
    path = compared.name if is_default else shlex.quote(str(compared))
    print(inert(f"\nThe recordings are in {folder}. Try:\n"))
    for command in ("web", "tui", "list"):
        print(inert(f"  reknit {command}{'' if is_default else ' ' + shlex.quote(str(folder))}"))
    print(inert(f"  reknit replay {path}\n  reknit replay {path} --profile {profile}"))


async def _direct(scenario: Scenario) -> Agent:
    """The first response alone, since what a host makes of it depends on the host."""
    turn = scenario.turns[0].model_copy(update={"retries": 0, "leave_after": _PATIENCE})
    async with stand_in_for(scenario).serving() as url:
        return await play_host(scenario.model_copy(update={"turns": [turn]}), url)


async def recorded(scenario: Scenario, target: Path) -> Agent:
    """Plays it through a real proxy, whose recording goes to `target`."""
    with tempfile.TemporaryDirectory() as scratch:
        async with stand_in_for(scenario).serving() as url:
            upstream = Upstream.parse(f"cursor+{url}" if scenario.upstream == "cursor" else url)
            routes, profile = (Route((Target(upstream),)),), scenario.profile or "default"
            config = Config(routes=routes, data_dir=Path(scratch), profile=profile, settings=tuple(scenario.set))
            async with serving(Proxy(config)) as address:
                agent = await play_host(scenario, address)
        (made,) = config.transcripts.iterdir()
        shutil.move(made, target)
        return agent


def _comparison(direct: Agent | None, proxied: Agent, file: Path) -> Table:
    recording = open_recording(file)
    policy = policy_of(recording)
    turns = report(Player(recording, policy).steps())
    decisions = [each for turn in turns for _, each in turn.decisions if each.section in _SHOWN_SECTIONS]
    rules = ", ".join(dict.fromkeys(f"{each.rule} ({each.result})" for each in decisions))
    attempts = counted(sum(turn.attempts for turn in turns), "attempt")
    rows = [("without", _responses(direct))] if direct else []
    return _rows(*rows, ("with Reknit", _responses(proxied)), (policy.name, Text(f"{attempts}: {rules}", "cyan")))


def _rows(*rows: tuple[str, Text]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", width=13, justify="right")
    table.add_column(overflow="fold")
    for row in rows:
        table.add_row(*row)
    return table


def _responses(agent: Agent) -> Text:
    return Text("\n").join(_response(seen, agent) for turn in agent.responses for seen in turn)


def _response(seen: Seen, agent: Agent) -> Text:
    got = [f"“{seen.text}”"] if seen.text else []
    got += [
        f"{'' if call.stage == 'ready' else 'half a '}call {call.name} {call.arguments}" for call in seen.calls.values()
    ]
    if seen.succeeded and not got:
        return Text(f"✗ {len(seen.raw) // 1024} KB of stream, and no answer in it", "red")
    if seen.succeeded:
        return Text(f"✓ {', '.join(got)}", "green")
    if seen.error:
        where = "an error" if seen.status == 200 else f"HTTP {seen.status}"
        reading = "retry" if agent.host.retries(seen) else "final"
        ending = f"{where} that the host reads as “{reading}”: {one_line(seen.error.message, 120)}"
    else:
        ending = "nothing more, and the host is still waiting" if seen.left else "the stream just ends, with no error"
    return Text(f"✗ {', then '.join([*got, ending])}", "yellow" if seen.error else "red")
