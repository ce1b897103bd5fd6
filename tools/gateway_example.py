"""Records the fault that docs/tuning.md starts from. Run with `make examples`."""

import asyncio
from pathlib import Path

from reknit.standin.script import Scenario
from reknit_ui.cli.trying.demo import recorded

TARGET = Path(__file__).resolve().parents[1] / "examples" / "gateway-restart.jsonl"
SCENARIO = {
    "name": "gateway-restart",
    "host": "codex",
    "turns": [{"say": "Rename the config module", "retries": 0}],
    "attempts": [[{"error": {"status": 403, "message": "The gateway is restarting"}}]],
}

if __name__ == "__main__":
    asyncio.run(recorded(Scenario.model_validate(SCENARIO), TARGET))
    TARGET.chmod(0o644)
