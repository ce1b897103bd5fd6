# yaml-language-server: $schema=reknit.schema.json
#
# For work that is left overnight. When a usage limit is spent, the request waits until the limit
# resets, with keep-alives to the host, and then goes on. Stopping the agent ends the wait at once.
# Claude Code needs CLAUDE_ENABLE_STREAM_WATCHDOG=0 for a long wait; see docs/agents.md.
schema: reknit/v1
name: patient
version: 1.0.0
description: As default, but it waits for a spent usage limit to reset, for up to a day.
extends: default

budgets: {patience: 8, polls: 72}   # a poll every 20 minutes lasts a day

limits: {step_time: 25h}

identity: {retry_window: 25h}       # a host that reconnects goes on with the same wait

guards:
  - id: long-retry-after
    why: Only a stream can be kept alive, and a weekly limit is not worth a silent agent.
    when: {any: [{retry_after: {above: 24h}}, {retry_after: {above: 60s}, not: &patient {request.stream: true, class: [quota, rate_limit]}}]}
    forbids: attempts
    allows: [failover, failback]
  - id: upstream-says-final
    why: A provider says so of a spent limit too, but means only for now.
    when: {error.retryable: false, not: {all: [*patient], retry_after: {at_most: 24h}}}
    forbids: retries
    allows: [failover, failback, amend]

recover:
  - id: wait-for-the-earlier-reset
    why: The fallback is spent too, and the upstream before it comes back first.
    when: {all: [*patient], route.back_resets_first: true, route.back_in: {at_most: 24h}, upstream.resting: true}
    do: failback
    budget: patience
    after: fail-back
  - id: wait-for-the-reset
    when: {all: [*patient], retry_after: {at_most: 24h}, any: [{class: quota}, {retry_after: {above: 60s}}]}
    do: [resume, resend, rebuild, host_retry]
    budget: patience
    after: fail-back
  - id: poll-for-the-reset
    why: The limit is one that resets, but the provider does not say when. An empty balance is not waited for.
    when:
      class: quota
      request.stream: true
      retry_after: {exists: false}
      error.text: {pattern: '(?i)usage.limit|per.?day|daily|hour'}
    do: [resume, resend, rebuild, host_retry]
    wait: 20m
    budget: polls
    after: fail-back
