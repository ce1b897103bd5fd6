# yaml-language-server: $schema=reknit.schema.json
#
# When a stream breaks after text, ask the model to go on and splice the rest into the same
# response. The reader sees one answer, but the model wrote it in two goes: the seam can show.
schema: reknit/v1
name: seamless
version: 1.0.0
description: As default, but an answer cut after text is continued in the same response.
extends: default   # settings merge by key; rules are added, replaced or removed by id

overrides:
  # Most models refuse a request that ends on assistant text, so the default is to ask in a user
  # message. With tools on offer, prefill can also bring prose where a call was due.
  - id: prefill-older-claude
    when: {dialect: messages, model: {glob: "claude-3*"}, request.tools: 0}
    set:
      continuation: {method: prefill}
  - id: prefix-mistral
    when: {dialect: chat, model: {pattern: '^(mistral|codestral|devstral)-.*latest$'}, request.tools: 0}
    set:
      continuation: {method: prefix}

# A rule with a new id goes above the inherited ones, unless `before` or `after` places it.
recover:
  - id: continue-after-cut
    when: {upstream: sse, class: [connection, eof, malformed], output.delivered: true, not: {end: restarted}}
    do: continue
    budget: transport
  - id: continue-after-server-fault
    when: {upstream: sse, class: [server_error, stall], output.delivered: true}
    do: continue
    budget: server
  - id: continuation-refused
    why: The original request was fine, so the host may send it again. It is told of the first fault, not this one.
    when: {attempt.mode: continue, class: [refused, context_overflow]}
    do: host_retry
    budget: transport
    before: give-up
