# yaml-language-server: $schema=reknit.schema.json
#
# When a stream breaks after text, ask the model to go on and splice the rest into the same
# response. The reader sees one answer, but the model wrote it in two goes: the seam can show.
schema: reknit/v1
name: seamless
version: 1.1.0
description: As default, but an answer cut after text is continued in the same response.
extends: default   # settings merge by key; rules are added, replaced or removed by id

overrides:
  # Prefill joins on exactly, but most models refuse a request that ends on assistant text, so the
  # default is to ask in a user message. With tools on offer, prefill can bring prose where a call was due.
  - id: prefill-older-claude
    when:
      dialect: messages
      model: {pattern: '^claude-(3|(opus|sonnet|haiku)-4(-[015])?(-\d{8})?$)'}
      request.tools: 0
      not: {request.field.thinking.type: [enabled, adaptive]}
    set:
      continuation: {method: prefill}
  - id: prefix-mistral
    when: {dialect: chat, model: {pattern: '^(mistral|codestral|devstral)-.*latest$'}, request.tools: 0}
    set:
      continuation: {method: prefix}

guards:
  - id: answer-with-a-shape
    why: The provider would start the JSON, or every one of several answers, from the beginning.
    when:
      any:
        - {request.field.response_format.type: {glob: "json*"}}
        - {request.field.text.format.type: {glob: "json*"}}
        - {request.field.output_config.format: {exists: true}}
        - {request.field.n: {above: 1}}
    forbids: continue

# A rule with a new id goes above the inherited ones, unless `before` or `after` places it.
recover:
  - id: prefill-llama-cpp
    why: The server takes prefill whatever its model, and names itself only in its response.
    when:
      response.header.server: llama.cpp
      request.tools: 0
      class: [connection, eof]
      not: {attempt.method: user_message}
    do: continue
    method: prefill
    budget: transport
  - id: ask-after-refused-prefill
    when: {attempt.method: [prefill, prefix], class: refused}
    do: continue
    method: user_message
    budget: transport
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
