"""`reknit policy`."""

import json
import os
import re
from pathlib import Path
from typing import Annotated

import typer

from reknit.basics.plaintext import inert
from reknit.policy.load import load_policy, profile_names, with_paths
from reknit.policy.match import flow_yaml
from reknit.policy.schema import json_schema
from reknit.policy.yamlwrite import policy_yaml
from reknit.transcript.opening import open_recording
from reknit.transcript.player import policy_of
from reknit_ui.cli.common import (
    WRONG_USAGE,
    AsJson,
    Settings,
    chosen_policy,
    print_json,
    stop,
    write_text,
)
from reknit_ui.cli.reading.finding import find_recording

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None)
PolicyName = Annotated[str, typer.Argument(metavar="POLICY", help="A profile's name, a file, or a recording (.jsonl).")]

_SCHEMA_FILE = "reknit.schema.json"
_TEMPLATE = """\
# yaml-language-server: $schema={schema}
schema: reknit/v1
name: {name}
version: 0.1.0
extends: {parent}

# Settings merge by key. `reknit policy show` lists them all, with the inherited rules.
# timeouts: {{read_idle: 2m}}
# budgets: {{server: 5}}

# The first rule that matches wins. A new id goes above the inherited rules; an inherited id
# replaces that rule, or drops it with `remove: true`.
# classify:
#   - id: flaky-gateway
#     why: Our gateway answers 403 while it restarts.
#     when: {{http.status: 403, error.message: {{pattern: restarting}}}}
#     class: server_error
"""


@app.command("list")
def list_profiles(as_json: AsJson = False) -> None:
    """List the shipped profiles."""
    documents = [load_policy(name).document for name in profile_names()]
    if as_json:
        print_json([each.model_dump(include={"name", "version", "extends", "description"}) for each in documents])
        return
    for each in documents:
        print(f"{each.name:<12} {each.version:<6} {each.description}")


@app.command()
def show(policy: PolicyName = "default", settings: Settings = None, as_json: AsJson = False) -> None:
    """Print a policy with all that it inherits, and where each value came from."""
    if policy.endswith(".jsonl"):
        loaded = policy_of(open_recording(find_recording(Path(policy), None)), settings or ())
    else:
        loaded = chosen_policy(policy, settings)
    if as_json:
        origins = {".".join(path): str(node.label) for path, node in loaded.tree.leaves() if not node.members}
        print_json({"policy": loaded.resolved, "digest": loaded.digest, "sources": origins | loaded.sources()})
    else:
        print(inert(policy_yaml(loaded.tree.without("extends"), with_places=True)), end="")


@app.command()
def new(
    file: Annotated[Path, typer.Argument(help="The file to write.")],
    extends: Annotated[str, typer.Option(metavar="NAME|FILE", help="The policy to start from.")] = "default",
) -> None:
    """Start a policy, with a JSON Schema beside it for your editor."""
    if file.name in ("", ".."):
        stop(f"{file} is a folder; name the file to write, such as team.yaml", WRONG_USAGE)
    file = file if file.suffix else file.with_name(f"{file.name}.yaml")
    name = re.sub(r"[^A-Za-z0-9_.]+", "-", file.stem).strip("-._")[:100] or "policy"
    chosen_policy(extends)
    if file.exists():
        stop(f"{file} already exists, and was left as it is")
    parent = with_paths(extends, lambda path: os.path.relpath(path, file.parent))
    write_text(file, _TEMPLATE.format(schema=_SCHEMA_FILE, name=flow_yaml(name), parent=flow_yaml(parent)))
    if not (schema_file := file.with_name(_SCHEMA_FILE)).exists():
        schema_file.write_text(json.dumps(json_schema(), indent=1) + "\n", encoding="utf-8")
    print(inert(f"Wrote {file}. Check it with: reknit check {file}"))


@app.command()
def schema() -> None:
    """Print the JSON Schema of the policy language."""
    print(json.dumps(json_schema(), indent=1))
