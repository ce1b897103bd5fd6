"""`reknit test`."""

import json
import os
import re
import shlex
import unicodedata
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from platformdirs import user_cache_path

from reknit.basics.bundled import bundled
from reknit.basics.plaintext import counted, inert, one_line
from reknit.core.digests import digest
from reknit.lab.incident import scenario_from
from reknit.lab.testing import Coverage, Result, run_file, scenario_files
from reknit.policy.diagnostics import Diagnostic, PolicyError
from reknit.policy.load import with_paths
from reknit.policy.match import flow_yaml
from reknit_ui.cli.common import (
    FINDINGS,
    WRONG_USAGE,
    AsJson,
    DataDir,
    Settings,
    print_json,
    refuse_to_overwrite,
    stop,
    warn,
    write_text,
)
from reknit_ui.cli.progress import progress
from reknit_ui.cli.reading.finding import find_recording, replaying


def test(
    path: Annotated[
        Path | None, typer.Argument(help="A scenario file or a folder. Default: those of the shipped profiles.")
    ] = None,
    profile: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="Use this policy, whatever the scenarios name.")
    ] = None,
    settings: Settings = None,
    coverage: Annotated[bool, typer.Option("--coverage", help="List the rules that never decided anything.")] = False,
    recording: Annotated[
        Path | None, typer.Option("--from", metavar="RECORDING", help="Write a scenario to PATH, or print it.")
    ] = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    if recording:
        _write_scenario(find_recording(recording, data_dir), path, profile, as_json)
        return
    if path and not path.exists():
        stop(f"there is no file or folder {path}", WRONG_USAGE)
    files = scenario_files(path or bundled("policies"))
    if not files:
        stop(f"{path} holds no scenario files; `reknit test --from RECORDING FILE` makes one", WRONG_USAGE)
    covered, results, problems = Coverage(), list[Result](), list[Diagnostic]()
    with progress("Testing", "files", len(files)) as advance:
        for file in files:
            try:
                results += run_file(file, covered, profile=profile, settings=settings or ())
            except PolicyError as error:
                problems += [each for each in error.diagnostics if each not in problems]
            advance(1)
    failures = [(result, _opening_command(result)) for result in results if result.mismatches]
    if as_json:
        failed = [
            {"name": each.name, "place": each.place, "mismatches": list(map(asdict, each.mismatches)), "open": command}
            for each, command in failures
        ]
        unused = [dict(zip(("section", "rule", "source"), rule, strict=True)) for rule in covered.unused]
        counts = {"ok": not failures and not problems, "passed": len(results) - len(failures), "failed": len(failures)}
        found = {"failures": failed, "problems": [each.as_json() for each in problems]}
        print_json(counts | found | ({"unused_rules": unused} if coverage else {}))
    else:
        for problem in problems:
            print(inert(f"{problem}\n"))
        for failure in failures:
            _print_failure(*failure)
        if coverage:
            _print_coverage(covered)
        broken = f", {counted(len(problems), 'problem')} in the files" if problems else ""
        print(f"{len(results) - len(failures)} passed, {len(failures)} failed{broken}")
    raise typer.Exit(FINDINGS if failures or problems else 0)


def _opening_command(result: Result) -> str:
    """Saves the failing run where the debugger can open it."""
    folder = user_cache_path("reknit") / "failures"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    saved = folder / f"{re.sub(r'[^A-Za-z0-9]+', '-', result.name)[:60]}-{digest(result.place)[:6]}.jsonl"
    saved.touch(mode=0o600)
    saved.write_bytes(result.transcript())
    return f"reknit tui {shlex.quote(str(saved))} --step {result.mismatches[0].step}"


def _print_failure(result: Result, command: str) -> None:
    print(one_line(f"✗ {result.name}  {result.place}  under {result.policy.name}", 400))
    rows = [("", "expected", "actual")]
    for each in result.mismatches:
        values = (each.expected, each.actual)
        looks = {unicodedata.normalize("NFKC", json.dumps(value, ensure_ascii=False)) for value in values}
        wanted, got = (one_line(json.dumps(value) if len(looks) == 1 else flow_yaml(value), 70) for value in values)
        rows.append((f"turn {each.turn} {each.key}", wanted, got))
    label, expected = (max(len(row[column]) for row in rows) for column in (0, 1))
    print("\n".join(f"    {row[0]:<{label}}  {row[1]:<{expected}}  {row[2]}" for row in rows))
    print(inert(f"    {command}\n"))


def _print_coverage(covered: Coverage) -> None:
    for section, rule, source in covered.unused:
        print(inert(f"never decided: {section} {rule}  {source}"))
    total = len(covered.written)
    print(f"{total - len(covered.unused)} of the {counted(total, 'rule')} in the tested policies decided something")


def _write_scenario(recording: Path, target: Path | None, profile: str | None, as_json: bool) -> None:
    refuse_to_overwrite(target)
    if profile and target:
        profile = with_paths(profile, lambda path: os.path.relpath(path, target.parent))
    with replaying(recording) as opened:
        text, departures = scenario_from(opened, profile)
    if target:
        write_text(target, text)
    if as_json:
        print_json({"scenario": text, "departures": list(map(asdict, departures))})
    elif target:
        print(inert(f"Wrote {target}. It expects what happened; edit `expect` to say what should."))
    else:
        print(inert(text.rstrip()))
    for each in departures:
        warn(f"turn {each.turn}: {each.key} was {each.expected}, but the scenario gives {each.actual}")
