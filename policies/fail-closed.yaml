# yaml-language-server: $schema=reknit.schema.json
#
# Treats even a lone partial row as a cut call. The inherited rules do the rest: no `recover` rule
# retries `incomplete_tool`, and `after-cut-call` remints the conversation for the next turn.
schema: reknit/v1
name: fail-closed
version: 1.0.0
description: Any incomplete tool call fails the turn, and the next turn gets a new conversation.
extends: default

classify:
  - id: incomplete-tool
    why: A call was announced and never reached the host, so the conversation cannot be trusted again.
    when:
      any:
        - {upstream: cursor, tools.open: {at_least: 1}}
        - {tools.cut: {at_least: 1}, not: {finish: [limit, filter, refusal]}}
    class: incomplete_tool
  - {id: broken-call, remove: true}   # the rule above takes all of its cases

remint:
  - id: after-cut-call
    when: {upstream: cursor, any: [{class: incomplete_tool}, {tools.started: {at_least: 1}}], request.isolated: false}
    limit: 3

recover:
  - {id: redo-long-call, remove: true}
  - {id: redo-broken-call, remove: true}
  - {id: redo-again, remove: true}
  - id: retry-unusable-answer   # as inherited, without the broken calls that now fail the turn
    when: {class: [empty, bad_sample]}
    do: [resend, host_retry]
    budget: empty
