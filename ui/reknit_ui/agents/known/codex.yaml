# Codex. ../table.py describes the keys, and ../scope.py the values.

untouched: [login, logout, mcp, plugin, completion, update, features, sandbox, doctor, archive, unarchive, delete, help,
  --help, -h, --version, -V]
flags: {profile: [-p, --profile], oss: [--oss], remote: [--remote, --cloud], no_config: [--ignore-user-config]}
home: ["{env.CODEX_HOME}", "{user}/.codex"]
reads:
  - {file: /etc/codex/config.toml}
  - {file: "{home}/config.toml", if: {flag.no_config: false}}
  - {file: "{home}/{flag.profile}.config.toml"}
  - &pairs {pairs: [-c, --config]}
  - {file: "{home}/auth.json", into: login}
obstacle:
  - {if: {flag.remote: true}, then: "its model requests would be made on another machine"}
  - {if: {flag.oss: true}, then: "--oss finds its server by itself. Name that server as a provider in config.toml"}
chosen: ["{config.profiles.[flag.profile].model_provider}", "{config.model_provider}", openai]
let:
  own: "{config.model_providers.[provider]}"
  kind:
    - {if: {env.CODEX_API_KEY: true, first: [exec, e]}, then: apikey}
    - "{login.auth_mode}"
    - {if: {login.tokens: true, login.OPENAI_API_KEY: false}, then: chatgpt}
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
  - if: {kind: "chatgpt*"}
    then: https://chatgpt.com/backend-api/codex
  - "{env.OPENAI_BASE_URL}"
  - {if: {login.OPENAI_API_KEY: true}, then: https://api.openai.com/v1}
  - {if: {env.CODEX_API_KEY: true}, then: https://api.openai.com/v1}
  - {if: {own.env_key: true}, then: https://api.openai.com/v1}
  - cannot: >-
      {home}/auth.json holds no login. Run `codex login`. If the login is in a keyring, say which kind it is with
      --upstream chatgpt or --upstream openai
ca_file: "{env.CODEX_CA_CERTIFICATE}"
passes: *pairs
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
