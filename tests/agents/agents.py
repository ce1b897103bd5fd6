"""The real agents: how each is started, and set up to talk to a given address."""

import base64
import json
import os
import shlex
from datetime import UTC, datetime
from pathlib import Path

CREDENTIAL, ACCOUNT = "dummy-credential", "dummy-account"
CLAIMS = {"https://api.openai.com/auth": {"chatgpt_plan_type": "plus", "chatgpt_account_id": ACCOUNT}}
PLAN_TOKEN = f"e30.{base64.urlsafe_b64encode(json.dumps(CLAIMS).encode()).decode().rstrip('=')}.{CREDENTIAL}"
INSTALLED = Path(os.environ.get("AGENTS_FOLDER", ".agents"))


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


class Agent:
    """`settings` are what a user with no proxy would write, in the form that `reknit connect` prints.

    `set_up` saves either kind in a scratch home, turns off all that would call home, and returns the environment.
    """

    base = "/v1"

    def __init__(self, idle_limit=None):
        self.idle_limit = idle_limit  # ms of silence after which it hangs up, in place of its own limit

    def __str__(self):
        return self.name


class Codex(Agent):
    name = "codex"
    command = "codex exec --skip-git-repo-check -s danger-full-access"
    resume = "resume --last"

    def shell(self, command):
        return {"name": "exec_command", "arguments": {"cmd": command, "yield_time_ms": 30_000}}

    def settings(self, url):
        return f"""
            model = "stand-in"
            model_provider = "mine"
            [model_providers.mine]
            name = "mine"
            base_url = "{url}{self.base}"
            env_key = "OPENAI_API_KEY"
            wire_api = "responses"
        """

    def set_up(self, home, settings):
        features = ("plugins", "apps", "api_key_model_discovery", "daemon_auto_start")
        off = ("check_for_update_on_startup", "analytics.enabled", "feedback.enabled")
        quiet = "".join(f"{key} = false\n" for key in (*off, *(f"features.{each}" for each in features)))
        idle = f"stream_idle_timeout_ms = {self.idle_limit}" if self.idle_limit else ""
        write(home / ".codex/config.toml", quiet + settings + idle)
        return self.log_in(home)

    def log_in(self, home):
        return {"OPENAI_API_KEY": CREDENTIAL}


class CodexOnAPlan(Codex):
    base = "/backend-api/codex"

    def __str__(self):
        return "codex_plan"

    def settings(self, url):
        # Under one name, Codex would take the models' address for the accounts', and insist on HTTPS.
        return f"""
            model = "stand-in"
            openai_base_url = "{url}{self.base}"
            chatgpt_base_url = "{url.replace("127.0.0.1", "localhost")}/backend-api"
        """

    def log_in(self, home):
        tokens = {"id_token": PLAN_TOKEN, "access_token": CREDENTIAL, "refresh_token": "dummy", "account_id": ACCOUNT}
        login = {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": datetime.now(UTC).isoformat()}
        write(home / ".codex/auth.json", json.dumps(login))
        return {}


class Claude(Agent):
    name = "claude"
    interactive = "claude --allowedTools Bash --permission-mode default"
    command = f"{interactive} -p"
    resume = "-c"
    login = "ANTHROPIC_API_KEY"

    def shell(self, command):
        return {"name": "Bash", "arguments": {"command": command}}

    def settings(self, url):
        return f"export ANTHROPIC_BASE_URL={url}"

    def set_up(self, home, settings):
        exported = dict(shlex.split(line)[1].split("=", 1) for line in settings.splitlines())
        if self.idle_limit:
            exported |= {f"CLAUDE_{each}_IDLE_TIMEOUT_MS": str(self.idle_limit) for each in ("STREAM", "BYTE_STREAM")}
        off = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY")
        return {self.login: CREDENTIAL} | exported | dict.fromkeys((*off, "DISABLE_ERROR_REPORTING"), "1")


class ClaudeOnAPlan(Claude):
    login = "CLAUDE_CODE_OAUTH_TOKEN"

    def __str__(self):
        return "claude_plan"


class OpenCode(Agent):
    name = "opencode"
    command = "opencode run --pure --title test"
    resume = "-c"

    def shell(self, command):
        return {"name": "bash", "arguments": {"command": command, "description": "A test"}}

    def settings(self, url):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": url + self.base, "apiKey": "{env:OPENAI_API_KEY}"},
            "models": {"stand-in": {"limit": {"context": 100_000, "output": 8000}}},
        }
        return json.dumps({"model": "mine/stand-in", "provider": {"mine": provider}})

    def set_up(self, home, settings):
        folder, config = home / ".config/opencode", json.loads(settings)
        for provider in config["provider"].values():
            provider["options"] |= {"chunkTimeout": self.idle_limit} if self.idle_limit else {}
        quiet = {"autoupdate": False, "share": "disabled", "enabled_providers": list(config["provider"])}
        write(folder / "opencode.json", json.dumps(config | quiet | {"permission": {"bash": "allow"}}))
        # Unless its plugin package seems to be there, it starts to install it.
        package = {"dependencies": {"@opencode-ai/plugin": "1.19.5"}}
        write(folder / "package.json", json.dumps(package))
        write(folder / "package-lock.json", json.dumps({"packages": {"": package}}))
        (folder / "node_modules").mkdir()
        off = (f"OPENCODE_DISABLE_{each}" for each in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"))
        return {"OPENAI_API_KEY": CREDENTIAL, "npm_config_offline": "true"} | dict.fromkeys(off, "1")


class Pi(Agent):
    name = "pi"
    command = "pi -p"
    resume = "-c"
    key = "$OPENAI_API_KEY"
    programs = INSTALLED / "current/node_modules/.bin"

    def __init__(self, idle_limit=None, api="openai-completions", flags=""):
        super().__init__(idle_limit)
        self.api, self.command = api, f"{self.command} {flags}"

    def shell(self, command):
        return {"name": "bash", "arguments": {"command": command}}

    def settings(self, url):
        base = "" if self.api == "anthropic-messages" else self.base
        provider = {"baseUrl": url + base, "api": self.api, "apiKey": self.key}
        return json.dumps({"providers": {"mine": provider | {"models": [{"id": "stand-in"}]}}})

    def set_up(self, home, settings):
        if settings:
            (provider,) = json.loads(settings)["providers"]
            idle = {"retry": {"provider": {"timeoutMs": self.idle_limit}}} if self.idle_limit else {}
            chosen = {"defaultProvider": provider, "defaultModel": "stand-in"}
            compacts_anything = {"compaction": {"keepRecentTokens": 1}}
            write(home / ".pi/agent/models.json", settings)
            write(home / ".pi/agent/settings.json", json.dumps(chosen | idle | compacts_anything))
        path = f"{self.programs}:{os.environ['PATH']}"
        return {"OPENAI_API_KEY": CREDENTIAL, "PI_OFFLINE": "1", "PI_TELEMETRY": "0", "PATH": path}


class OldPi(Pi):
    key = "OPENAI_API_KEY"
    programs = INSTALLED / "node_modules/.bin"

    def __str__(self):
        return "old_pi"


class Gemini(Agent):
    """Its `settings` are the lines of its .env file, or else its kind of login."""

    name = "gemini"
    base = "/v1beta"
    command = f"{INSTALLED}/gemini/node_modules/.bin/gemini --yolo -m gemini-2.5-pro -p"

    def shell(self, command):
        return {"name": "run_shell_command", "arguments": {"command": command, "description": "A test"}}

    def settings(self, url):
        return f"export GOOGLE_GEMINI_BASE_URL={url}"

    def set_up(self, home, settings):
        login, variables = ("gemini-api-key", settings) if "=" in settings else (settings, "")
        write(home / ".gemini/.env", variables)
        config = {
            "security": {"auth": {"selectedType": login}, "folderTrust": {"enabled": False}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
        }
        write(home / ".gemini/settings.json", json.dumps(config))
        return {"GEMINI_API_KEY": CREDENTIAL}


GEMINI = Gemini()
AGENTS = CODEX, CLAUDE, OPENCODE, PI, OLD_PI = Codex(), Claude(), OpenCode(), Pi(), OldPi()
ON_PLANS = (CodexOnAPlan(), ClaudeOnAPlan())
