# The status of a turn and its tools, and how each host is told to retry or to stop.

terminal:
  turn:
    - id: cut-by-limit
      when: {finish: [limit, filter, refusal], any: [{outcome: answered}, {outcome: called_tools, tools.cut: {at_least: 1}}]}
      status: incomplete
    - {id: answered, when: {outcome: [answered, called_tools]}, status: completed}
    - {id: stopped-in-a-tool, when: {outcome: host_left, tools.running: {at_least: 1}}, status: interrupted}
    - {id: host-left, when: {outcome: host_left}, status: cancelled}
    - {id: moved-on, when: {outcome: superseded, tools.unanswered: 0, tools.stopped: 0}, status: completed}
    - {id: left-unfinished, when: {outcome: [retry, superseded, abandoned]}, status: interrupted}
    - id: probe-refused
      why: Nobody's work has failed. See `pass-probes-error`.
      when: {host: claude-code, request.field.max_tokens: 1, end: error}
      status: incomplete
    - {id: failed, status: failed}

  tools:           # tools that never completed share the turn's fate
    - {id: close-completed, when: {turn.status: completed}, status: completed}
    - {id: close-incomplete, when: {turn.status: incomplete}, status: incomplete}
    - {id: close-interrupted, when: {turn.status: interrupted}, status: interrupted}
    - {id: close-cancelled, when: {turn.status: cancelled}, status: cancelled}
    - {id: close-failed, status: failed}

  # No one signal means "final" to every host. `status` and `headers` apply before the host has
  # response headers; after that the error goes in the stream.
  signals:
    - id: end-codex-retries
      why: Its own limit is raised, so it would repeat a 401 or a 404 for hours. With no proxy it stops here.
      when: {host: codex, outcome: final, request.refusals: {at_least: 5}, not: {class: [context_overflow, quota]}}
      status: 400
      type: invalid_request_error
      code: invalid_prompt
    - id: relay-refusal
      why: Hosts act on the upstream's own words, for instance by compacting or logging in again.
      when:
        upstream: sse
        any:
          - outcome: final
            any:
              - {class: [refused, auth], end: error, http.status: {at_least: 300}, headers.sent: false}
              - {class: context_overflow, host: [agent, unknown, gemini-cli], http.status: {below: 500}, not: {http.status: 429}}
              - {class: context_overflow, host: claude-code, http.status: {below: 500}, error.message: {pattern: '(?i)prompt is too long|exceed context limit'}}
              - {class: context_overflow, host: [codex, opencode], http.status: {below: 500}, error.names: context_length_exceeded}
              - {class: [refused, auth, quota], host: [agent, unknown], http.status: {below: 300}}
          - outcome: retry
            end: error
            http.status: 429
            retry_after: {exists: true}
            headers.sent: false
            not: {any: [{class: [quota, context_overflow]}, {error.retryable: false}]}  # as they came, these say "stop"
      relay: true
    - id: relay-spent-limit
      why: These hosts stop at once, and show the limit and when it resets.
      when:
        outcome: final
        upstream: sse
        headers.sent: false
        any:
          - {class: quota, host: claude-code, http.status: [402, 429]}
          - {class: quota, host: codex, http.status: 429}
          - {class: quota, host: gemini-cli, error.text: {pattern: 'PerDay|Daily|limit: 0\b|QUOTA_EXHAUSTED|MODEL_CAPACITY_EX|INSUFFICIENT_G1'}}
          - {class: context_overflow, host: [agent, unknown], http.status: 429}
      relay: true
      headers: &no-retry {x-should-retry: "false"}
    - id: ask-to-compact
      when: {outcome: final, class: context_overflow}
      status: 400
      headers: *no-retry
      type: invalid_request_error
      code: context_length_exceeded
      message: "prompt is too long: the request exceeds the model's context window ({cause})"
      avoid: &opencode-retries >-
        (?i)429|50[0234]|524|rate.limit|rate increased|too many requests|overloaded|unavailable|exhausted|at
        capacity|(internal|server|network|connection|returned).error|terminated|fetch|upstream
        connect|connection (refused|lost)|socket|reset before|getaddrinfo|enotfound|eai_again|econn|etimedout|time(d|)
        ?out|try again|try your request|retry your request
    - id: spent-limit
      why: The wording holds no word that makes an agent retry, and still says when to come back.
      when: {outcome: final, class: quota, retry_after: {exists: true}, host: [codex, opencode]}
      status: 400
      headers: *no-retry
      type: invalid_request_error
      code: invalid_prompt
      message: "The provider's usage limit resets in {wait}: {cause}"
      avoid: *opencode-retries

    - id: claude-code-retry
      why: An error event makes it fall back to non-streaming; a cut connection makes it resend.
      when: {host: claude-code, outcome: retry}
      status: 503
      headers: {x-should-retry: "true"}   # in place of the upstream's "false"
      abort: true
    - id: claude-code-final
      why: It answers a 400 with twelve more requests, and ignores an error event unless a text block has closed.
      when: {host: claude-code}
      status: 502
      headers: *no-retry
      type: invalid_request_error
      message: &gave-up "Reknit gave up after {attempts}: {cause}"
      close_text: true

    - id: codex-late-retry
      why: Its own waits go on doubling, into hours. Only with this code does it take the wait from the message.
      when: {host: codex, outcome: retry, headers.sent: true, upstream.attempts: {above: 5}}
      type: server_error
      code: rate_limit_exceeded
      message: "Reknit asks to try again in 0.2s: {cause}"
    - id: agent-retry
      why: Both retry `server_error`. Codex takes some other codes, and a bare 429, as final.
      when: {host: [codex, opencode], outcome: retry}
      status: 503
      type: server_error
      code: server_error
    - id: opencode-final
      why: It retries any error whose text holds one of these, whatever the status.
      when: {host: opencode}
      status: 400
      headers: *no-retry
      type: invalid_request_error
      code: invalid_prompt
      message: *gave-up
      avoid: *opencode-retries
    - id: codex-final
      why: It retries every status but 400, and every code but a few.
      when: {host: codex}
      status: 400
      headers: *no-retry
      type: invalid_request_error
      code: invalid_prompt
      message: *gave-up

    - id: pi-retry
      why: It goes by an error's words, and always retries a cut connection.
      when: {host: pi, outcome: retry}
      status: 503
      abort: true
    - id: pi-final
      why: It retries any error whose text holds one of these, and the status is part of that text.
      when: {host: pi}
      status: 400
      headers: *no-retry
      type: invalid_request_error
      code: invalid_prompt
      message: *gave-up
      avoid: >-
        (?i)429|50[0234]|52[045]|overloaded|busy|high demand|at capacity|rate.?(limit|increased)|unavailable|too many
        requests|exhausted|(returned|server|internal|network|connection|websocket|api).?(an.)?error|(websocket|other
        side|connection).?(was.)?(closed|refused|lost|reset)|(fetch|request|stream).?failed|upstream.?(connect|stream)|reset
        before|socket hang up|getaddrinfo|enotfound|eai_again|econn|epipe|ended (without|before)|stream (was
        interrupted|disconnected)|not get a response|empty response|timed? ?out|terminated|retry delay|try your request

    - id: cut-google-login
      why: With this login Gemini CLI skips an error in the stream, and would take half an answer for all of it.
      when: {dialect: gemini, request.field.login: {exists: true}, headers.sent: true}
      status: 400
      abort: true
    - id: gemini-cli-retry
      why: It takes a cut connection as final, and a clean end after tool results as a whole answer.
      when: {host: gemini-cli, outcome: retry}
      status: 503
    - id: gemini-cli-throttled
      why: At `limit:` and a zero it stops, and offers its user another model.
      when: {host: gemini-cli, class: [rate_limit, quota], headers.sent: false}
      status: 429
      message: "Reknit gave up after {attempts} (retries left within its limit: 0): {cause}"
    - id: gemini-cli-final
      why: It retries a 429 and every 5xx, whatever the headers say.
      when: {host: gemini-cli}
      status: 400
      message: *gave-up

    # A host that we do not know has its own ideas of what to retry, so it gets a fault in the form that it came in.
    - id: cut-as-it-was-cut
      why: >-
        Agents retry a broken connection, but an error event only if they know its words. A clean close would do for
        most, but an SDK takes that for the end of a whole answer.
      when:
        upstream: sse
        outcome: retry
        headers.sent: true
        any:
          - {end: reset}
          - request.tools: {at_least: 1}   # with none it is no agent, and is better served by the reason
            not: {host: unknown, end: shutdown}
            any: [{not: {end: error}}, {http.status: {at_least: 300}}]   # too late for the status that it would retry
      abort: true
    - id: retry
      when: {outcome: retry}
      relay: true
      headers: {x-should-retry: "true"}
    - id: final-in-responses-stream
      when: {dialect: responses, headers.sent: true}
      type: invalid_request_error
      code: invalid_prompt
      message: *gave-up
    - id: final-in-gemini-stream
      why: Its errors have their status in the stream too.
      when: {dialect: gemini, headers.sent: true}
      status: 400
      message: *gave-up
    - id: final-in-stream
      when: {headers.sent: true}
      type: invalid_request_error
      message: *gave-up
    - id: final
      keep_body: true
      headers: *no-retry
      message: *gave-up
