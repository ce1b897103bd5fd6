# pi. ../table.py describes the keys, and ../scope.py the values.

untouched: [install, remove, uninstall, update, list, config, --help, -h, --version, -v]
flags: {provider: [--provider], model: [--model]}
home: ["{env.PI_CODING_AGENT_DIR}", "{user}/.pi/agent"]
allows_comments: true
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
  - {if: {custom.providers.*.models.*.id: "{flag.model}"}, then: ""}    # an id can hold a slash too
  - {if: {flag.model: true}, then: [{if: {flag.model: "*/*"}, then: "{flag.model}"}, ""]}
  - "{config.defaultProvider}"
providers: [custom.providers, catalog]
let:
  own: "{custom.providers.[provider]}"
  api: ["{own.api}", "{own.models.0.api}", "{catalog.[provider].api}", openai-completions]
base:
  - unless: {api: ["openai-*", anthropic-messages]}
    cannot: "Reknit does not speak the API of `{provider}` ({api})"
  - {if: {own.models.*.baseUrl: true}, cannot: "the models of `{provider}` have addresses of their own"}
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
    # Releases differ in how they name a variable, and send the other spelling as the key. All of them run a command.
    config: {providers: {reknit: {api: openai-completions, apiKey: "!printenv OPENAI_API_KEY", models: [{id: "{model}"}]}}}
