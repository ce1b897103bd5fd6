"""`reknit replay`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from reknit.basics.jsonio import as_object
from reknit.basics.plaintext import inert, one_line
from reknit.lab.baseline import settings_left_out
from reknit.lab.supposing import SupposingPlayer
from reknit.policy.compiled import Policy
from reknit.transcript.player import Player, policy_of
from reknit.transcript.records import Recording, RecordingError
from reknit.transcript.report import report
from reknit_ui.cli.common import AsJson, DataDir, Settings, chosen_policy, print_json
from reknit_ui.cli.inspecting.timeline import print_timeline
from reknit_ui.cli.reading.finding import find_recording, replaying


def replay(
    file: Annotated[Path, typer.Argument(help="A transcript, raw SSE, JSON events, HAR or VCR cassette.")],
    profile: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="Use this policy, not the recorded one.")
    ] = None,
    settings: Settings = None,
    why: Annotated[
        bool, typer.Option("--why", help="Show every decision, and why earlier rules did not match.")
    ] = False,
    suppose: Annotated[
        bool,
        typer.Option("--suppose-success", help="Where the recording runs out, assume that the next attempt succeeds."),
    ] = False,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    with replaying(find_recording(file, data_dir)) as recording:
        policy = chosen_policy(profile, settings) if profile else policy_of(recording, settings or ())
        playing = (SupposingPlayer if suppose else Player)(recording, policy).steps()
        turns, steps = (report(playing), []) if as_json else ([], list(playing))
    if as_json:
        described = {"name": policy.name, "version": policy.version, "digest": policy.digest}
        about = {"policy": described, "format": recording.kind, "warnings": recording.warnings}
        notes = {"notes": recording.notes} if recording.notes else {}
        print_json({"turns": [turn.as_json() for turn in turns], **about, **notes})
    else:
        print_timeline(recording, policy, steps, explain=why)
        for note in recording.notes:
            by = f"{note['type']} {as_object(note.get('policy')).get('name', '')}".strip()
            print("\n" + one_line(f"Turn {note.get('turn')}, {by}: {note.get('text')}", 1000))
    if profile and (flags := _flags_left_out(recording, policy)):
        print(inert(f"note: {profile} was replayed without these recorded settings: {flags}"), file=sys.stderr)


def _flags_left_out(recording: Recording, chosen: Policy) -> str:
    try:
        settings = settings_left_out(policy_of(recording), chosen)
    except RecordingError:  # --profile is the way to replay a recording whose own policy is damaged
        return ""
    return " ".join(f"--set {shlex.quote(setting)}" for setting in settings)
