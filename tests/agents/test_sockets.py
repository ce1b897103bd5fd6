"""Codex on its built-in provider, which it reaches over WebSocket."""

import pytest

from comparison import finished
from logins import codex
from model import CAUSE, COMMAND, DONE, RESET_TEXT, always, in_order, refusal
from trial import OnItsOwnAddress

pytestmark = pytest.mark.anyio

CALL = {"call": codex.shell(COMMAND)}


@pytest.fixture
def agent():
    return codex.but("codex_websocket", websockets=True)


def transports(trial):
    return "".join("p" if each.headers[":method"] == "POST" else "w" for each in trial.requests)


@pytest.mark.short
async def test_it_survives_seven_cuts(compare):
    direct, reknit = await compare(in_order([CALL, "finish"], *[["reset"]] * 7), kind=OnItsOwnAddress)
    assert (finished(direct.last), finished(reknit.last), reknit.tool_runs) == (True, True, ["ran"])
    assert reknit.outcomes() == ["called_tools", "answered"]
    assert "Reconnecting" not in reknit.output


async def test_it_survives_seven_cuts_in_its_text(compare):
    _, reknit = await compare(in_order(*[RESET_TEXT] * 7), kind=OnItsOwnAddress)
    assert finished(reknit.last)


async def test_it_finishes_where_only_a_post_gets_through(compare):
    def script(requests):
        return None if requests[-1].headers[":method"] == "POST" else RESET_TEXT

    _, reknit = await compare(script, kind=OnItsOwnAddress)
    assert (finished(reknit.last), transports(reknit)[-2:]) == (True, "pp")


async def test_a_cut_after_a_whole_call_runs_it_once(compare):
    _, reknit = await compare(in_order([CALL, {"wait": "200ms"}, "reset"]), kind=OnItsOwnAddress)
    assert (finished(reknit.last), reknit.tool_runs, set(transports(reknit))) == (True, ["ran"], {"w"})


@pytest.mark.parametrize("script", [refusal(400, code="invalid_prompt"), refusal(429, type="insufficient_quota")])
async def test_a_final_refusal_ends_it_at_once(compare, script):
    direct, reknit = await compare(always(script), kind=OnItsOwnAddress)
    assert (reknit.last.counts, CAUSE in reknit.output) == ((1, 0, 1), CAUSE in direct.output)


@pytest.mark.short
async def test_thirty_one_steps_upload_no_more_than_directly(compare, record_property):
    noisy = [{"call": codex.shell("head -c 6000 /dev/urandom | base64")}, "finish"]
    direct, reknit = await compare(in_order(*[noisy] * 30, DONE), kind=OnItsOwnAddress, max_requests=31)
    alone, through = direct.network.server.uploaded, reknit.network.server.uploaded
    record_property("bytes uploaded", f"{alone} directly, {through} through Reknit")
    assert (transports(reknit), len(reknit.outcomes())) == ("w" * 31, 31)
    assert all("previous_response_id" in each.json for each in reknit.requests)
    assert through <= 1.1 * alone


@pytest.mark.parametrize("code", ["previous_response_not_found", "websocket_connection_limit_reached"])
async def test_it_does_not_notice_a_socket_that_has_aged(compare, code):
    _, reknit = await compare(in_order([CALL, "finish"], refusal(400, code=code)), kind=OnItsOwnAddress)
    assert (finished(reknit.last), reknit.tool_runs, transports(reknit)) == (True, ["ran"], "www")
    assert reknit.outcomes() == ["called_tools", "answered"]


class Observed(OnItsOwnAddress):
    async def _play(self, play, settings):
        self.prefix[2:2] = ["--observe"] * bool(self.prefix)
        await super()._play(play, settings)


async def test_it_does_the_same_when_it_is_only_observed(compare):
    direct, reknit = await compare(in_order([CALL, "finish"], RESET_TEXT), kind=Observed)
    assert (finished(reknit.last), transports(direct), transports(reknit)) == (True, "www", "www")
    assert reknit.statuses() == [("completed", ["completed"])]
