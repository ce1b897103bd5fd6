# What `reknit connect` prints: for each agent, the settings for each way of logging in.
# {url} is the proxy's address, and {model} the value of --model. An agent that `has_model` keeps its own without it.

codex:
  format: toml
  advice: >-
    Put this in ~/.codex/config.toml, with the lines before the first table above any table of your own. The command,
    the editor extension and the desktop app all read it.
  ways:
    key:
      advice: Set OPENAI_API_KEY. To use what `codex login` has stored, give --login (ChatGPT) or --stored-key.
      settings:
        model: "{model}"
        model_provider: reknit
        model_providers:
          reknit:
            name: reknit
            env_key: OPENAI_API_KEY
            <<: &codex
              base_url: "{url}/v1"
              wire_api: responses
              stream_max_retries: 100    # its most; the policy says when to stop
    stored-key:
      advice: Start the proxy with --upstream openai.
      has_model: true
      settings:
        model: "{model}"
        model_provider: reknit
        model_providers:
          reknit: &stored
            <<: *codex
            name: OpenAI    # Codex picks its features, such as remote compaction, by this name
            requires_openai_auth: true    # from auth.json or the keyring
            supports_standalone_web_search: true
            env_http_headers: {OpenAI-Organization: OPENAI_ORGANIZATION, OpenAI-Project: OPENAI_PROJECT}
    login:
      advice: Start the proxy with --upstream chatgpt. If `codex login status` names an API key, use --stored-key.
      has_model: true
      settings:
        model: "{model}"
        model_provider: reknit
        model_providers:
          reknit: {<<: *stored, base_url: "{url}/backend-api/codex"}

claude:
  format: json
  advice: >-
    Merge this into ~/.claude/settings.json, which the command and the editor extensions read. For one shell only, use
    `eval "$(reknit connect claude --shell)"`. Leave out ENABLE_TOOL_SEARCH if the upstream is not Anthropic.
  ways:
    key: &claude
      advice: Set ANTHROPIC_API_KEY.
      has_model: true
      settings:
        env:
          ANTHROPIC_BASE_URL: "{url}"
          ANTHROPIC_MODEL: "{model}"
          CLAUDE_CODE_GATEWAY_HINT_HEADERS: "1"    # labels turns and compaction requests
          CLAUDE_ENABLE_STREAM_WATCHDOG: "0"    # it hangs up after ten minutes of keep-alives
          ENABLE_TOOL_SEARCH: "true"    # any other base URL turns it off
    login:
      <<: *claude
      advice: Leave ANTHROPIC_API_KEY unset, and start the proxy with --upstream anthropic.

gemini:
  format: env
  advice: Put this in ~/.gemini/.env. For one shell only, use `eval "$(reknit connect gemini --shell)"`.
  ways:
    key:
      advice: Set GEMINI_API_KEY, and start the proxy with --upstream gemini.
      has_model: true
      settings:
        env: {GOOGLE_GEMINI_BASE_URL: "{url}", GEMINI_MODEL: "{model}"}
    login:
      advice: Start the proxy with --upstream https://cloudcode-pa.googleapis.com.
      has_model: true
      settings:
        env: {CODE_ASSIST_ENDPOINT: "{url}", GEMINI_MODEL: "{model}"}

opencode:
  format: json
  advice: Merge this into ~/.config/opencode/opencode.json, with your model's own `limit`.
  ways:
    key:
      advice: Set OPENAI_API_KEY.
      settings:
        model: "reknit/{model}"
        provider:
          reknit:
            npm: "@ai-sdk/openai-compatible"
            options: {baseURL: "{url}/v1", apiKey: "{env:OPENAI_API_KEY}"}
            models: {"{model}": {limit: {context: 100000, output: 8000}}}

pi:
  format: json
  advice: Merge this into ~/.pi/agent/models.json, and start pi with --provider reknit.
  ways:
    key:
      advice: Set OPENAI_API_KEY.
      settings:
        providers:
          reknit:
            baseUrl: "{url}/v1"
            api: openai-completions
            # Releases differ in how they name a variable, and send the other spelling as the key. All run a command.
            apiKey: "!printenv OPENAI_API_KEY"
            models: [{id: "{model}"}]
