"""Log lines, metrics and health."""

import asyncio
import json
import logging

import pytest
from prometheus_client.parser import text_string_to_metric_families

from debugger.kit import reknit
from proxy.kit import KEY, ask, client, metric
from sse.kit import ANSWER, error
from support import proxied, scenario

pytestmark = pytest.mark.anyio


@pytest.fixture
def lines(caplog):
    caplog.set_level(logging.INFO, "reknit")
    return lambda: [record.getMessage() for record in caplog.records if record.name == "reknit"]


async def test_each_recovery_and_each_turn_gets_one_line(lines, tmp_path):
    async with proxied(scenario([error(503, message="Busy")], ANSWER), tmp_path) as rig:
        await ask(rig.url)
    recovery, turn = lines()
    assert all(word in recovery for word in ("server_error", "Busy", "resend", "resend-after-server-fault", ".yaml:"))
    assert all(word in turn for word in ("completed", "2 attempts", ".jsonl"))


async def test_no_credential_or_control_character_is_written_down(lines, tmp_path):
    configured = "sk-configured-0123456789"
    echo = error(500, message=f"bad key {KEY} or {configured}\x1b[2J\r\nsecond line")
    async with proxied(scenario([echo]), tmp_path, key=configured, settings=["budgets.server=0"]) as rig:
        await ask(rig.url, model="m\x1b]0;title\x07\n")
    assert [line.isprintable() for line in lines()] == [True, True]
    written = [file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()]
    assert any(b"bad key" in each for each in written)
    for text in (*written, *(line.encode() for line in lines())):
        assert KEY.encode() not in text
        assert configured.encode() not in text


async def test_metrics_count_attempts_faults_and_endings(tmp_path):
    async with proxied(scenario([error(503)], ANSWER), tmp_path) as rig, client(rig.url) as http:
        await ask(rig.url)
        text = (await http.get("/metrics")).text
    assert {
        'reknit_turns_total{host="unknown"} 1.0',
        'reknit_attempts_total{mode="resend"} 1.0',
        'reknit_faults_total{class="server_error"} 1.0',
        'reknit_endings_total{outcome="answered",status="completed"} 1.0',
        "reknit_active_requests 0.0",
    } <= set(text.splitlines())


def tokens(rig, name):
    families = text_string_to_metric_families(rig.proxy.services.metrics.render().decode())
    samples = (each for family in families for each in family.samples if each.name == f"reknit_{name}_total")
    return {(each.labels["model"], each.labels["upstream"], each.labels["source"]): each.value for each in samples}


@pytest.mark.parametrize(("asks", "observe"), [(1, False), (2, False), (2, True)], ids=["left", "retried", "observed"])
async def test_metrics_count_the_tokens_that_stats_counts(tmp_path, asks, observe):
    async with proxied(scenario([{"text": "x" * 400}, "eof"], ANSWER), tmp_path, observe=observe) as rig:
        for _ in range(asks):
            await ask(rig.url, headers={"x-session-id": "t"})
        in_all, on_retries = tokens(rig, "tokens"), tokens(rig, "retry_tokens")
    [row] = json.loads(reknit("stats", "--json", "--data-dir", tmp_path).stdout)["by_model"]
    labels = {source: (row["model"], row["upstream"], source) for source in ("reported", "estimated")}
    assert in_all == {key: row[f"all_{source}_tokens"] for source, key in labels.items()}
    assert on_retries == {key: row[f"{source}_tokens"] for source, key in labels.items()}
    assert row["all_estimated_tokens"] > 100
    assert (row["estimated_tokens"] > 100) is (asks == 2 and not observe)


@pytest.mark.slow
async def test_a_client_cannot_make_labels_without_end(tmp_path):
    async with proxied(scenario(ANSWER), tmp_path, record="off") as rig:
        for number in range(103):
            await ask(rig.url, model=f'{number:03} {KEY} "\n' + "x" * 5000, headers={"x-session-id": str(number)})
        by_model = {
            model: value for (model, _, source), value in tokens(rig, "tokens").items() if source == "estimated"
        }
    assert (len(by_model), max(map(len, by_model))) == (101, 100)
    assert by_model.pop("(other)") == 3 * max(by_model.values()) > 0
    assert KEY not in str(by_model)


async def test_metrics_count_the_event_loops_tasks(tmp_path):
    async with proxied(scenario(ANSWER), tmp_path) as rig:
        before = metric(rig, "reknit_tasks")
        rig.proxy.services.spawn(asyncio.Event().wait())
        assert metric(rig, "reknit_tasks") == before + 1


async def test_health_names_the_policy_and_asks_nothing_of_the_upstream(tmp_path):
    async with proxied(scenario(ANSWER), tmp_path, profile="seamless") as rig, client(rig.url) as http:
        health = (await http.get("/healthz")).json()
        assert (health["status"], health["profile"], health["store"], rig.upstream.visits) == (
            "ok",
            "seamless",
            "ok",
            [],
        )


async def test_traffic_goes_on_when_recording_fails(lines, tmp_path):
    (tmp_path / "transcripts").write_text("a file where the folder should be")
    async with proxied(scenario(ANSWER), tmp_path) as rig:
        assert "world." in (await ask(rig.url)).text
    assert any("record" in line for line in lines())
