# What `reknit run` knows of providers, agents and tools. A `*` stands for any text, and case does not matter.
# A gap here leaves a call unprotected. Without --upstream or --config, no entry changes where one goes.

# TLS is opened for these, on port 443.
providers:
  - api.openai.com
  - "*.api.openai.com"
  - chatgpt.com
  - "*.chatgpt.com"
  - api.anthropic.com
  - "*.openai.azure.com"
  - "*.services.ai.azure.com"
  - "*.cognitiveservices.azure.com"
  - bedrock-runtime*.amazonaws.com
  - bedrock-mantle.*.api.aws
  - "*aiplatform.googleapis.com"
  - aiplatform.*.rep.googleapis.com
  - generativelanguage.googleapis.com
  - "*cloudcode-pa.googleapis.com"
  - api*.githubcopilot.com
  - models.github.ai
  - openrouter.ai
  - opencode.ai
  - ai-gateway.vercel.sh
  - gateway.ai.cloudflare.com
  - router.huggingface.co
  - integrate.api.nvidia.com
  - dashscope*.aliyuncs.com
  - open.bigmodel.cn
  - api.cerebras.ai
  - api.deepinfra.com
  - api.deepseek.com
  - api.fireworks.ai
  - api.groq.com
  - api.kimi.com
  - api.minimax.io
  - api.minimaxi.com
  - api.mistral.ai
  - api.moonshot.ai
  - api.moonshot.cn
  - api.together.ai
  - api.together.xyz
  - api.x.ai
  - api.z.ai

# So it is for an address under such a name, in the environment, the command line or a settings file.
address_names: ["*base?url*", "*baseurl*", "*api?base*", "*apibase*", "*api?url*", "*endpoint*", "*ollama_host", api]

# The engine is offered a POST to one of these.
protected_paths: ["*/chat/completions", "*/responses", "*/messages", "*/publishers/anthropic/models/*rawPredict",
  "*/model/*anthropic.*/invoke*", "*/model/arn*/invoke*", "*/models/*generateContent", "/v1internal:*generateContent"]
# Any others of these are model calls too, in APIs that pass as they came. None of them is sent to an --upstream.
unprotected_paths: ["*generateContent", "*rawPredict", "*/model/*/invoke*", "*/model/*/converse*", "*/v1/completions"]
# With --upstream or --config, a path that holds one of these goes there too.
api_paths: [/chat/completions, /responses, /messages, /models, /embeddings]
# A request with such a header is signed, and cannot be changed or sent again,
signatures: ["authorization: aws4-*", "authorization: *signature=*", "signature: *", "dpop: *"]
# unless its `authorization` is one of these, which the engine keeps whole.
kept_signatures: ["aws4-* credential=*, signedheaders=*, signature=*"]

# Each names a file of certificates. The first two are always set, and the others extended if they are set: they would
# overrule what a tool's own settings say.
trust_variables: [SSL_CERT_FILE, NODE_EXTRA_CA_CERTS, CODEX_CA_CERTIFICATE, REQUESTS_CA_BUNDLE, CURL_CA_BUNDLE,
  AWS_CA_BUNDLE, DENO_CERT, GRPC_DEFAULT_SSL_ROOTS_FILE_PATH]
# A command line like these has a trust store of its own, so its connections are never opened.
own_trust: ["git *", "git-remote-*", "java *", "wget *", "npm *", "cargo *", "curl* --cacert *", "curl* --capath *",
  "curl* --pinnedpubkey *"]

# For every command, unless the user has set them.
variables:
  NODE_USE_ENV_PROXY: "1"    # Node's own fetch ignores HTTPS_PROXY without it
# Also, unless Reknit only observes.
variables_for_recovery:
  CLAUDE_ENABLE_STREAM_WATCHDOG: "0"    # Claude Code hangs up after ten minutes of keep-alives

# For programs that ignore HTTPS_PROXY, with the path that their SDKs expect of a base URL.
base_urls: {OPENAI_BASE_URL: /v1, ANTHROPIC_BASE_URL: ""}
# Claude Code fetches its managed settings only from this address, so a variable that holds it stays as it is.
never_pointed: [api.anthropic.com]

# These follow HTTPS_PROXY, so no base URL is changed for them. Their `settings`, and `project` files in the working
# folder and above, are searched for model addresses. A JSON or .env file may also name an office's proxy.
agents:
  claude:
    settings:
      - ~/.claude/settings.json
      - $CLAUDE_CONFIG_DIR/settings.json
      - /etc/claude-code/managed-settings.json
      - /Library/Application Support/ClaudeCode/managed-settings.json
    project: [.claude/settings*.json]
    settings_flag: --settings    # the `env` of its settings beats the environment, and this flag's beats both
    falls_back_on_http_proxy: true    # for https:// too, if no HTTPS_PROXY is set
  codex:
    settings: [/etc/codex/config.toml, ~/.codex/*.toml, ~/.codex/.env, $CODEX_HOME/*.toml, $CODEX_HOME/.env]
    project: [.codex/config.toml]
    overrules_proxy: true    # its .env beats the environment, and no flag beats that
  opencode:
    settings: [~/.config/opencode/*.json*, ~/.opencode/opencode.json*, $XDG_CONFIG_HOME/opencode/*.json*,
      $OPENCODE_CONFIG_DIR/opencode.json*, $OPENCODE_CONFIG]
    project: [opencode.json*, .opencode/opencode.json*]
  pi:
    settings: [~/.pi/agent/models.json, ~/.pi/agent/settings.json, $PI_CODING_AGENT_DIR/models.json,
      $PI_CODING_AGENT_DIR/settings.json]
    project: [.pi/settings.json]
    falls_back_on_http_proxy: true
  gemini:
    settings: [~/.gemini/settings.json, ~/.gemini/.env]
    project: [.gemini/.env, .env, .env.local]
    falls_back_on_http_proxy: true
# What agents' settings call HTTPS_PROXY, besides that.
proxy_names: [httpProxy, proxy]
