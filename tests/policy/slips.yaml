schema: reknit/v1
extends: default
description: "Ours: for the team's gateway"  # it's [mostly] fine
budgets: {gateway: 3, server: 6}
timeouts:
  read_idle: 90s
classify:
  - id: flaky-gateway
    why: Our gateway answers 403 while it restarts.
    when: {http.status: [403, 404], error.message: {pattern: "restart(ing|ed)"}}
    class: server_error

  - {id: teapot, when: {http.status: 418}, class: refused}
placeholders:
- id: ours
  text: |
    It didn't run: "try [again
recover:
  # The gateway is back within seconds.
  - id: wait-for-gateway
    when:
      class: [server_error, connection]
      error.message: {pattern: 'back in \d+'}
      any:
        - {host: codex}
        - model: "gpt-*"
    do: [resend, host_retry]
    budget: gateway
  - id: drop-temperature
    when: {class: refused, error.message: {pattern: "temperature"},
           host: [codex, opencode],
           output.delivered: false}
    do: amend
    edits: [
      {remove: temperature},
      {remove: "messages.*.status"}
    ]
