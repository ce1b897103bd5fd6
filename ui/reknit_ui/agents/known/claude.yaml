# Claude Code. ../table.py describes the keys, and ../scope.py the values.

untouched: [auth, mcp, plugin, install, update, setup-token, --help, -h, --version, -v]
flags: {print: [-p, --print], sources: [--setting-sources]}
home: ["{env.CLAUDE_CONFIG_DIR}", "{user}/.claude"]
reads:
  - {file: ["{env.CLAUDE_CONFIG_DIR}/.claude.json", "{user}/.claude.json"], into: state}
  - {file: "{home}/settings.json", if: {flag.sources: [false, "*user*"]}}
  - {file: "{cwd}/.claude/settings.json", into: project, if: {flag.sources: [false, "*project*"], is_at_home: false}}
  - {file: "{cwd}/.claude/settings.local.json", into: project, if: &local {flag.sources: [false, "*local*"]}}
  - {file: "{repository}/.claude/settings.local.json", into: project, if: *local}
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
      state.projects.[repository].hasTrustDialogAccepted: false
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
