"""`reknit verify`."""

import re
import shlex
import sys
from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

import typer

from reknit.basics.plaintext import counted, inert
from reknit.lab.verify import verifier
from reknit.lab.verify.verifier import ABSTRACTIONS, Result
from reknit.lab.verify.witness import write_witness
from reknit.policy.diagnostics import PolicyError
from reknit_ui.cli.authoring.policies import PolicyName
from reknit_ui.cli.common import (
    FINDINGS,
    AsJson,
    DataDir,
    Settings,
    chosen_policy,
    data_folder,
    print_json,
)
from reknit_ui.cli.progress import progress

_MOVES_SHOWN = 10


def verify(
    policy: PolicyName,
    settings: Settings = None,
    as_json: AsJson = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", file_okay=False, help="For the findings' transcripts. Default: your data folder."),
    ] = None,
    data_dir: DataDir = None,
) -> None:
    """Explores sequences of faults against the real core."""
    try:
        loaded = chosen_policy(policy, settings)
    except PolicyError as error:
        if not as_json:
            raise
        print_json({"ok": False, "problems": [each.as_json() for each in error.diagnostics], "findings": []})
        raise typer.Exit(FINDINGS) from None
    if not as_json:
        print(inert(f"Verifying {policy}. This can take a minute or more."), file=sys.stderr, flush=True)
    with progress("Verifying", "states") as advance:
        result = verifier.verify(loaded, on_searched=advance)
    findings = list(_with_transcripts(result, out or data_folder(data_dir) / "verify" / loaded.digest))
    if as_json:
        print_json({"ok": not findings, "problems": [], "findings": findings} | result.as_json())
    else:
        verdict = counted(len(findings), "finding") if findings else "no findings within these bounds"
        lines = [*(line for each in findings for line in _finding_lines(each)), *_summary_lines(result)]
        print(inert("\n".join([*lines, "", f"{policy}: {verdict} ({loaded.title})"])))
    if findings:
        raise typer.Exit(FINDINGS)


def _with_transcripts(result: Result, folder: Path) -> Iterator[dict[str, Any]]:
    for finding, trace in result.findings:
        shown: dict[str, Any] = dict.fromkeys(("stage", "moves", "transcript", "step", "command"))
        if trace:
            file = folder / (re.sub(r"[^\w.-]", "-", f"{finding.kind}-{finding.subject}") + ".jsonl")
            step = write_witness(result.policy, trace, file)
            shown = {
                "stage": str(trace.matchup),
                "moves": [move.name for move in trace.path],
                "transcript": str(file),
                "step": step,
                "command": f"reknit tui {shlex.quote(str(file))} --step {step}",
            }
        yield asdict(finding) | shown


def _finding_lines(finding: dict[str, Any]) -> Iterator[str]:
    yield f"{finding['kind']}: {finding['message']}"
    if finding["source"]:
        yield f"  rule   {finding['subject']} at {finding['source']}"
    if finding["command"]:
        moves = finding["moves"]
        more = [f"… ({len(moves)} moves)"] if len(moves) > _MOVES_SHOWN else []
        yield f"  on     {finding['stage']}"
        yield f"  after  {' → '.join(['request', *moves[:_MOVES_SHOWN], *more])}"
        yield f"  see    {finding['command']}"
    yield ""


def _summary_lines(result: Result) -> Iterator[str]:
    worst = result.worst_case
    yield "Worst case, from the budgets"
    if worst.attempts is None or worst.backoff_ms is None:
        declared = ", as the policy declares" if result.policy.document.unbounded else ""
        yield f"  No budget bounds the attempts or the waiting{declared}: {', '.join(worst.uncounted_rules)}."
    else:
        rounds = "A turn has one more step" if worst.scope == "step" else "There may be one more attempt"
        backoff = _rounded_up(worst.backoff_ms)
        yield f"  At most {counted(worst.attempts, 'attempt')} and {backoff} of back-off per {worst.scope}."
        if worst.waiting_ms is None:
            yield "  No guard limits Retry-After, so the upstream can make each wait as long as it likes."
        else:
            yield f"  With the longest Retry-After that it obeys each time, {_rounded_up(worst.waiting_ms)}."
        yield f"  {rounds} for each tool round. Failovers and requests that a host repeats unasked come on top."
    if worst.step_ms is not None:
        yield f"  `limits.step_time` ends a step after {_rounded_up(worst.step_ms)}."
    yield f"  An attempt waits at most {_rounded_up(worst.silence_ms)} for each piece of content."
    if result.unguarded_mends:
        yield f"These rules may change a protected field, having no `may_lose`: {', '.join(result.unguarded_mends)}."
    else:
        yield "No mend can change a protected field."
    yield f"Explored {result.states:,} states in {result.moves:,} moves"
    for upstream, group in groupby(result.searches, lambda search: search.matchup.upstream):
        searches = list(group)
        for each in searches:
            if each.matchup.thorough:
                reach = "until no new state was left" if each.closed else "where the search was stopped"
                yield f"  {each.matchup}: {each.states} states to depth {each.depth}, {reach}"
        others = [each for each in searches if not each.matchup.thorough]
        depths = " or ".join(map(str, sorted({result.bounds.depth_of(each.matchup) for each in others})))
        yield f"  {upstream}, {len(others)} other hosts, dialects and modes: fewer kinds of output, to depth {depths}"
    yield from (f"  {line}" for line in ABSTRACTIONS)
    yield f"  A failing attempt is repeated at most {result.bounds.repeats} times."
    if result.unreached:
        yield f"  Not reached, which is no finding: {', '.join(result.unreached)}."
    if result.variables:
        yield f"  Verified with {', '.join(result.variables)} as set now; another value gives another policy."


def _rounded_up(milliseconds: int) -> str:
    """An upper bound that was rounded down would be false."""
    minutes, seconds = divmod(-(-milliseconds // 1000), 60)
    parts = zip((*divmod(minutes, 60), seconds), "hms", strict=True)
    return " ".join(f"{count}{unit}" for count, unit in parts if count) or "0s"
