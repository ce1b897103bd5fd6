import hashlib
import json
from importlib.resources import files
from pathlib import Path

import pytest

from proxy.kit import ask
from reknit.transcript.header_policy import unpacked
from reknit.transcript.opening import open_bytes, open_recording
from reknit.transcript.player import Player, policy_of
from reknit.transcript.report import report
from reknit.transcript.scrub import scrub
from support import policy, proxied, scenario

FROZEN = Path(__file__).parents[1] / "fixtures" / "v2" / "transcript.jsonl"


async def recorded(folder, **options):
    async with proxied(scenario([{"text": "Hello"}, "finish"]), folder, **options) as rig:
        await ask(rig.url)
    (file,) = (folder / "transcripts").iterdir()
    return file.read_bytes()


def header_of(data):
    return json.loads(data.partition(b"\n")[0])


@pytest.mark.anyio
@pytest.mark.parametrize("profile", ["default", "endless", "fail-closed"])
async def test_a_short_turn_takes_little_room_and_holds_its_whole_policy(tmp_path, profile):
    data = await recorded(tmp_path, profile=profile, settings=())
    found, live = policy_of(open_bytes("copy", data)), policy(profile)
    assert len(data) < 15_000
    assert (found.resolved, found.sources(), found.digest) == (live.resolved, live.sources(), live.digest)


@pytest.mark.anyio
async def test_a_key_in_the_policy_is_not_packed_with_it(tmp_path):
    data = await recorded(tmp_path, settings=("cursor.headers.X-Api-Key=made-up-key",))
    assert unpacked(header_of(data)["policy"])["resolved"]["cursor"]["headers"]["X-Api-Key"] == "***"


def test_a_scrubbed_file_spells_its_policy_out():
    assert set(header_of(scrub(open_recording(FROZEN)).data)["policy"]) >= {"resolved", "sources"}


def test_the_dictionary_never_changes():
    dictionary = files("reknit.transcript").joinpath("dictionary.zst").read_bytes()
    assert hashlib.sha256(dictionary).hexdigest() == "f28fcf7b79fe872f66dc8299e274163dd959b4ea98d5992057311038b59fcb81"


def test_a_frozen_recording_of_version_2_replays_to_the_decisions_that_it_holds():
    _, *records = map(json.loads, FROZEN.read_bytes().splitlines())
    recording = open_recording(FROZEN)
    turns = report(Player(recording, policy_of(recording)).steps())
    assert [(each.rule, each.source) for turn in turns for _, each in turn.decisions] == [
        (each["rule"], each["source"]) for each in records if each["type"] == "decision"
    ]
    assert [turn.status for turn in turns] == ["completed"]
