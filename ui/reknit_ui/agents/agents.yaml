# What `reknit run` and `reknit connect` know about each agent. table.py describes the keys, and scope.py the values.

codex:
  untouched: [login, logout, mcp, plugin, completion, update, features, help, --help, -h, --version, -V]
  flags: {profile: [-p, --profile], oss: [--oss], remote: [--remote, --cloud], no_config: [--ignore-user-config]}
  home: ["{env.CODEX_HOME}", "{user}/.codex"]
  reads:
    - {file: /etc/codex/config.toml}
    - {file: "{home}/config.toml", if: {flag.no_config: false}}
    - {file: "{home}/{flag.profile}.config.toml"}
    - {pairs: [-c, --config]}
    - {file: "{home}/auth.json", into: login}
  obstacle:
    - {if: {flag.remote: true}, then: "its model requests would be made on another machine"}
    - {if: {flag.oss: true}, then: "--oss finds its server by itself. Name that server as a provider in config.toml"}
  chosen: ["{config.profiles.[flag.profile].model_provider}", "{config.model_provider}", openai]
  let:
    own: "{config.model_providers.[provider]}"
    # Codex lets nothing be changed in its built-in provider but the address. A copy of it can retry for longer, but
    # `codex resume` lists only the threads of the provider in use. So only a policy with no limit gets the copy.
    target:
      - {if: {provider: openai, policy.is_endless: true}, then: reknit}
      - "{provider}"
  base:
    - "{own.base_url}"
    - if: {provider: openai}
      then: "{config.openai_base_url}"
    - if: {own: false, provider: [ollama, lmstudio, "amazon-bedrock*"]}
      cannot: "nothing in the built-in provider `{provider}` can be changed. Define your own in config.toml"
    - if: {login.tokens: true, login.OPENAI_API_KEY: false, env.CODEX_API_KEY: false}
      then: https://chatgpt.com/backend-api/codex
    - "{env.OPENAI_BASE_URL}"
    - {if: {login.OPENAI_API_KEY: true}, then: https://api.openai.com/v1}
    - {if: {env.CODEX_API_KEY: true}, then: https://api.openai.com/v1}
    - {if: {own.env_key: true}, then: https://api.openai.com/v1}
    - cannot: >-
        {home}/auth.json holds no login. Run `codex login`. If the login is in a keyring, say which kind it is with
        --upstream chatgpt or --upstream openai
  ca_file: "{env.CODEX_CA_CERTIFICATE}"
  passes: {pairs: -c}
  sets:
    - if: {target: openai}
      config: {openai_base_url: "{url}"}
    - if: {provider: openai, target: reknit}
      config: &codex-login
        model_provider: reknit
        model_providers:
          reknit:
            name: OpenAI    # Codex picks its features, such as remote compaction, by this name
            wire_api: responses
            requires_openai_auth: true
            supports_standalone_web_search: true
            env_http_headers: {OpenAI-Organization: OPENAI_ORGANIZATION, OpenAI-Project: OPENAI_PROJECT}
    - unless: {target: openai}
      config: {model_providers: {"{target}": {base_url: "{url}"}}}
    - unless: {target: openai}
      if: {policy.recovers: true, own.stream_max_retries: false}
      config: {model_providers: {"{target}": {stream_max_retries: 100}}}    # its most; the policy says when to stop
  connect:
    format: toml
    advice: Put this in ~/.codex/config.toml, the first two lines above any table.
    key:
      advice: Set OPENAI_API_KEY.
      config:
        model: "{model}"
        model_provider: reknit
        model_providers: {reknit: {name: reknit, env_key: OPENAI_API_KEY, wire_api: responses}}
    login:
      advice: Start the proxy with --upstream chatgpt.
      path: /backend-api/codex
      config: {<<: *codex-login, model: "{flag.model}"}

claude:
  untouched: [auth, mcp, plugin, install, update, setup-token, --help, -h, --version, -v]
  flags: {print: [-p, --print]}
  home: ["{env.CLAUDE_CONFIG_DIR}", "{user}/.claude"]
  reads:
    - {file: ["{env.CLAUDE_CONFIG_DIR}/.claude.json", "{user}/.claude.json"], into: state}
    - {file: "{home}/settings.json"}
    - {file: "{cwd}/.claude/settings.json", into: project, unless: {is_at_home: true}}
    - {file: "{cwd}/.claude/settings.local.json", into: project}
    - {flag: --settings, into: given}
    - {file: /etc/claude-code/managed-settings.json, into: managed}
    - {file: /Library/Application Support/ClaudeCode/managed-settings.json, into: managed}
  variables: [state.env, config.env, project.env, given.env, managed.env]
  obstacle:
    - {if: {env.CLAUDE_CODE_USE_BEDROCK: &on ["1", "true"]}, then: "Reknit does not speak Bedrock's API"}
    - {if: {env.CLAUDE_CODE_USE_VERTEX: *on}, then: "Reknit does not speak Vertex's API"}
    - {if: {env.CLAUDE_CODE_USE_FOUNDRY: *on}, then: "CLAUDE_CODE_USE_FOUNDRY makes it ignore ANTHROPIC_BASE_URL"}
    - {if: {env.CLAUDE_CODE_CLIENT_CERT: true}, then: "Reknit cannot present the certificate of CLAUDE_CODE_CLIENT_CERT"}
    - {if: {managed.env.ANTHROPIC_BASE_URL: true}, then: "managed settings fix its base URL"}
  chosen: anthropic
  base:
    # Claude Code itself sends no key to a project's address before the user has trusted that project.
    - if:
        project.env.ANTHROPIC_BASE_URL: true
        state.projects.[cwd].hasTrustDialogAccepted: false
        flag.print: false
      cannot: >-
        this project's settings name the upstream {project.env.ANTHROPIC_BASE_URL}. If you trust it with your key, give
        it with --upstream
    - "{env.ANTHROPIC_BASE_URL}"
    - https://api.anthropic.com
  adds_v1: true
  ca_file: "{env.NODE_EXTRA_CA_CERTS}"
  passes: {flag: --settings}
  sets:
    - env: {ANTHROPIC_BASE_URL: "{url}"}
      defaults: {CLAUDE_CODE_GATEWAY_HINT_HEADERS: "1"}    # labels turns and compaction requests
    - if: {overruled.ANTHROPIC_BASE_URL: true}
      config: {env: {ANTHROPIC_BASE_URL: "{url}"}}
    - if: {policy.recovers: true}
      defaults: {CLAUDE_ENABLE_STREAM_WATCHDOG: "0"}    # it hangs up after ten minutes of keep-alives
    - if: {base: ["https://api.anthropic.com", "https://api.anthropic.com/*"]}
      unless: {policy.is_on_cursor: true}
      defaults: {ENABLE_TOOL_SEARCH: "true"}    # any other base URL turns it off
  connect:
    format: exports
    advice: >-
      Run this in the shell that starts Claude Code. Leave out ENABLE_TOOL_SEARCH if the upstream is not Anthropic.
    base: https://api.anthropic.com
    key: {advice: Set ANTHROPIC_API_KEY., env: {ANTHROPIC_MODEL: "{flag.model}"}}
    login:
      advice: Leave ANTHROPIC_API_KEY unset, and start the proxy with --upstream anthropic.
      env: {ANTHROPIC_MODEL: "{flag.model}"}

opencode:
  untouched: [auth, providers, mcp, upgrade, uninstall, completion, --help, -h, --version, -v]
  flags: {model: [-m, --model], dir: [--dir], attach: [--attach, attach]}
  home: ["{env.XDG_CONFIG_HOME}/opencode", "{user}/.config/opencode"]
  reads:
    - {file: "{home}/config.json"}
    - {file: "{home}/opencode.json*"}
    - {file: "{env.OPENCODE_CONFIG}"}
    - {file: "opencode.json*", above: &project ["{flag.dir}", "{cwd}"], if: &in-projects {env.OPENCODE_DISABLE_PROJECT_CONFIG: false}}
    - {file: ".opencode/opencode.json*", above: *project, if: *in-projects}
    - {file: "{user}/.opencode/opencode.json*"}
    - {file: "{env.OPENCODE_CONFIG_DIR}/opencode.json*"}
    - {variable: OPENCODE_CONFIG_CONTENT}
    - {file: ["{env.XDG_DATA_HOME}/opencode/auth.json", "{user}/.local/share/opencode/auth.json"], into: login}
    - into: catalog    # for a first start, before it has fetched its own
      known:
        openai: {npm: "@ai-sdk/openai", env: [OPENAI_API_KEY]}
        anthropic: {npm: "@ai-sdk/anthropic", env: [ANTHROPIC_API_KEY]}
    - into: catalog
      file: ["{env.OPENCODE_MODELS_PATH}", "{env.XDG_CACHE_HOME}/opencode/models.json", "{user}/.cache/opencode/models.json"]
  expands: '(?:\{env:|\$\{)(\w+)\}'
  obstacle:
    - {if: {flag.attach: true}, then: "the server that it attaches to makes the model requests. Run that server with Reknit"}
  chosen: ["{flag.model}", "{config.model}"]
  providers: [config.provider, catalog]
  let:
    own: "{config.provider.[provider]}"
    listed: "{catalog.[provider]}"
    key_variable: "{listed.env.0}"
    package: ["{own.npm}", "{listed.npm}", "@ai-sdk/openai-compatible"]
  base:
    - if: {own: false, "login.[provider]": false, "env.[key_variable]": false}    # naming it would switch it on
      cannot: "no key or login was found for `{provider}`"
    - unless: {package: ["@ai-sdk/openai-compatible", "@ai-sdk/openai", "@ai-sdk/anthropic", "@openrouter/ai-sdk-provider"]}
      cannot: "Reknit does not know the API of `{provider}` ({package})"
    - "{own.options.baseURL}"
    - if: {"login.[provider].type": [oauth, wellknown]}
      cannot: "its login to `{provider}` picks the address by itself"
    - if: {own.models.*.provider.api: true}
      cannot: &scattered "the models of `{provider}` have addresses of their own"
    - "{own.api}"
    - {if: {listed.models.*.provider.api: true}, cannot: *scattered}
    - "{listed.api}"
    - {if: {package: "@ai-sdk/openai"}, then: ["{env.OPENAI_BASE_URL}", https://api.openai.com/v1]}
    - {if: {package: "@ai-sdk/anthropic"}, then: ["{env.ANTHROPIC_BASE_URL}", https://api.anthropic.com/v1]}
  ca_file: "{env.NODE_EXTRA_CA_CERTS}"
  passes: {variable: OPENCODE_CONFIG_CONTENT}
  sets:
    - config: {provider: {"{provider}": {options: {baseURL: "{url}"}}}}
  connect:
    format: json
    advice: Merge this into ~/.config/opencode/opencode.json, with your model's own `limit`.
    key:
      advice: Set OPENAI_API_KEY.
      config:
        model: "reknit/{model}"
        provider:
          reknit:
            npm: "@ai-sdk/openai-compatible"
            options: {apiKey: "{env:OPENAI_API_KEY}"}
            models: {"{model}": {limit: {context: 100000, output: 8000}}}

pi:
  untouched: [install, remove, uninstall, update, list, config, --help, -h, --version, -v]
  flags: {provider: [--provider], model: [--model]}
  home: ["{env.PI_CODING_AGENT_DIR}", "{user}/.pi/agent"]
  reads:
    - {file: "{home}/settings.json"}
    - {file: "{cwd}/.pi/settings.json"}
    - into: catalog    # the built-in providers whose models share one address, on an API that Reknit speaks
      known:
        anthropic: {baseUrl: "https://api.anthropic.com", api: anthropic-messages}
        openai: {baseUrl: "https://api.openai.com/v1"}
        openai-codex: {baseUrl: "https://chatgpt.com/backend-api"}
        openrouter: {baseUrl: "https://openrouter.ai/api/v1"}
        deepseek: {baseUrl: "https://api.deepseek.com"}
        groq: {baseUrl: "https://api.groq.com/openai/v1"}
        cerebras: {baseUrl: "https://api.cerebras.ai/v1"}
        xai: {baseUrl: "https://api.x.ai/v1"}
        zai: {baseUrl: "https://api.z.ai/api/coding/paas/v4"}
    - {file: "{home}/models.json", into: custom}
  chosen:
    - "{flag.provider}"
    - {if: {flag.model: true}, then: [{if: {flag.model: "*/*"}, then: "{flag.model}"}, ""]}
    - "{config.defaultProvider}"
  providers: [custom.providers, catalog]
  let:
    own: "{custom.providers.[provider]}"
    api: ["{own.api}", "{own.models.0.api}", "{catalog.[provider].api}", openai-completions]
  base:
    - unless: {api: ["openai-*", anthropic-messages]}
      cannot: "Reknit does not speak the API of `{provider}` ({api})"
    - {if: {own.models.*.baseUrl: true}, cannot: *scattered}
    - "{own.baseUrl}"
    - "{catalog.[provider].baseUrl}"
  adds_v1: {if: {api: anthropic-messages}, then: true}
  reads_host: true
  ca_file: "{env.NODE_EXTRA_CA_CERTS}"
  passes: {variable: REKNIT_PI_PROVIDERS, arguments: [--extension, "{here}/pi.mjs"]}
  sets:
    - config: {providers: {"{provider}": {baseUrl: "{url}"}}}
  connect:
    format: json
    advice: Merge this into ~/.pi/agent/models.json, and start pi with --provider reknit.
    key:
      advice: Set OPENAI_API_KEY.
      config: {providers: {reknit: {api: openai-completions, apiKey: OPENAI_API_KEY, models: [{id: "{model}"}]}}}

"*":    # any other command
  reads:
    - into: apis
      known:
        openai: {variable: OPENAI_BASE_URL, usual: "https://api.openai.com/v1"}
        anthropic: {variable: ANTHROPIC_BASE_URL, usual: "https://api.anthropic.com", adds_v1: true}
  providers: [apis]
  let:
    variable: "{apis.[provider].variable}"
  base: ["{env.[variable]}", "{apis.[provider].usual}"]
  adds_v1: "{apis.[provider].adds_v1}"
  sets:
    - env: {"{variable}": "{url}"}
