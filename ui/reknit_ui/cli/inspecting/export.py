"""`reknit export`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from reknit.basics.plaintext import inert
from reknit.transcript.scrub import scrub as scrub_recording
from reknit_ui.cli.common import WRONG_USAGE, DataDir, stop
from reknit_ui.cli.reading.finding import find_recording, replaying
from reknit_ui.view.library import trace_of
from reknit_ui.web.export import as_page


def export(
    file: Annotated[Path, typer.Argument(help="The recording.")],
    html: Annotated[bool, typer.Option("--html", help="Write the web view as one self-contained page.")] = False,
    scrub: Annotated[bool, typer.Option("--scrub", help="Keep only what is known to be safe, and list it.")] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The file to write; - for standard output.")
    ] = None,
    data_dir: DataDir = None,
) -> None:
    if not html and not scrub:
        stop("say what to make: --html, --scrub or both", WRONG_USAGE)
    file = find_recording(file, data_dir)
    target = output or Path(f"{file.stem}{'.scrubbed' if scrub else ''}{'.html' if html else '.jsonl'}")
    with replaying(file) as original:
        clean = scrub_recording(original) if scrub else None
        data = clean.data if clean else b""
        if html:
            data = as_page(trace_of(clean.recording if clean else original)).encode()
    contents = _what_it_holds(clean.kept if clean else None)
    if str(target) == "-":
        sys.stdout.buffer.write(data)
        print(contents, file=sys.stderr)
        return
    if target.exists() and target.samefile(file):
        stop(f"{target} is the recording itself; choose another --output", WRONG_USAGE)
    target.touch(mode=0o600)
    target.write_bytes(data)
    print(inert(f"Wrote {target}"), contents, sep="\n")


def _what_it_holds(kept: dict[str, list[str]] | None) -> str:
    if kept is None:
        return "It holds prompts and output; --scrub replaces them."
    lines = ["It still holds this text. Read it before you share the file." if kept else "It holds no free text."]
    for kind, texts in kept.items():
        lines += [f"{kind}:", *(f"  {' '.join(text.split())}" for text in texts)]
    return inert("\n".join(lines))
