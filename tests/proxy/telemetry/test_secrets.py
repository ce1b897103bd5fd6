"""A credential that an upstream echoes is written nowhere, however it is spelled."""

import base64
import json
import logging
from urllib.parse import quote, quote_plus

import aiohttp
import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.kit import answering, ask, before
from reknit.proxy.upstream.failures import explain
from reknit.transcript.opening import open_recording
from reknit.transcript.scrub import scrub
from reknit.transcript.secrets import Secrets
from reknit.wire.cursor import agent_pb2 as pb
from reknit_ui.cli.proxying.logs import JsonLines
from support import NO_WAITING, proxied

pytestmark = pytest.mark.anyio

SECRET = "/Zebra+Quartz/Walrus="
PARTS = ("Zebra", "Quartz", "Walrus")
SPELLINGS = {
    "as it is": lambda text: json.dumps(text)[1:-1],
    "slashes": lambda text: json.dumps(text)[1:-1].replace("/", "\\/"),
    "codes": lambda text: "".join(each if each.isalnum() else codes(each) for each in text),
    "all codes": lambda text: codes(text),
    "percent": lambda text: quote(text, safe=""),
    "percent twice": lambda text: quote(quote(text, safe="")),
    "form": quote_plus,
}
CARRIERS = {
    "bearer": {"key": SECRET},
    "query": {"query": f"?key={quote(SECRET, safe='')}"},
    "password": {"headers": {"authorization": f"Basic {base64.b64encode(f'me:{SECRET}'.encode()).decode()}"}},
    "user": {"headers": {"authorization": f"Basic {base64.b64encode(f'{SECRET}:'.encode()).decode()}"}},
}


def codes(text):
    units = text.encode("utf-16-be").hex(" ", 2).upper().split()
    return "".join(f"\\u{unit}" for unit in units)


def echoing():
    echoes = " or ".join(spell(SECRET) for spell in SPELLINGS.values())
    wrapped = json.dumps(f'{{"message": "{echoes}"}}')[1:-1]
    return answering(500, f'{{"error": {{"message": "bad key {echoes}; cause: {wrapped}"}}}}'.encode())


def assert_written_nowhere(data_dir, caplog):
    files = {file.name: file.read_bytes().decode("latin-1") for file in data_dir.rglob("*") if file.is_file()}
    written = files | {"log": "\n".join(JsonLines().format(each) for each in caplog.records if each.name == "reknit")}
    (recording,) = data_dir.glob("transcripts/*")
    written["export"] = scrub(open_recording(recording)).data.decode()
    assert all("bad key" in written[name] for name in ("log", "export", recording.name))
    assert "threads" in written["state.db"]
    assert [name for name, text in written.items() if any(part in text for part in (*PARTS, "u0051"))] == []


@pytest.mark.parametrize("carrier", CARRIERS)
async def test_an_echoed_key_reaches_no_file_and_no_log(carrier, tmp_path, caplog):
    caplog.set_level(logging.INFO, "reknit")
    async with proxied(echoing(), tmp_path, settings=(*NO_WAITING, "budgets.server=1")) as rig:
        await ask(rig.url, **CARRIERS[carrier])
    assert_written_nowhere(tmp_path, caplog)


@pytest.mark.parametrize("name", ["sig", "k"])
async def test_an_echoed_key_of_the_configured_url_reaches_no_file_and_no_log(name, tmp_path, caplog):
    caplog.set_level(logging.INFO, "reknit")
    async with (
        echoing().serving() as address,
        before(f"{address}?{name}={quote(SECRET)}", tmp_path, exact=True, settings=["budgets.server=1"]) as url,
    ):
        await ask(url)
    assert_written_nowhere(tmp_path, caplog)


@given(
    ends=st.tuples(*[st.text('an/+ "\\é😀=', max_size=3)] * 2),
    around=st.tuples(*[st.text('x\\"\n/é', max_size=3)] * 2),
    spelling=st.sampled_from(list(SPELLINGS)),
    wrappings=st.integers(0, 2),
)
def test_masked_json_stays_valid_at_every_level(ends, around, spelling, wrappings):
    secret = "Zebra/Quartz".join(ends)
    start, end = (json.dumps(each)[1:-1] for each in around)
    text = f'"{start}{SPELLINGS[spelling](secret)}{end}"'
    for _ in range(wrappings):
        text = json.dumps(text)
    masked = Secrets([secret]).mask(text.encode())
    assert len(masked) == len(text.encode())
    for _ in range(wrappings + 1):
        masked = json.loads(masked)
    assert "Quartz" not in masked


@pytest.mark.parametrize("length", [20, ord("%"), ord("\\")])
def test_masked_protobuf_stays_valid_whatever_its_length_byte_looks_like(length):
    secret = "be" + "e" * (length - 2)
    masked = Secrets([secret]).mask(pb.ModelList(models=[{"model_id": secret}]).SerializeToString())
    assert pb.ModelList.FromString(masked).models[0].model_id[1:] == "*" * (length - 1)


def test_a_network_error_is_told_without_the_login_or_query_of_its_url():
    error = aiohttp.ConnectionTimeoutError("Connection timeout to host https://me:pw@a.example/v1/x?key=k")
    assert explain(error) == "Connection timeout to host https://a.example/v1/x"
