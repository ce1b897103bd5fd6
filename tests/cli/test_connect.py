import json
import shlex
import tomllib

import pytest

AWKWARD = 'org/it\'s "new" \\ $HOME 🧶'


def exported(text):
    return dict(shlex.split(line)[1].split("=", 1) for line in text.splitlines())


def test_codex_gets_a_responses_provider(reknit):
    result = reknit("connect", "codex", "--model", AWKWARD)
    settings = tomllib.loads(result.stdout)
    provider = settings["model_providers"][settings["model_provider"]]
    assert settings["model"] == AWKWARD
    assert (provider["base_url"], provider["wire_api"]) == ("http://127.0.0.1:8787/v1", "responses")
    assert provider["stream_max_retries"] == 100
    assert "config.toml" in result.stderr


def test_codex_can_keep_its_login_and_its_model(reknit):
    result = reknit("connect", "codex", "--login")
    settings = tomllib.loads(result.stdout)
    provider = settings["model_providers"][settings["model_provider"]]
    assert (provider["requires_openai_auth"], "env_key" in provider, "model" in settings) == (True, False, False)
    assert provider["base_url"] == "http://127.0.0.1:8787/backend-api/codex"
    assert "--upstream chatgpt" in result.stderr


def test_codex_can_use_the_api_key_that_it_has_stored(reknit):
    provider = tomllib.loads(reknit("connect", "codex", "--stored-key").stdout)["model_providers"]["reknit"]
    assert (provider["requires_openai_auth"], "env_key" in provider) == (True, False)
    assert provider["base_url"] == "http://127.0.0.1:8787/v1"


@pytest.mark.parametrize("words", ["codex --shell", "claude --stored-key", "codex --login --stored-key"])
def test_a_way_that_the_agent_lacks_is_wrong_usage(reknit, words):
    result = reknit("connect", *words.split(), exits=2)
    assert (result.stdout, words.split()[-1] in result.stderr) == ("", True)


def test_gemini_cli_gets_an_address_for_its_key_or_its_login(reknit):
    assert reknit("connect", "gemini").stdout == "export GOOGLE_GEMINI_BASE_URL=http://127.0.0.1:8787\n"
    assert reknit("connect", "gemini", "--login").stdout == "export CODE_ASSIST_ENDPOINT=http://127.0.0.1:8787\n"


def test_pi_gets_a_provider_but_no_login(reknit):
    provider = json.loads(reknit("connect", "pi", "--model", "{model}").stdout)["providers"]["reknit"]
    assert (provider["baseUrl"], provider["models"]) == ("http://127.0.0.1:8787/v1", [{"id": "{model}"}])
    assert provider["apiKey"] == "!printenv OPENAI_API_KEY"
    assert "reknit run -- pi" in reknit("connect", "pi", "--login", exits=2).stderr


def test_opencode_gets_a_provider_that_lists_the_model(reknit):
    settings = json.loads(reknit("connect", "opencode", "--model", AWKWARD).stdout)
    provider = settings["provider"]["reknit"]
    assert (settings["model"], list(provider["models"])) == (f"reknit/{AWKWARD}", [AWKWARD])
    assert provider["options"] == {"baseURL": "http://127.0.0.1:8787/v1", "apiKey": "{env:OPENAI_API_KEY}"}


def test_claude_keeps_its_own_model_unless_one_is_given(reknit):
    plain = {
        "ANTHROPIC_BASE_URL": "http://127.0.0.1:8787",
        "CLAUDE_CODE_GATEWAY_HINT_HEADERS": "1",
        "CLAUDE_ENABLE_STREAM_WATCHDOG": "0",
        "ENABLE_TOOL_SEARCH": "true",
    }
    assert json.loads(reknit("connect", "claude").stdout) == {"env": plain}
    assert "settings.json" in reknit("connect", "claude", "--login").stderr
    assert exported(reknit("connect", "claude", "--shell").stdout) == plain
    assert exported(reknit("connect", "claude", "--shell", "--model", AWKWARD).stdout) == plain | {
        "ANTHROPIC_MODEL": AWKWARD
    }


@pytest.mark.parametrize("host", ["codex", "opencode"])
def test_a_missing_model_is_pointed_out(reknit, host):
    result = reknit("connect", host)
    assert '"MODEL"' in result.stdout
    assert "Replace MODEL" in result.stderr


@pytest.mark.parametrize("ending", ["", "/", "/v1", "/v1/"])
def test_the_version_is_in_the_address_only_where_the_host_needs_it(reknit, ending):
    url = f"http://localhost:9000{ending}"
    assert '"http://localhost:9000/v1"' in reknit("connect", "codex", "--url", url).stdout
    assert (
        exported(reknit("connect", "claude", "--shell", "--url", url).stdout)["ANTHROPIC_BASE_URL"]
        == "http://localhost:9000"
    )


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        *(("--url", url) for url in ("localhost:8787", "http://", "http://[", "http://localhost:port")),
        *(("--url", url) for url in ("http://me:secret@localhost", "http://localhost?a", "http://local\nhost")),
        *(("--model", model) for model in ("", "two\nlines")),
    ],
)
def test_bad_input_is_wrong_usage_and_prints_no_settings(reknit, flag, value):
    result = reknit("connect", "codex", flag, value, exits=2)
    assert (result.stdout, flag in result.stderr) == ("", True)


def test_an_unknown_host_is_told_the_known_ones(reknit):
    assert "opencode" in reknit("connect", "vim", exits=2).stderr
