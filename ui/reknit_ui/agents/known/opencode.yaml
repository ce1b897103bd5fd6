# OpenCode. ../table.py describes the keys, and ../scope.py the values.

untouched: [attach, auth, providers, mcp, upgrade, uninstall, completion, --help, -h, --version, -v]
flags: {model: [-m, --model], dir: [--dir], attach: [--attach]}
home: ["{env.XDG_CONFIG_HOME}/opencode", "{user}/.config/opencode"]
allows_comments: true
reads:
  - {file: "{home}/config.json"}
  - {file: "{home}/opencode.json*"}
  - {file: "{env.OPENCODE_CONFIG}"}
  - &project
    file: "opencode.json*"
    above: ["{flag.dir}", "{cwd}"]
    if: {env.OPENCODE_DISABLE_PROJECT_CONFIG: false}
  - {<<: *project, file: ".opencode/opencode.json*"}
  - {file: "{user}/.opencode/opencode.json*"}
  - {file: "{env.OPENCODE_CONFIG_DIR}/opencode.json*"}
  - {variable: OPENCODE_CONFIG_CONTENT}
  - {file: ["{env.XDG_DATA_HOME}/opencode/auth.json", "{user}/.local/share/opencode/auth.json"], into: login}
  - into: catalog    # for a first start, before it has fetched its own
    known:
      openai: {npm: "@ai-sdk/openai", env: [OPENAI_API_KEY]}
      anthropic: {npm: "@ai-sdk/anthropic", env: [ANTHROPIC_API_KEY]}
  - into: catalog
    file:
      - "{env.OPENCODE_MODELS_PATH}"
      - "{env.XDG_CACHE_HOME}/opencode/models.json"
      - "{user}/.cache/opencode/models.json"
expands: '(?:\{env:|\$\{)(\w+)\}'
obstacle:
  if: {flag.attach: true}
  then: the server that it attaches to makes the model requests. Run that server with Reknit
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
  - unless: {package: ["@ai-sdk/openai*", "@ai-sdk/anthropic", "@openrouter/ai-sdk-provider"]}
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
