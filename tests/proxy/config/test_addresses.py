"""Addresses as people give them, and which of them go through the environment's proxy."""

import pytest
from typer.testing import CliRunner

from reknit.proxy.app import Proxy
from reknit.proxy.config.options import Config, ConfigError, Upstream
from reknit.proxy.config.outbound import check_proxy, proxy_for
from reknit_ui.cli.main import app

MALFORMED = {
    "http://127.0.0.1:": "not followed by a port",
    "http://127.0.0.1:/v1": "not followed by a port",
    "http://[::1]:": "not followed by a port",
    "http://localhost:0": "not followed by a port",
    "http://localhost:65536": "not followed by a port",
    "http://localhost:$PORT": "not followed by a port",
    "http://http://localhost:80": "not followed by a port",
    "http://:8080": "names no host",
    "http://127.0.0.1.8080": "IP address is malformed",
    "http://127.0.0.256": "IP address is malformed",
    "https://.example.test": "host is malformed",
    "https://api..test": "host is malformed",
    "https://${HOST}/v1": "host is malformed",
    "http://[::1": "host is malformed",
}


@pytest.mark.parametrize(("address", "flaw"), MALFORMED.items())
def test_a_malformed_address_is_refused_wherever_it_is_given(address, flaw, environment):
    environment("HTTPS_PROXY", address)
    for use in (
        Upstream.parse,
        lambda it: Upstream.parse(f"cursor+{it}"),
        lambda _: check_proxy(Upstream.parse("openai")),
    ):
        with pytest.raises(ConfigError, match=flaw):
            use(address)
    result = CliRunner().invoke(app, ["connect", "codex", "--url", address])
    assert (result.exit_code, flaw in " ".join(result.output.split())) == (2, True)


def test_a_store_with_a_malformed_address_is_refused(tmp_path):
    with pytest.raises(ConfigError, match="--store takes"):
        Proxy(Config(data_dir=tmp_path, store="redis://127.0.0.1:/0"))


@pytest.mark.parametrize("host", ["my_service:80", "[::1]:8080", "[fe80::1%25eth0]", "example.test.", "bücher.test"])
def test_an_unusual_address_is_accepted(host):
    assert Upstream.parse(f"http://{host}").base == f"http://{host}/v1"


@pytest.mark.parametrize(
    ("entries", "spared", "not_spared"),
    [
        ("10.0.0.0/8", "10.1.2.3:8000", "11.0.0.1"),
        ("a.test, 192.168.1.7/24", "192.168.1.200", "192.168.2.1"),
        ("fd00::/8", "[fd12::1]:8443", "10.0.0.1"),
        ("fd00::1", "[fd00:0::1]", "[fd00::2]"),
        ("[fd00::1]:443", "[fd00::1]", "[fd00::1]:444"),
        ("*.Corp.test", "llm.corp.test", "notcorp.test"),
        ("a.test b.test:443", "b.test", "b.test:8443"),
        ("10.0.0.0/99,,.,a.test", "a.test", "10.0.0.1"),
    ],
)
def test_no_proxy_is_read_as_other_clients_read_it(entries, spared, not_spared, environment):
    environment("HTTPS_PROXY", "http://gate.test:3128")
    environment("NO_PROXY", entries)
    assert [proxy_for(f"https://{host}/v1") for host in (spared, not_spared)] == [None, "http://gate.test:3128"]
