"""JSON that is small on the wire and huge in memory is refused unparsed."""

import gzip
import json
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.kit import WHOLE, answering, ask, before, client, path, with_routes, zstd
from reknit.basics import json_values, jsonio
from reknit.basics.json_values import MAX_VALUES, has_too_many_values

MANY = b'{"model":"m","messages":[{"role":"user","content":"x","y":[' + b"[]," * (MAX_VALUES // 2) + b"[]]}]}"
TEXT = st.text('"\\[{, a', max_size=12)
DOCUMENTS = st.recursive(TEXT | st.none(), lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner))


def marks_in(value):
    if not isinstance(value, list | dict):
        return 0
    return max(1, len(value)) + sum(map(marks_in, value.values() if isinstance(value, dict) else value))


@given(DOCUMENTS, st.integers(1, 9))
def test_the_count_is_exact_wherever_a_slice_ends(document, size):
    data, count = json.dumps([document]), marks_in([document])
    for limit in (count - 1, count):
        with patch.multiple(json_values, MAX_VALUES=limit, _SLICE=size):
            assert has_too_many_values(data) == (count > limit)


def test_json_inside_a_string_is_not_parsed_either():
    assert jsonio.object_in(MANY.decode()) is None


@pytest.mark.anyio
@pytest.mark.parametrize("route", [path(), "/deployments/d/chat/completions", "/v1/embeddings"])
@pytest.mark.parametrize(("encoding", "pack"), [("identity", bytes), ("gzip", gzip.compress), ("zstd", zstd)])
async def test_a_request_with_too_many_values_is_refused(route, encoding, pack, tmp_path):
    upstream = answering(200, b"{}")
    async with (
        with_routes("routes: [{upstream: only, model: other}]", tmp_path, {"only": upstream}) as rig,
        client(rig.url) as http,
    ):
        response = await http.post(route, content=pack(MANY), headers={"content-encoding": encoding})
    assert (response.status_code, "4,000,000 JSON values" in response.text, upstream.visits) == (413, True, [])


@pytest.mark.anyio
async def test_a_prompt_may_hold_any_number_of_brackets(tmp_path):
    async with answering(200, WHOLE.encode()).serving() as address, before(address, tmp_path) as url:
        assert (await ask(url, say=MANY.decode())).text == WHOLE


@pytest.mark.anyio
@pytest.mark.parametrize(("status", "form"), [(200, b"data: %b\n\n"), (200, b"%b"), (500, b"%b")])
async def test_an_upstreams_frame_with_too_many_values_ends_the_request(status, form, tmp_path):
    async with answering(status, form % MANY).serving() as address, before(address, tmp_path) as url:
        assert "after 1 attempt: a frame holds more than 4,000,000 JSON values" in (await ask(url)).text
