# What makes a retry unsafe or unwise.

barriers:
  - id: provider-tool
    why: The provider may have run it, and would run it again. The tools named here only read.
    when:
      activity: provider_tool
      not:
        activity.name:
          - {pattern: '^(web_search|web_fetch|file_search|x_search|tool_search|image_generation|clock|video_(read|metadata))'}
          - advisor
          - search
          - visit
    forbids: retries
  - id: host-tool
    why: Sending the Run's first request again would ask for the same tool again.
    when: {activity: host_tool}
    forbids: resend
    until: [checkpoint]
  - id: tool-activity
    why: Cursor may already have acted on it. The context and state execs only read.
    when:
      any:
        - {activity: [tool_started, exec_control]}
        - {activity: exec, not: {activity.name: [request_context, mcp_state]}}
    forbids: retries
    until: [checkpoint, result]
  - id: unknown-activity
    why: What we cannot read, we cannot know to be safe to repeat.
    when: {any: [{activity: unknown_frame}, {activity: query, activity.name: [unknown, setup_vm]}]}
    forbids: retries
    until: [checkpoint]
  - id: follow-up
    why: Until a checkpoint covers the message, a retry could lose it or deliver it twice.
    when: {activity: follow_up}
    forbids: retries
    until: [checkpoint, rejection]

guards:
  - id: upstream-says-final
    when: {error.retryable: false}
    forbids: retries
    allows: [failover, failback, amend]
  - id: codex-has-asked-enough
    why: An error that is passed on would not stop it. See `end-codex-retries`.
    when: {host: codex, request.refusals: {at_least: 5}}
    forbids: [pass]
  - id: unseen-provider-tools
    why: With no stream, nothing shows whether the provider has already run one of its own tools.
    when:
      upstream: sse
      request.stream: false
      any:
        - request.tool_kinds:   # any but those that the host runs, and those that only read
            unlike: >-
              (?i)^(function|custom|namespace|apply_patch|local_shell|shell|shell:local)$|^(bash|text_editor|memory)_\d+$|^computer|^(openrouter:|\$)?(web|file|x|tool|google|browser)_?(search|fetch)|^(url_?context|image_generation|advisor|clock)
        - {request.field.mcp_servers.0: {exists: true}}
        - {request.field.prompt.id: {exists: true}}   # a stored prompt brings its own tools
        - {model: {pattern: '^(groq/)?compound'}}     # and so do these models
      not:
        any:           # the request never began, or the whole answer shows what ran
          - {end: [unreachable, finished]}
          - {http.status: [400, 401, 402, 403, 404, 413, 422, 429], not: {class: bad_sample}}
    forbids: retries
  - id: background-response
    why: It goes on without us, so a second post would make a second response.
    when: {upstream: sse, request.field.background: true, not: {end: unreachable}}
    forbids: retries
  - id: plain-client-empty-answer
    why: A program that offers no tools is no agent. A blank may be its right answer, and each retry is billed.
    when: {class: empty, host: unknown, request.tools: 0}
    forbids: retries
  - id: long-retry-after
    why: A wait this long is the host's to decide on.
    when: {retry_after: {above: 60s}}
    forbids: attempts
    allows: [failover, failback]
  - id: stall-window
    when: {stall.duration: {at_least: 30m}}
    forbids: retries
  - id: no-progress
    when: {resumes.fruitless: {at_least: 2}}
    forbids: retries
  - id: ambiguous-upload
    when: {upload.ambiguous: true}
    forbids: retries
  - id: retry-storm
    why: When most of a busy proxy's traffic is retries, more of them only prolong the outage.
    when: {load.retrying: {at_least: 256}, load.retrying_percent: {above: 50}}
    forbids: retries
    allows: failover
  - id: missing-results
    when: {tools.unanswered: {at_least: 1}}
    forbids: retries
