"""Fuzz a parser through the engine. Needs atheris, which is not a dependency.

Usage: fuzz.py sse|socket|connect|transcript [libFuzzer flags, such as -max_total_time=600]
"""

import importlib
import sys
import tempfile
from functools import partial
from pathlib import Path


def main(target: str, flags: list[str]) -> None:
    atheris = importlib.import_module("atheris")
    # Reknit is first imported here, so that its code reports coverage.
    with atheris.instrument_imports(include=["reknit"], enable_loader_override=False):
        from fuzzing.mutations import mutate
        from fuzzing.seeds import seeds
        from fuzzing.targets import TARGETS

    corpus = Path(tempfile.gettempdir(), f"reknit-fuzz-{target}")  # kept, so that the next run goes on from it
    corpus.mkdir(mode=0o700, exist_ok=True)
    for index, sample in enumerate(seeds(target)):
        (corpus / f"seed-{index}").write_bytes(sample)
    defaults = ["-max_total_time=30", "-timeout=10", "-max_len=65536", f"-artifact_prefix={corpus}-"]
    mutator = partial(mutate, target, lambda data, size: atheris.Mutate(data, size))  # Setup replaces `Mutate`
    atheris.Setup([sys.argv[0], *defaults, *flags, str(corpus)], TARGETS[target], custom_mutator=mutator)
    atheris.Fuzz()


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in ("sse", "socket", "connect", "transcript"):
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2:])
