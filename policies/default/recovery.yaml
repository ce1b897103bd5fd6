# What to do about a fault. The rules of histories.yaml come before these.

rests:             # on routes with a failover
  - id: rest-spent-upstream
    when: {class: quota}
    for: 10m
  - id: rest-misconfigured-upstream
    when: &misconfigured {any: [{class: [auth, barred]}, {class: refused, error.status: 404}]}
    for: 10m
  - id: rest-throttled-upstream
    when: {class: rate_limit, retry_after: {exists: true}}
    for: 30s
  - id: rest-failing-upstream
    when: {class: [connection, server_error, stall, rate_limit], connection.stale: false}
    faults: 3
    for: 30s

remint:
  - id: after-cut-call
    why: Cursor keeps the half-made call, whichever rule has named the fault.
    when: {any: [{class: incomplete_tool}, {tools.started: {at_least: 1}}], request.isolated: false}
    limit: 3
  - id: after-overflow
    when: {upstream: cursor, class: context_overflow, request.isolated: false}
    limit: 3
  - id: after-invalid-argument
    when: {class: invalid_argument, request.isolated: false, output.produced: false}
    limit: 1
  - id: after-poisoning
    when: {class: [poisoned, broken_state], request.isolated: false}
    limit: 3

recover:
  - id: rebuild-under-new-id
    when: {class: [poisoned, broken_state, invalid_argument], reminted: true}
    do: rebuild
    budget: server

  - id: reconnect
    why: The connection died in Reknit's own pool, which says nothing of the upstream.
    when: {class: connection, connection.stale: true}
    do: [resend, continue]
    wait: 0s
    budget: reconnect

  - id: pass-probes-error
    why: Claude Code asks for one token to learn which models it may use, and gives up in seconds. Any error tells it that.
    when: {host: claude-code, request.field.max_tokens: 1, end: error}
    do: pass
  - id: host-signs-again
    why: The signature was good at first. It has run out early, as it does if the host's clock is slow.
    when: {request.signed: true, class: auth, attempt.mode: resend}
    do: host_retry
    wait: 0s
    budget: server

  - id: retry-a-blip
    why: One fault is no outage, and a move costs the prompt cache and perhaps the model.
    when:
      route.fallbacks: {at_least: 1}
      class: [connection, server_error]
      upstream.attempts: 1
      upstream.resting: false
      not: {retry_after: {above: 5s}}
    do: [resume, resend]
    budget: server
  - id: fail-over
    why: The route has another upstream, which is quicker than waiting for this one.
    when: {route.fallbacks: {at_least: 1}, class: [connection, server_error, stall, rate_limit, quota, barred]}
    do: failover
  - id: fail-back
    why: The fallback has failed too, and the upstream before it may be well again.
    when:
      not: {route.back: quota}
      any:
        - {upstream.resting: true, route.back_in: {at_most: 60s}}
        - {class: [connection, eof, malformed, server_error, stall, rate_limit], upstream.attempts: {at_least: 2}, route.back_in: 0s}
    do: failback
    budget: server
  - id: leave-misconfigured-fallback
    why: Its refusal is not about the host's key or model. The upstream before it has an answer, or the real error.
    when: {all: [*misconfigured], route.back: {exists: true}}
    do: failback
    wait: 0s
    budget: server

  - id: outwait-an-outage-elsewhere
    when: {all: [&agent-waits {host: [codex, agent], class: connection, end: unreachable}], route.back: [connection, server_error]}
    do: failback
    budget: outage
  # A list of actions takes the first that is not vetoed.
  - id: outwait-an-outage
    why: >-
      With no proxy, Codex asks an unreachable upstream for as long as it takes, and an agent that we cannot name may
      too. Any error of ours would end that.
    when: *agent-waits
    do: [resume, resend, rebuild]
    budget: outage

  - id: tell-of-a-standing-complaint
    why: Three times the same particular words are about the request. An SDK alone would have stopped here too.
    when:
      host: unknown
      all:
        - &standing-complaint
          upstream: sse
          class: server_error
          error.status: [500, {exists: false}]   # the other statuses say that the server is not there
          error.repeats: {at_least: 3}
          retry_after: {exists: false}
          error.message: {pattern: '(\S+\s+){2}\S'}
          not:
            any:         # an outage speaks of time, load or connections, or says only that something went wrong
              - error.retryable: true
              - error.message:
                  - pattern: '(?i)\b(again|later|retry|temporar|transient|time[ d]*out|deadline|unavailab|overload|capacity|busy|exhaust|too many|loading|starting|restart|shutting|down\b|maintenance|(dis|e)?conn|network|socket|upstream|backend|gateway|database|(un)?healthy)'
                  - pattern: '(?i)^(\W+|\S*\d\S*|\w*(error|exception)s?|internal|server|service|model|provider|api|request|response|unexpected|unknown|fail\w*|something|went|wrong|problem|occurred|encountered|returned|process\w*|generat\w*|sorry|status|code|id|an?|the|your|our|we|had|has|is|was|there|while|during|to|on|in|of|with|about|that|end|side)+$'
    do: fail
  - id: leave-a-standing-complaint-to-the-agent
    why: It shows the words to its user, and goes on for as long as it would with no proxy.
    when: {all: [*standing-complaint]}
    do: host_retry
    wait: 0s
    budget: server

  - id: recover-run-transport
    when: {upstream: cursor, class: &transport [connection, eof, malformed, run_lost]}
    do: [resume, resend, rebuild]
    budget: transport
  - id: recover-run-server
    when: {upstream: cursor, class: &server [server_error, stall]}
    do: [resume, resend, rebuild]
    budget: server
  - id: recover-run-rate-limit
    when: {upstream: cursor, class: rate_limit}
    do: [resume, resend, rebuild]
    budget: rate_limit

  - id: resend-unseen
    why: The host has seen nothing, so a second attempt is invisible.
    when: {upstream: sse, class: *transport, output.delivered: false}
    do: resend
    budget: transport
  - id: resend-after-server-fault
    when: {upstream: sse, class: *server, output.delivered: false}
    do: resend
    budget: server
  - id: leave-throttling-to-gemini-cli
    why: It offers its user another model, but only after a 429, which cannot follow the headers of a long wait.
    when: {host: gemini-cli, class: rate_limit, step.duration: {at_least: 20s}}
    do: host_retry
    budget: rate_limit
  - id: wait-out-rate-limit
    when: {upstream: sse, class: rate_limit, output.delivered: false}
    do: resend
    budget: rate_limit
  - id: redo-long-call
    when: {class: call_too_long}
    do: redo
    say: >-
      Your reply reached the output token limit {size} characters into the arguments of a call to `{tool}`. None of
      its calls was run. Make them again within the limit: split long content over several smaller calls, one to a reply.
    budget: redo
  - id: redo-broken-call
    why: With no proxy, the agent would show the model its error.
    when: {class: broken_call, not: {any: [{host: unknown}, {request.signed: true}]}}
    do: [redo, fail]
    say: >-
      The arguments of your call to `{tool}` were not valid JSON, so none of the calls in your reply was run.
      Make them again, with valid JSON.
    budget: redo
  - id: redo-again
    why: The model was told, and made no call.
    when: {attempt.mode: redo, end: restarted}
    do: [redo, fail]
    budget: redo
  - id: redo-malformed-call
    why: Asking the same again has not helped, or would repeat shown text. Gemini CLI would end with no answer and no error.
    when:
      class: bad_sample
      finish.raw: [MALFORMED_FUNCTION_CALL, UNEXPECTED_TOOL_CALL]
      not: {host: unknown}
      any: [{output.delivered: true}, {spent.empty: {at_least: 2}}]
    do: [redo, fail]
    say: >-
      Your function call was malformed, so it was not run. Make it again: call one of the declared functions, with
      valid JSON arguments and no code around it.
    budget: redo
  - id: retry-unusable-answer
    when: {class: [empty, broken_call, bad_sample]}
    do: [resend, host_retry]
    budget: empty
  - id: retry-a-loop
    when: {class: loop}
    do: [resend, rebuild, host_retry]
    budget: loop
  - id: pass-empty-answer
    why: With no proxy the host would have had it, and it is no error.
    when: {class: empty}
    do: pass
  - id: pass-bad-sample
    why: With no proxy the host would have had it, and some agents show it to the model.
    when: {class: bad_sample}
    do: pass
  - id: pass-background-error
    why: Whether to post it again is for the host to decide.
    when: {upstream: sse, request.field.background: true}
    do: pass

  # The host's retry spends the same budget as ours, so attempts never multiply.
  - id: host-retries-transport
    why: A fresh answer cannot be appended to delivered text, but the host can start over.
    when: {class: *transport}
    do: host_retry
    budget: transport
  - id: host-retries-outage
    why: Asking costs nothing, so how much longer to ask is the host's to decide, as with no proxy.
    when: {class: connection, end: unreachable}
    do: host_retry
    wait: 0s
    budget: outage
  - id: host-retries-server
    when: {class: *server}
    do: host_retry
    budget: server
  - id: host-retries-rate-limit
    when: {class: rate_limit}
    do: host_retry
    budget: rate_limit
  - id: host-retries-shutdown
    when: {class: shutdown}
    do: host_retry
    budget: shutdown

  - id: give-up
    why: No retry is safe, useful and affordable.
    do: fail
