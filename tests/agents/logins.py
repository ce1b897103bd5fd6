"""The agents as people have them: on their default addresses, with a key or a subscription made of dummy tokens."""

import json
from dataclasses import dataclass, field, replace

from agents import (
    ACCOUNT,
    CLAUDE,
    CODEX,
    CREDENTIAL,
    GEMINI,
    OLD_PI,
    OPENCODE,
    PI,
    PLAN_TOKEN,
    Agent,
    CodexOnAPlan,
    write,
)

UNPROTECTED = "went by unprotected"
NEVER = 4_000_000_000_000  # when a token expires, in ms
TOKENS = {"type": "oauth", "access": CREDENTIAL, "refresh": "dummy", "expires": NEVER}
CHATGPT_TOKENS = TOKENS | {"access": PLAN_TOKEN, "accountId": ACCOUNT}
# Or Google's and Amazon's libraries would look for a cloud machine's own account.
NO_CLOUD = {"METADATA_SERVER_DETECTION": "none", "AWS_EC2_METADATA_DISABLED": "true"}


@dataclass
class Login(Agent):
    label: str
    agent: Agent
    host: str  # where its model calls go
    config: str = ""
    flags: str = ""
    files: dict = field(default_factory=dict)  # in its home; OFFICE stands for the office's proxy
    variables: dict = field(default_factory=dict)  # None unsets one
    launcher: str = ""
    warning: str = ""  # what the closing line says, if Reknit cannot protect it
    websockets: bool = True  # whether the provider accepts them
    office: bool = False

    base = "/"

    def __str__(self):
        return self.label

    @property
    def command(self):
        return f"{self.launcher or self.agent.command} {self.flags}"

    def shell(self, command):
        return self.agent.shell(command)

    def settings(self, office):
        return {name: text.replace("OFFICE", office) for name, text in self._texts()}

    def _texts(self):
        return ((name, each if isinstance(each, str) else json.dumps(each)) for name, each in self.files.items())

    def set_up(self, home, settings):
        variables = self.agent.set_up(home, self.config) | NO_CLOUD | self.variables
        for name, text in settings.items():
            write(home / name, text)
        return {name: value.replace("~", str(home)) for name, value in variables.items() if value is not None}

    def but(self, label, files=(), variables=(), **changes):
        return replace(
            self, label=label, files=self.files | dict(files), variables=self.variables | dict(variables), **changes
        )


NO_OPENAI_KEY, NO_ANTHROPIC_KEY = {"OPENAI_API_KEY": None}, {"ANTHROPIC_API_KEY": None}

codex = Login(
    "codex_key",
    CODEX,
    "api.openai.com",
    config='model = "gpt-5.5"\n',
    files={".codex/auth.json": {"auth_mode": "apikey", "OPENAI_API_KEY": CREDENTIAL}},
    variables=NO_OPENAI_KEY,
    websockets=False,
)
codex_plan = Login("codex_plan", CodexOnAPlan(), "chatgpt.com", config=codex.config, websockets=False)

claude = Login("claude_key", CLAUDE, "api.anthropic.com", variables={"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": None})
claude_plan = claude.but(
    "claude_plan",
    files={
        ".claude/.credentials.json": {
            "claudeAiOauth": {
                "accessToken": CREDENTIAL,
                "refreshToken": "dummy",
                "expiresAt": NEVER,
                "scopes": ["user:inference", "user:profile"],
                "subscriptionType": "enterprise",
            }
        }
    },
    variables=NO_ANTHROPIC_KEY,
)
claude_bedrock = claude.but(
    "claude_bedrock",
    host="bedrock-runtime.us-east-1.amazonaws.com",
    variables=NO_ANTHROPIC_KEY
    | {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "us-east-1"}
    | {"AWS_ACCESS_KEY_ID": CREDENTIAL, "AWS_SECRET_ACCESS_KEY": "dummy"},
    flags="--model us.anthropic.claude-sonnet-4-6",
)
claude_bedrock_key = claude_bedrock.but(
    "claude_bedrock_key",
    variables={"AWS_BEARER_TOKEN_BEDROCK": CREDENTIAL, "AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None},
)
claude_vertex = claude.but(
    "claude_vertex",
    host="aiplatform.googleapis.com",
    files={
        "google.json": {"type": "authorized_user"}
        | dict.fromkeys(("client_id", "client_secret", "refresh_token"), "dummy")
    },
    variables=NO_ANTHROPIC_KEY
    | {"CLAUDE_CODE_USE_VERTEX": "1", "CLOUD_ML_REGION": "global", "GOOGLE_APPLICATION_CREDENTIALS": "~/google.json"}
    | dict.fromkeys(("ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT"), "dummy"),
    flags="--model claude-sonnet-4-6",
)

opencode = Login(
    "opencode_key",
    OPENCODE,
    "api.anthropic.com",
    config=json.dumps({"model": "anthropic/claude-sonnet-4-6", "provider": {"anthropic": {"options": {}}}}),
    variables=NO_OPENAI_KEY | {"ANTHROPIC_API_KEY": CREDENTIAL},
)
opencode_plan = Login(
    "opencode_plan",
    OPENCODE,
    "chatgpt.com",
    config=json.dumps({"model": "openai/gpt-5.5", "provider": {"openai": {"options": {}}}}),
    files={".local/share/opencode/auth.json": {"openai": CHATGPT_TOKENS}},
    variables=NO_OPENAI_KEY | {"OPENCODE_DISABLE_DEFAULT_PLUGINS": None},
    websockets=False,
)
opencode_gemini = opencode.but(
    "opencode_gemini",
    host="generativelanguage.googleapis.com",
    config=json.dumps({"model": "google/gemini-2.5-pro", "provider": {"google": {"options": {}}}}),
    variables={"ANTHROPIC_API_KEY": None, "GOOGLE_GENERATIVE_AI_API_KEY": CREDENTIAL},
)

pi = Login("pi_key", PI, "api.openai.com", flags="--model openai/gpt-5.5")
pi_plan = pi.but(
    "pi_plan",
    host="chatgpt.com",
    flags="--model openai-codex/gpt-6.2-sol",
    files={".pi/agent/auth.json": {"openai-codex": CHATGPT_TOKENS}},
    variables=NO_OPENAI_KEY,
    websockets=False,
)
pi_openrouter = pi.but(
    "pi_openrouter",
    host="openrouter.ai",
    flags="--provider openrouter --model anthropic/claude-sonnet-4.6",
    variables=NO_OPENAI_KEY | {"OPENROUTER_API_KEY": CREDENTIAL},
)
pi_gemini = pi.but(
    "pi_gemini",
    host=opencode_gemini.host,
    flags="--model google/gemini-2.5-pro",
    variables=NO_OPENAI_KEY | {"GEMINI_API_KEY": CREDENTIAL},
)

gemini = Login("gemini_key", GEMINI, "generativelanguage.googleapis.com", config="gemini-api-key")
gemini_plan = gemini.but(
    "gemini_plan",
    host="cloudcode-pa.googleapis.com",
    config="oauth-personal",
    files={".gemini/oauth_creds.json": {"access_token": CREDENTIAL, "refresh_token": "dummy", "expiry_date": NEVER}},
    variables={"GEMINI_API_KEY": None},
)
gemini_vertex = gemini.but(
    "gemini_vertex",
    host=claude_vertex.host,
    config="vertex-ai",
    files=claude_vertex.files,
    variables={"GEMINI_API_KEY": None, "GOOGLE_APPLICATION_CREDENTIALS": "~/google.json"}
    | {"GOOGLE_CLOUD_PROJECT": "dummy", "GOOGLE_CLOUD_LOCATION": "global"},
)

LOGINS = (
    codex,
    codex.but("codex_websocket", websockets=True),
    codex.but("codex_beside_another_tool", variables={"OPENAI_BASE_URL": "https://another-tool.example/v1"}),
    codex.but("codex_in_a_script", files={"job.sh": f'{CODEX.command} "$@"\n'}, launcher="sh ../home/job.sh"),
    # That file beats the environment, so Codex goes straight to the office's proxy.
    codex.but(
        "codex_in_an_office", files={".codex/.env": "HTTPS_PROXY=OFFICE\n"}, office=True, warning=".env file sets"
    ),
    codex_plan,
    codex_plan.but("codex_plan_websocket", websockets=True),
    claude,
    claude.but("claude_in_a_script", files={"job.sh": f'{CLAUDE.command} "$@"\n'}, launcher="sh ../home/job.sh"),
    claude.but("claude_in_an_office", files={".claude/settings.json": {"env": {"HTTPS_PROXY": "OFFICE"}}}, office=True),
    claude_plan,
    claude_bedrock,
    claude_bedrock_key,
    claude_vertex,
    opencode,
    opencode_plan,
    opencode_gemini,
    pi,
    pi.but("pi_in_an_office", files={".pi/agent/settings.json": {"httpProxy": "OFFICE"}}, office=True),
    pi_plan,
    pi_plan.but("pi_plan_websocket", websockets=True),
    pi_openrouter,
    pi_gemini,
    pi.but("old_pi_key", agent=OLD_PI),
    gemini,
    gemini_plan,
    gemini_vertex,
)
