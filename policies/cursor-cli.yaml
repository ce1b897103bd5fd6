# yaml-language-server: $schema=reknit.schema.json
#
# The retry rules of Cursor's own CLI, as third parties describe them.
schema: reknit/v1
name: cursor-cli
version: 1.0.0
description: Retries as Cursor's CLI does, with one budget for the whole turn.
extends: default

# Shared by our recoveries, tool steps and the host's retries. Output and checkpoints refill nothing.
budgets: {scope: turn, transport: 10, server: 3, rate_limit: 3}

backoff: {initial: 1s, max: 60s, jitter: 0.2}

timeouts:
  read_idle: 30s     # any inbound frame renews it; our own heartbeats do not
  transport: 120s

environment:
  - id: endless-retries
    variable: CURSOR_ENDLESS_RETRIES
    values: ["1", "true"]
    set:
      budgets: {transport: unlimited, server: unlimited, rate_limit: unlimited, shutdown: unlimited}

guards:
  - id: stall-window   # the same id replaces the inherited rule
    when: {stall.duration: {at_least: 180s}}
    forbids: retries
  - id: output-after-tools
    why: Only a drop right after the results is rebuilt. Later, the model has acted on them and no checkpoint says how.
    when: {barriers: host-tool, output.produced: true}
    forbids: retries

recover:             # an outage is paid for like any other fault
  - {id: outwait-an-outage-elsewhere, remove: true}
  - {id: outwait-an-outage, remove: true}
  - {id: host-retries-outage, remove: true}

terminal:
  signals:
    - id: budget-spent
      why: Rate limits keep their 429.
      when: {outcome: final, budget.spent: true, headers.sent: false, not: {class: rate_limit}}
      status: 400
      headers: {x-should-retry: "false"}
      type: invalid_request_error
      code: retry_budget_spent
      message: "Reknit gave up after {attempts}: {cause}"
      before: final
