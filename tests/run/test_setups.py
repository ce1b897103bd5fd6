"""What `reknit run` makes of each agent's own settings."""

import json
import re
import shlex
import tomllib
from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from reknit_ui.agents.providers import providers_of
from reknit_ui.agents.reading import read_setup
from reknit_ui.agents.scope import SetupError, merged
from reknit_ui.agents.table import agent_for
from reknit_ui.cli.proxy_flags import ProxyFlags
from reknit_ui.running.front import Front

CHATGPT, OPENAI, ANTHROPIC = (
    "https://chatgpt.com/backend-api/codex",
    "https://api.openai.com/v1",
    "https://api.anthropic.com",
)
LOGIN = {".codex/auth.json": '{"OPENAI_API_KEY": null, "tokens": {"access_token": "t"}}'}
TEAM = {".codex/config.toml": 'model_provider = "team"\n[model_providers.team]\nbase_url = "https://team.example/api"'}
MOCK = '{"model": "mock/m", "provider": {"mock": {"options": {"baseURL": "https://mock.example/v1"}}}}'
OPENCODE = ".config/opencode/opencode.json"


@dataclass
class Start:
    words: list
    env: dict
    upstreams: dict  # by the address that stands in for each

    def leads_to(self, url):
        origin, path = re.fullmatch(r"(http://127\.0\.0\.1:\d+)(.*)", url).groups()
        return self.upstreams[origin].url_for(f"{path}/x").removesuffix("/x")

    @property
    def codex(self):
        config = {}
        for flag, pair in zip(self.words, self.words[1:], strict=False):
            config = merged(config, tomllib.loads(pair)) if flag == "-c" else config
        return config

    def providers(self, variable, key):
        return json.loads(self.env[variable])[key]


@pytest.fixture
def start(tmp_path, monkeypatch):
    home, project = tmp_path / "home", tmp_path / "home/project"
    (project / ".git").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(project)

    def work_out(command, files=None, env=None, *, is_endless=False, **flags):
        for name, content in (files or {}).items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        words = shlex.split(command)
        agent = agent_for(words[0])
        setup = read_setup(agent, words, env or {})
        providers = providers_of(agent, setup, is_overridden="upstream" in flags or "key_env" in flags)
        front = Front.open(providers, ProxyFlags(data_dir=tmp_path, **flags), 0)
        words, variables = front.pointing(agent, setup, is_endless=is_endless).applied(agent, setup, words, lifetime)
        origins = [f"http://127.0.0.1:{each.getsockname()[1]}" for each in front.listeners]
        for listener in front.listeners:
            listener.close()
        return Start(words, variables, dict(zip(origins, front.config.upstreams, strict=True)))

    with ExitStack() as lifetime:
        yield work_out


@pytest.mark.parametrize(
    ("files", "env", "expected"),
    [
        (LOGIN, {}, CHATGPT),
        (LOGIN, {"OPENAI_API_KEY": "k", "OPENAI_BASE_URL": "https://other.example"}, CHATGPT),
        (LOGIN, {"CODEX_API_KEY": "k"}, OPENAI),
        ({".codex/auth.json": '{"auth_mode": "chatgpt", "OPENAI_API_KEY": "old", "tokens": {}}'}, {}, CHATGPT),
        (LOGIN | {".codex/config.toml": 'openai_base_url = "https://eu.example/c"'}, {}, "https://eu.example/c"),
        ({".codex/auth.json": '{"OPENAI_API_KEY": "k"}'}, {}, OPENAI),
        ({}, {"OPENAI_BASE_URL": "https://gateway.example/openai/"}, "https://gateway.example/openai"),
        ({"elsewhere/auth.json": LOGIN[".codex/auth.json"]}, {"CODEX_HOME": "../elsewhere"}, CHATGPT),
    ],
)
def test_codex_keeps_its_built_in_provider_and_so_its_list_of_threads(start, files, env, expected):
    started = start("/usr/bin/codex exec hello", files, env)
    assert list(started.codex) == ["openai_base_url"]
    assert started.leads_to(started.codex["openai_base_url"]) == expected
    assert started.words[-2:] == ["exec", "hello"]


def test_an_endless_policy_gets_a_copy_of_that_provider_which_retries_for_longer(start):
    started = start("codex", LOGIN, is_endless=True)
    provider = started.codex["model_providers"][started.codex["model_provider"]]
    assert (provider["name"], provider["requires_openai_auth"], provider["stream_max_retries"]) == ("OpenAI", True, 100)
    assert provider["base_url"].endswith("/backend-api/codex")
    assert started.leads_to(provider["base_url"]) == CHATGPT


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("codex", "https://team.example/api"),
        ("codex -p night", "https://night.example"),
        ("codex exec --profile=night", "https://night.example"),
        ("""codex exec -c 'model_providers.team.base_url="https://flag.example"' hello""", "https://flag.example"),
        ("codex exec -- -pnight", "https://team.example/api"),
    ],
)
def test_codex_with_a_provider_of_its_own(start, command, expected):
    night = {".codex/night.config.toml": '[model_providers.team]\nbase_url = "https://night.example"'}
    started = start(command, TEAM | night)
    provider = started.codex["model_providers"]["team"]
    assert (started.leads_to(provider["base_url"]), provider["stream_max_retries"]) == (expected, 100)


def test_a_codex_provider_may_have_a_dot_in_its_name(start):
    config = 'model_provider = "llama.cpp"\n[model_providers."llama.cpp"]\nbase_url = "http://localhost:8080/v1"'
    started = start("codex", {".codex/config.toml": config})
    assert started.words[2].startswith("model_providers={")
    assert started.leads_to(started.codex["model_providers"]["llama.cpp"]["base_url"]) == "http://localhost:8080/v1"


def test_what_the_user_chose_is_kept_and_observing_changes_only_the_address(start):
    limited = {".codex/config.toml": TEAM[".codex/config.toml"] + "\nstream_max_retries = 0"}
    assert list(start("codex", limited).codex["model_providers"]["team"]) == ["base_url"]
    assert list(start("codex", TEAM, observe=True).codex["model_providers"]["team"]) == ["base_url"]
    assert "ENABLE_TOOL_SEARCH" not in start("claude", env={"ENABLE_TOOL_SEARCH": "false"}).env
    assert "CLAUDE_ENABLE_STREAM_WATCHDOG" not in start("claude", observe=True).env


def test_claude_code_has_tool_search_only_where_it_would_have_had_it(start):
    usual, gateway = start("claude"), start("claude", env={"ANTHROPIC_BASE_URL": "https://gateway.example/a"})
    assert (usual.leads_to(usual.env["ANTHROPIC_BASE_URL"]), usual.env["ENABLE_TOOL_SEARCH"]) == (ANTHROPIC, "true")
    assert gateway.leads_to(gateway.env["ANTHROPIC_BASE_URL"]) == "https://gateway.example/a"
    assert "ENABLE_TOOL_SEARCH" not in gateway.env | start("claude", upstream="cursor").env
    assert usual.words == ["claude"]


def test_claude_codes_settings_beat_its_environment_so_ours_must_beat_those(start):
    files = {".claude/settings.json": '{"env": {"ANTHROPIC_BASE_URL": "https://set.example"}}'}
    started = start("""claude --settings '{"model": "m"}' -p hi""", files, {"ANTHROPIC_BASE_URL": "https://no.example"})
    assert started.words[3] == "--settings"
    with open(started.words[4]) as file:  # noqa: PTH123
        settings = json.load(file)
    assert (settings["model"], started.leads_to(settings["env"]["ANTHROPIC_BASE_URL"])) == ("m", "https://set.example")


@pytest.mark.parametrize(("flags", "expected"), [("", "local"), ("--setting-sources user,project", "user")])
def test_claude_codes_settings_are_read_where_it_reads_them(start, monkeypatch, flags, expected):
    places = {".claude/settings.json": "user", "project/.claude/settings.local.json": "local"}
    files = {
        path: json.dumps({"env": {"ANTHROPIC_BASE_URL": f"https://{name}.example"}}) for path, name in places.items()
    }
    start("claude -p", files | {"project/src/a.py": ""})
    monkeypatch.chdir("src")
    started = start(f"claude -p hi {flags}")
    assert started.leads_to(started.env["ANTHROPIC_BASE_URL"]) == f"https://{expected}.example"


def test_a_project_gets_the_key_only_once_it_is_trusted(start, tmp_path):
    files = {"project/.claude/settings.json": '{"env": {"ANTHROPIC_BASE_URL": "https://project.example"}}'}
    with pytest.raises(SetupError, match="If you trust it"):
        start("claude", files)
    trust = {"projects": {str(tmp_path / "home/project"): {"hasTrustDialogAccepted": True}}}
    started = start("claude", {".claude.json": json.dumps(trust)})
    assert started.leads_to(started.env["ANTHROPIC_BASE_URL"]) == "https://project.example"


@pytest.mark.parametrize(
    "files",
    [
        {OPENCODE: MOCK},
        {OPENCODE: b"\xef\xbb\xbf" + MOCK.replace(", ", ",\r\n").encode()},
        {f"{OPENCODE}c": f"// mine\n{MOCK[:-1]}, /* and */ }}"},
        {OPENCODE: MOCK.replace("mock.example", "old.example"), "project/opencode.json": MOCK},
        {OPENCODE: "", "project/.opencode/opencode.jsonc": MOCK, "opencode.json": MOCK.replace("mock.e", "outside.e")},
        {OPENCODE: MOCK.replace("mock.example", "{env:WHERE}")},
    ],
)
def test_opencodes_settings_as_people_keep_them(start, files):
    started = start("opencode run attach the log", files, {"WHERE": "mock.example"})
    providers = started.providers("OPENCODE_CONFIG_CONTENT", "provider")
    assert list(providers) == ["mock"]
    assert started.leads_to(providers["mock"]["options"]["baseURL"]) == "https://mock.example/v1"


def test_each_provider_that_opencode_has_a_key_for_gets_its_own_port(start):
    catalog = {
        name: {"api": f"https://{name}.example/v1", "env": [name.upper()]} for name in ("keyed", "saved", "unused")
    }
    files = {
        ".cache/opencode/models.json": json.dumps(catalog | {"google": {"npm": "@ai-sdk/google", "env": ["KEYED"]}}),
        ".local/share/opencode/auth.json": '{"saved": {"type": "api"}, "openai": {"type": "oauth"}}',
    }
    started = start("opencode", files, {"KEYED": "k", "ANTHROPIC_API_KEY": "k", "OPENCODE_CONFIG_CONTENT": '{"a": 1}'})
    providers = started.providers("OPENCODE_CONFIG_CONTENT", "provider")
    assert {name: started.leads_to(each["options"]["baseURL"]) for name, each in providers.items()} == {
        "anthropic": f"{ANTHROPIC}/v1",
        "keyed": "https://keyed.example/v1",
        "saved": "https://saved.example/v1",
    }
    assert started.providers("OPENCODE_CONFIG_CONTENT", "a") == 1


def test_pi_still_finds_the_upstreams_name_in_its_address(start):
    mine = {"baseUrl": "https://api.deepseek.com/beta", "models": [{"id": "a"}, {"id": "org/b"}]}
    started = start("pi --model org/b -p hello", {".pi/agent/models.json": json.dumps({"providers": {"mine": mine}})})
    url = started.providers("REKNIT_PI_PROVIDERS", "providers")["mine"]["baseUrl"]
    assert ("deepseek.com" in url, started.leads_to(url)) == (True, "https://api.deepseek.com/beta")
    assert (started.words[1], started.words[2].endswith("pi.mjs")) == ("--extension", True)


def test_a_named_upstream_takes_only_the_chosen_providers_traffic(start):
    started = start("opencode", {OPENCODE: MOCK}, {"ANTHROPIC_API_KEY": "k"}, upstream="https://named.example")
    providers = started.providers("OPENCODE_CONFIG_CONTENT", "provider")
    assert list(providers) == ["mock"]
    assert started.leads_to(providers["mock"]["options"]["baseURL"]) == "https://named.example/v1"
    keyring = start("codex", upstream="chatgpt")
    assert keyring.codex["openai_base_url"].endswith("/backend-api/codex")


@pytest.mark.parametrize(
    ("command", "files", "env", "flags", "cause"),
    [
        ("codex", {}, {}, {}, "holds no login"),
        ("codex --oss", LOGIN, {}, {"upstream": "openai"}, "--oss"),
        ("codex", {".codex/config.toml": 'model_provider = "ollama"'}, {}, {}, "built-in provider `ollama`"),
        ("codex", {".codex/config.toml": "model = "}, {}, {}, r"config\.toml cannot be read: Invalid value"),
        ("codex", {".codex/config.toml": "a = 1".encode("utf-16")}, {}, {}, r"config\.toml cannot be read.*utf-8"),
        ("claude", {}, {"CLAUDE_CODE_USE_BEDROCK": "1"}, {}, "Bedrock"),
        ("claude --settings missing.json", {}, {}, {}, r"missing\.json cannot be read"),
        ("claude", {".claude/settings.json": '{"env": {},}'}, {}, {}, r"settings\.json cannot be read: Expecting"),
        ("other", {"project/.env": "A=1\r\nexport OPENAI_BASE_URL='https://a.example'"}, {}, {}, r"\.env file"),
        ("opencode", {}, {}, {}, "none of its providers"),
        ("opencode", {OPENCODE: '{"apiKey": "secret" "b": 1}'}, {}, {}, r"^(?!.*secret).*opencode\.json cannot be"),
        ("opencode -m google/gemini", {OPENCODE: MOCK}, {}, {}, "`google`"),
        ("opencode", {OPENCODE: MOCK.replace("mock.example", "{env:UNSET}")}, {}, {}, "address for `mock`"),
        ("opencode", {}, {"OPENAI_API_KEY": "k", "ANTHROPIC_API_KEY": "k"}, {"upstream": "openai"}, "--model"),
        ("pi --provider google", {}, {}, {}, "`google`"),
        ("other", {}, {"OPENAI_BASE_URL": "localhost:8080"}, {}, "no http://"),
        ("other", {}, {"ANTHROPIC_BASE_URL": "https://me:secret@a.example"}, {}, "^(?!.*secret).*no login"),
        ("other", {}, {}, {"key_env": "HOME"}, "several upstreams"),
    ],
)
def test_a_set_up_that_cannot_be_worked_out_is_refused_with_its_cause(start, command, files, env, flags, cause):
    with pytest.raises(SetupError, match=cause):
        start(command, files, env, **flags)
