# yaml-language-server: $schema=reknit.schema.json
#
# The profile that the others extend. It aims never to be worse than having no proxy.
#
# When an attempt ends, the rules run in this order:
#
#   classify  names the fault, as does `watch` if it ended the attempt
#   remint    replaces a poisoned conversation, and `rests` sets a failing upstream aside
#   recover   picks an action             guards, barriers and budgets may veto it
#   terminal  gives the turn its status and words the ending for the host
#
# In each list the first rule that matches wins. All clauses of a `when` must hold, and a list
# means "any of these". docs/reference.md describes every key and fact.
schema: reknit/v1
name: default
version: 1.2.0
description: Invisible retries before output; after it, the host is asked to retry.

# ── Settings ─────────────────────────────────────────────────────────────────────────────────

timeouts:
  # Reasoning models can be silent for over eight minutes and then answer properly.
  headers: 10m
  read_idle: 10m
  progress: 20m
  linger: 5s
  host_read: 10m
  transport: 120s
  held_run: 30m
  tool_wait: 60s

backoff: {initial: 1s, max: 30s, jitter: 0.2}

budgets:
  scope: step      # a long agent turn should not die of the sum of unrelated hiccups
  transport: 12    # twelve waits add up to four minutes
  server: 12
  rate_limit: 12
  empty: 2
  mend: 6          # a provider names one flaw at a time
  loop: 1
  shutdown: 3      # Reknit's own restarts are no fault of the upstream's,
  reconnect: 1     # and nor is a connection that died in Reknit's pool

limits: {step_time: unlimited, retry_tokens: unlimited}

watching: {every: 4KB, window: 64KB}

hold:
  output: none     # tool calls are always held until they are whole
  opening: true
  headers: 60s     # until then a failure can still be an HTTP status
  keep_alive: 10s
  batch: 100ms
  max_size: 64MB

continuation:      # used by `do: continue`; see seamless.yaml
  method: user_message
  prompt: >-
    Your reply was cut off by a network fault. Go on from exactly where it stopped.
    Do not repeat anything, and do not mention the interruption.
  min_overlap: 6
  restart_length: 24
  characters_per_token: 4

cursor:
  history: text
  after_results: message
  continue_prompt: Continue with the task, using the tool results above.
  system_prompt: both
  results_role: user
  model_field: both
  images: inline
  max_roots: 192
  refusal: "This built-in tool is not available here. Use one of these tools instead: {tools}."
  heartbeat: 5s
  headers:
    x-cursor-client-type: cli
    x-cursor-client-version: cli-2026.07.08-0c04a8a
    x-ghost-mode: "true"

reading:           # how providers spell things
  finish_reasons:
    chat: &reasons   # one table for all, since gateways pass on the reasons of the API behind them
      tool_calls: tool_calls
      tool_use: tool_calls
      function_call: tool_calls
      length: limit
      max_tokens: limit
      MAX_TOKENS: limit
      model_length: limit
      model_context_window_exceeded: limit
      content_filter: filter
      sensitive: filter
      SAFETY: filter
      PROHIBITED_CONTENT: filter
      schema_enforcement_failed: filter   # its calls must not run
      refusal: refusal
      pause_turn: pause
      compaction: pause
      server_timeout: pause               # the host has a token to go on with
      error: error
      Error: error
      ERROR: error
      abort: error
      ABORT: error
      cancelled: error
      timeout: error
      malformed_function_call: error
      MALFORMED_FUNCTION_CALL: error
      aborted: error
      server_error: error
      internal_error: error
      network_error: error
      insufficient_system_resource: error
    responses: *reasons
    messages: *reasons
  errors:
    object: [body.error, body.detail]
    message: [body.error.message]
    type: [body.error.type]
    code: [body.error.code]
    reason:
      - body.error.details.error_code
      - body.error.metadata.error_type
      - body.error.error_type
      - body.error_type
      - body.error.status
    retryable: [header.x-should-retry, body.error.availability.retryable]
  waits:
    retry-after-ms: {at: header.retry-after-ms, unit: ms}
    retry-after: {at: header.retry-after}
    retry-info:      # Gemini states half a minute for a daily quota too
      at: body.error.details.retryDelay
      only_if: {body.error.details.violations.quotaId: '^$|PerMinute|PerSecond'}
    resets-in: {at: body.error.resets_in_seconds}
    resets-at: {at: body.error.resets_at}
    try-again-in:
      at: message
      pattern: '(?i)(?:try again in|retry (?:in|after)|wait|resets? (?:in|after)) ((?:[\d.]+ ?(?:ms|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?) ?)+)\b'
      only_if: {body.error.details.violations.quotaId: '^$|PerMinute|PerSecond'}
    beijing-reset:   # Z.ai does not say which clock it means
      at: message
      pattern: '(?:will reset at|将在) (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)'
      zone: "+08:00"
      only_if: {body.error.code: '^13\d\d$'}
    reset-date:
      at: message
      pattern: '(?i)(?:resets? (?:at|on):?|regain access on) (\d{4}-\d\d-\d\d(?:T| at | )\d\d:\d\d[\d:.]*(?:Z|[+-]\d\d:\d\d)?)'
    # Every limit's reset is sent with every response, so only that of a spent one is a wait.
    subscription-reset:
      at: header.anthropic-ratelimit-unified-reset
      only_if: {header.anthropic-ratelimit-unified-status: rejected, status: "429"}
    requests-reset:
      at: header.x-ratelimit-reset-requests
      only_if: {header.x-ratelimit-remaining-requests: &none-left '^(0|-\d+)$', status: "429"}
    tokens-reset:
      at: header.x-ratelimit-reset-tokens
      only_if: {header.x-ratelimit-remaining-tokens: *none-left, status: "429"}
    minute-tokens-reset:
      at: header.x-ratelimit-reset-tokens-minute
      only_if: {header.x-ratelimit-remaining-tokens-minute: *none-left, status: "429"}
    anthropic-requests-reset:
      at: header.anthropic-ratelimit-requests-reset
      only_if: {header.anthropic-ratelimit-requests-remaining: *none-left, status: "429"}
    anthropic-tokens-reset:
      at: header.anthropic-ratelimit-tokens-reset
      only_if: {header.anthropic-ratelimit-tokens-remaining: *none-left, status: "429"}
    only-limit-reset:
      at: header.x-ratelimit-reset
      only_if: {header.x-ratelimit-remaining: '^0?$', status: "429"}
    openrouter-reset: {at: body.error.metadata.headers.X-RateLimit-Reset, only_if: {status: "429"}}
  longest_wait: 35d

wording:           # what the model reads where history has to become text
  stray_result: "[Output of an earlier tool call]\n{text}"
  image: "[An image was removed here, because the provider refused it.]"
  broken_arguments: unparsed_arguments
  call: "[Tool Call {id}] {name} {arguments}"
  result: "[Tool Result] {id}\n{text}"
  failed_result: "[Tool Error] {id}\n{text}"
  merged_message: "[{role}]\n{text}"
  linked_attachment: "[attachment: {url}]"
  lost_attachment: "[an attachment that cannot be shown here]"

overrides:         # settings for some requests only
  - id: background-opening
    why: The host needs the response's id at once, to fetch the rest if the stream breaks.
    when: &background {upstream: sse, request.field.background: true}
    set:
      hold: {opening: false}
  - id: composer-2.5
    why: This model takes tool steps, but does not go on from them without a message.
    when: {upstream: cursor, model: {glob: "composer-2.5*"}}
    set:
      cursor: {after_results: message}
  - id: native-models
    why: Cursor's own models take past calls as steps; the others refuse them.
    when: &native {upstream: cursor, model: [{glob: "composer-*"}, default, auto]}
    set:
      cursor: {history: steps, after_results: resume}
  - id: cursor-deadlines
    why: Cursor answers at once and sends heartbeats, but may not close a finished Run.
    when: {upstream: cursor}
    set:
      timeouts: {headers: 30s, read_idle: 2m, linger: 500ms}

# ── Who is asking ────────────────────────────────────────────────────────────────────────────

identity:
  thread: [thread-id, x-claude-code-session-id, x-session-id, x-opencode-session-id, session-id]
  subagent: [x-claude-code-agent-id]
  turn: [x-codex-turn-metadata.turn_id, x-claude-code-prompt-id]
  retry_count: [x-stainless-retry-count]
  ignored_fields: [model, stream, stream_options, client_metadata]
  retry_window: 10m
  verdict_window: 5s

  hosts:
    - id: codex
      when: {header.user-agent: {pattern: '(?i)^codex'}}
      host: codex
      keep_alive: event    # comments do not reset its idle timer
    - id: opencode
      when: {header.user-agent: {pattern: '(?i)^opencode/'}}
      host: opencode
    - id: claude-code
      when: {header.user-agent: {pattern: '(?i)^claude-(cli|code)/'}}
      host: claude-code

  isolated:
    - id: compaction
      when:
        any:
          - {header.x-codex-turn-metadata.request_kind: compaction}
          - {header.x-claude-code-request-class: compaction}
    - id: toolless-helper
      why: These hosts send titles and summaries under the thread's own id, with no tools.
      when: {host: [opencode, claude-code], request.tools: 0}

  parts:
    - id: opencode-notice
      when:
        part.text:
          pattern: '^\s*The previous response was interrupted\. Continue from where you left off without repeating completed content\.(\s*<system-reminder>(?s:.*)</system-reminder>)?\s*$'
      is: notice
    - id: claude-code-notice
      when: {part.text: {pattern: '^\s*(<system-reminder>\s*)?Your response above was cut off mid-stream'}}
      is: notice
    - id: reminder
      why: The part holds nothing but the host's own notes; one with user text between two notes does not match.
      when:
        part.text:
          pattern: '^(\s*<system-(reminder|update)>([^<]|<+[^</]|<+/[^s]|<+/s[^y])*<*</system-(reminder|update)>)+\s*$'
      is: reminder
    - id: compaction-summary
      why: What Codex, Claude Code and OpenCode say last when they go on from a summary.
      when:
        part.text:
          - pattern: '^\s*Another language model started to solve this problem and produced a summary'
          - pattern: '^\s*This session is being continued from a previous conversation'
          - pattern: 'Continue if you have next steps, or stop and ask for clarification if you are unsure how to proceed\.\s*$'
      is: summary

  stopped:
    - id: stopped-by-user
      when:
        result.text:
          - pattern: '^(<tool_use_error>)?The user doesn''t want to (proceed with this tool use|take this action)'
          - pattern: '(?m)^(<error>)?\[Request interrupted by user'
          - pattern: '(?m)^(command )?aborted by user'
          - pattern: '^(aborted|Tool execution aborted|\[Tool execution was interrupted\])$'
          - pattern: '(?m)^User aborted the command$'
      status: interrupted

# ── Mending the history before it is sent ────────────────────────────────────────────────────

placeholders:
  - id: unknown-outcome
    why: Providers refuse a call with no result, and would refuse every later request too.
    when: {upstream: sse}
    text: "[no result was recorded for this call; whether it ran is unknown]"
    is_error: true
  - id: unpaired-call
    when: *native
    text: "[missing tool_result for this tool_use in history]"
    is_error: true

repairs:           # only what is sure to be refused; the rest waits for the refusal, and `amend`
  - {id: keep-stray-result-as-text, when: {defect: stray_result}, do: as_text}
  - {id: move-result-to-its-call, when: {defect: misplaced_result}, do: move}
  - {id: rename-colliding-ids, when: {defect: duplicate_id, upstream.name: anthropic}, do: rename}
  - {id: drop-unfinished-reasoning, when: {defect: unsigned_thinking, upstream.name: anthropic}, do: drop}

interrupts:        # a user message arrives while a Cursor Run waits for tools
  - id: spare-tasks
    when: {tool.name: {pattern: '(?i)^(task|agent)$'}}
    do: spare
  - id: abort-the-rest
    do: abort
    text: The user sent a new message before this call finished, so it was stopped.
    status: cancelled

# ── What went wrong ──────────────────────────────────────────────────────────────────────────

watch:
  - id: repeats-itself
    why: A long table of zeros looks the same, so the threshold is generous and a second occurrence is let through.
    when:
      output.repeated: {at_least: 32768}
      output.repeats: {at_least: 16}
      spent.loop: 0
      any:           # a plain program would get an error in place of what it asked for
        - {output.delivered: false}
        - {request.tools: {at_least: 1}}
        - {not: {host: unknown}}
    class: loop

classify:
  - id: incomplete-tool
    why: Cursor keeps the half-made call, so the conversation cannot be trusted again.
    when: {upstream: cursor, tools.started: {at_least: 1}}
    class: incomplete_tool

  - id: briefly-out-of-credit
    why: OpenRouter's in-flight budget is the one 402 that waiting clears.
    when: {error.status: 402, retry_after: {exists: true}}
    class: rate_limit
  - id: quota
    why: The status cannot tell a spent quota from throttling. Gemini says "quota" for both, so that word is no cue.
    when:
      any:
        - error.names:
            - insufficient_quota
            - billing_error
            - payment_required
            - usage_not_included
            - usage_limit_reached
            - credit_balance_exhausted
            - exceeded_current_quota_error
            - budget_exceeded
            - Arrearage
            - {pattern: '(spend|usage)_limit_(exceeded|reached)$|UsageLimitError$'}
            - {pattern: '(USER_USAGE_LIMIT|USAGE_PRICING_REQUIRED.*|^ERROR_(9|23|44|45))$'}
          not: {error.message: {pattern: '#token-limit'}}   # DashScope's limit per minute
        - error.status: 402
        - {error.status: 429, response.header.anthropic-ratelimit-unified-status: rejected}
        - error.status: [{exists: false}, 429, {at_least: 500}]
          error.text:
            - pattern: '(?i)(credits?|balance|quota) (is|are|has been) (used up|too low)|insufficient (credits?|balance|funds)'
            - pattern: '(?i)used all available credits|(run|are) out of credits|余额不足'
    class: quota
    http_status: 429
  - id: spent-window
    why: The limit resets in hours or days. A stated wait that is short shows that it was another limit.
    when:
      upstream: sse
      error.status: [403, 429]
      not: {retry_after: {at_most: 60s}}
      any:
        - {retry_after: {above: 10m}, response.header.retry-after: {exists: false}}
        - error.text:
            - pattern: '(?i)usage limit (has been )?reached|reached your (\w+ )*usage limit|使用上限'
            - pattern: '(?i)(daily|weekly|monthly)( rate| usage)? limit|(hour|week|month) allocated quota|calls / month'
            - pattern: '(?i)(tokens|requests|models)[ -]per[ -]day|RequestsPerDay|TokensPerModelPerDay'
    class: quota
    http_status: 429
  - id: above-the-limit-per-minute
    why: The request alone is larger than the limit, so no wait makes room for it.
    when: {error.message: {pattern: '(?i)request too large for .* on (input )?tokens per min'}}
    class: context_overflow
    http_status: 400

  - id: context-overflow
    when:
      any:
        - error.names: [context_length_exceeded, CONVERSATION_TOO_LONG, exceed_context_size_error, model_max_prompt_tokens_exceeded]
        - error.message: {pattern: '(?i)^prompt is too long'}
        - upstream: sse
          not: {error.status: [401, 403, 429]}   # throttling speaks of too many tokens as well
          error.text:
            - pattern: '(?i)(prompt|input|input token length)( is)? too long|prompt exceeds max|range of input length'
            - pattern: '(?i)(exceed\w*|longer than|greater than|overflows?)\b.{0,40}\bcontext (window|length|size|limit)'
            - pattern: '(?i)maximum (context|prompt) length|context (window|size|length) (exceeds limit|(has been )?exceeded)'
            - pattern: '(?i)(input|prompt) token(s| count)\b.{0,20}\bexceeds? the|exceeded model token limit'
            - pattern: '(?i)reduce the length of the messages|more than max tokens allowed|tokens in the prompt cannot exceed'
            - pattern: '(?i)context length of only|configured context size|max_tokens must be at least 1, got -'
            - pattern: '`inputs` tokens \+ `max_new_tokens` must be'
    class: context_overflow
    http_status: 400
  - id: overflow-as-a-finish
    why: These two would end the turn in silence. Told of an overflow, they compact and go on.
    when: {finish.raw: model_context_window_exceeded, output.answer: false, host: [codex, opencode]}
    class: context_overflow
    http_status: 400

  - id: refused-history
    why: Gateways pass these on under any status, and the same history will never be taken.
    when:
      upstream: sse
      not: {error.status: [401, 403, 429]}
      any:
        - &stale-reasoning
          error.text:
            - pattern: '(?i)invalid .?(signature|data).? in .?(redacted_)?thinking|thinking.? blocks .{0,40}cannot be modified'
            - pattern: '(?i)invalid_encrypted_content|encrypted.content.{0,80}could not be|could not decrypt'
            - pattern: 'Item with id ''rs_|without its required (''reasoning''|following) item|Corrupted thought signature'
        - &blank-text
          error.text: {pattern: '(?i)text content blocks must|text field in the ContentBlock .{0,60}is blank|must have non-empty content'}
        - &broken-unicode
          error.text: {pattern: '(?i)no (low|high) surrogate|(lone|unpaired|invalid)( \w+)? surrogate|surrogates not allowed'}
        - &bad-image
          error.text:
            - pattern: '(?i)image (dimensions )?exceeds?\b|could not process image|unsupported image|image\.source\.'
            - pattern: '(?i)image does not match the provided media type|image_url is only supported|unknown variant .image_url'
            - pattern: '(?m)^(invalid_(base64_)?image|image_(too|file|parse)_)'
        - &foreign-id
          error.text: {pattern: '(?i)tool_use(\.|_)id: String should|(call_id|tool_calls\[\d+\]\.id)'': string too long'}
        - &short-id
          error.text: {pattern: 'Tool call id was .* with a length of 9'}
        - &broken-arguments
          error.text: {pattern: '(?i)invalid function arguments json|arguments.{0,40} must be (in JSON|(a )?valid JSON)'}
        - &missing-reasoning
          error.text: {pattern: '(?i)reasoning_content.{0,40}(must be passed back|is missing)|missing .?reasoning_content'}
        - &missing-signature
          error.text: {pattern: '(?i)missing a thought_signature'}
    class: refused
    http_status: 400
  - id: bad-sample
    why: The provider could not parse what its own model wrote. The request is sound, and another sample usually works.
    when:
      any:
        - {error.names: [tool_use_failed, output_parse_failed, {pattern: '(?i)^malformed_function_call$'}]}
        - {error.message: {pattern: '(?i)error parsing tool call|model produced invalid sequence|failed to parse (tool call|input at pos|XML)'}}
    class: bad_sample
    http_status: 502

  # Cursor says `resource_exhausted` for four different things.
  - id: cursor-throttled
    when:
      upstream: cursor
      any:
        - {error.reason: {pattern: 'RATE_LIMIT|^ERROR_(14|22|34)$'}}
        - {error.code: resource_exhausted, error.message: {pattern: '(?i)quota|rate[ -]limit|too many requests|throttl'}}
    class: rate_limit
    http_status: 429
  - id: cursor-too-large
    when:
      upstream: cursor
      error.code: resource_exhausted
      error.message: {pattern: '(?i)too many tools|too large|maximum allowed size|request exceeds .*size'}
    class: context_overflow
    http_status: 400
  - id: cursor-poisoned
    why: Waiting does not help, but the same history works under a new id. Others read this error as overflow or capacity.
    when:
      upstream: cursor
      error.code: resource_exhausted
      error.reason: [{exists: false}, RESOURCE_EXHAUSTED]
      error.message: &bare [{exists: false}, {pattern: '(?i)^\s*(error)?\s*$'}]
      output.produced: false
    class: poisoned
    http_status: 503
  - id: cursor-unknown-conversation
    when: {upstream: cursor, error.message: {pattern: '(?i)blob not found|conversation .*not found|unknown conversation'}}
    class: broken_state
  - id: cursor-stale-conversation
    why: With no checkpoint behind it, the same error is more likely about the model's name.
    when:
      upstream: cursor
      error.code: not_found
      error.reason: {exists: false}
      error.message: *bare
      output.produced: false
      checkpoint.seen: true
    class: broken_state
  - id: cursor-rejected-message
    when: {upstream: cursor, error.code: follow_up_rejected}
    class: run_lost

  - id: unauthorised
    when:
      any:
        - {error.status: 401}
        - error.names:
            - authentication_error
            - authentication
            - invalid_api_key
            - unauthenticated
            - {pattern: '^(BAD_API_KEY|NOT_LOGGED_IN|AUTH_TOKEN_.*|UNAUTHORIZED)$'}
    class: auth
    http_status: 401
  - id: forbidden
    when: {any: [{error.status: 403}, {error.names: [permission_error, permission_denied]}]}
    class: auth
    http_status: 403
  - id: cursor-invalid-argument
    when: {upstream: cursor, error.code: invalid_argument, not: {error.reason: [BAD_MODEL_NAME, OUTDATED_CLIENT]}}
    class: invalid_argument
    http_status: 400

  - id: throttled
    when:
      any:
        - {error.status: 429}
        - {error.names: [rate_limit_error, rate_limit_exceeded, slow_down]}
        - {error.code: [resource_exhausted, RESOURCE_EXHAUSTED], not: {error.retryable: false}}
    class: rate_limit
    http_status: 429
  - id: refused
    why: The request itself is at fault, so sending it again cannot help.
    when:
      any:
        - {error.status: {at_least: 300, below: 500}, not: {error.status: [408, 409, 499]}}
        - error.names:   # a safety block or a bad image, under any status
            - {pattern: '(^|_)policy(_violation)?$|^content_filter$|^moderation_blocked$'}
            - {pattern: '^(invalid_(base64_)?image|image_(too|file|parse)_|(unsupported|empty|failed_to_download)_image)'}
            - data_residency_mismatch
            - content_filter_error
            - ResponsibleAIPolicyViolation
            - data_inspection_failed
            - prompt_blocked
        - http.status: {below: 300}
          any:
            - error.names: [invalid_request_error, invalid_prompt, not_found_error, request_too_large, refusal]
            - error.names: [invalid_argument, not_found, failed_precondition, out_of_range, unimplemented, already_exists]
            - {error.code: resource_exhausted, error.retryable: false}
    class: refused
    http_status: 400
  - id: overloaded
    when: {error.names: overloaded_error}
    class: server_error
    http_status: 529
  - id: server-error
    why: Lists of error codes are open, and most that are left describe a passing fault.
    when: {any: [{end: error}, {error.status: {at_least: 400}}]}
    class: server_error
    http_status: 503

  - {id: silence, when: {end: [idle_timeout, progress_timeout]}, class: stall, http_status: 504}
  - {id: no-headers, when: {end: headers_timeout}, class: connection, http_status: 504}
  - {id: connection-broke, when: {end: [reset, unreachable, transport_timeout]}, class: connection}
  - {id: early-eof, when: {end: eof}, class: eof}
  - {id: garbled, when: {end: [malformed, restarted]}, class: malformed}
  - {id: too-much, when: {end: oversize}, class: oversize}
  - {id: held-run-lost, when: {end: lost}, class: run_lost}
  - {id: proxy-stopped, when: {end: shutdown}, class: shutdown, http_status: 503}
  - {id: out-of-time, when: {end: step_timeout}, class: overdue, http_status: 504}
  - {id: result-overdue, when: {end: tool_timeout}, class: result_overdue, http_status: 504}

  # The upstream says that it finished, but is the answer usable?
  - id: broken-call
    why: Arguments are never repaired; a guessed closing quote makes a valid call with the wrong content.
    when: {upstream: sse, finish: [stop, tool_calls, pause], tools.cut: {at_least: 1}}
    class: broken_call
  - id: call-as-text
    why: The provider's parser missed the call. One that is guessed from text is never run.
    when:
      upstream: sse
      finish: tool_calls
      tools.open: 0
      request.tools: {at_least: 1}
      output.text: {pattern: '<(\w+:)?(invoke|function_calls|tool_call|function)[ =>]|\[TOOL_CALLS\]|<[|｜]\S*tool'}
    class: bad_sample
  - id: empty-answer
    why: It is legitimate at a limit, a refusal or a stop sequence, after tool results, and where no output was asked for.
    when:
      upstream: sse
      finish: [stop, tool_calls]
      output.answer: false
      request.results: 0
      not:
        any:
          - {finish.raw: stop_sequence}
          - {request.field.stop: {exists: true}, not: {request.field.stop: "[]"}}   # Chat does not say when it met one
          - {request.field.max_tokens: 0}
          - {request.field.max_completion_tokens: 0}
          - {request.field.max_output_tokens: 0}
          - {request.field.generate: false}
          - {request.field.deferred: true}
          - {request.field.prompt_cache_options.prewarm: true}
    class: empty

# ── What makes a retry unsafe ────────────────────────────────────────────────────────────────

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
  - id: unseen-provider-tools
    why: With no stream, nothing shows whether the provider has already run one of its own tools.
    when:
      request.stream: false
      end: [reset, eof, malformed, progress_timeout]
      any:
        - {request.field.mcp_servers.0: {exists: true}}
        - {request.field.tools.server_label: {exists: true}}
    forbids: retries
  - id: background-response
    why: It goes on without us, so a second post would make a second response.
    when: {all: [*background], not: {end: unreachable}}
    forbids: retries
  - id: plain-client-empty-answer
    why: A program that offers no tools is no agent. It would not retry, and would get an error in place of its answer.
    when: {class: empty, host: unknown, request.tools: 0}
    forbids: host_retry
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

# ── What to do about it ──────────────────────────────────────────────────────────────────────

rests:             # on routes with a failover
  - id: rest-spent-upstream
    when: {class: quota}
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
    when: {class: incomplete_tool, request.isolated: false}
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

  # Other providers accept these histories, and some need them as they are.
  - id: drop-refused-reasoning
    when: {class: refused, error.text: {pattern: '(?i)thinking|signature|reasoning'}}
    do: amend
    edits: [{drop: unsigned_thinking}, {drop: dangling_reasoning}]
    budget: mend
  - id: rename-refused-ids
    when: {class: refused, error.message: {pattern: '(?i)duplicate|unique|repeated|more than once|already (been )?used'}}
    do: amend
    edits: [{rename: duplicate_id}]
    budget: mend

  # An edit that changes nothing is vetoed, so each of these falls through to a broader one.
  - id: drop-reasoning-from-the-refused
    why: The provider names the first block that it cannot verify. Those before it are sound.
    when: *stale-reasoning
    do: amend
    edits: [{drop: reasoning, from: &named-part '((?:messages|input)[.\[]\d+[\w.\[\]]*)'}]
    budget: mend
  - id: drop-stale-reasoning
    when: *stale-reasoning
    do: amend
    edits: [{drop: reasoning}, {drop: item_id}]   # an item's id ties it to its reasoning
    budget: mend
  - id: finish-turn-without-thinking
    why: A round of tools that has lost its thinking block can only go on with thinking off.
    when: {class: refused, error.text: {pattern: 'Expected .thinking. or .redacted_thinking., but found'}}
    do: amend
    edits: [{remove: thinking}]
    lasts: turn
    budget: mend
  - {id: drop-blank-text, when: *blank-text, do: amend, edits: [{drop: blank_text}], budget: mend}
  - {id: mend-broken-unicode, when: *broken-unicode, do: amend, edits: [{mend: broken_unicode}], budget: mend}
  - id: replace-named-image
    when: {all: [*bad-image], spent.mend: {below: 4}}
    do: amend
    edits: [{as_text: earlier_image, at: *named-part}]
    budget: mend
  - id: replace-agents-image
    why: An agent keeps the image in its history, even one that has just come. A program is told, and can send another.
    when: {all: [*bad-image], spent.mend: {below: 4}, not: {host: unknown}}
    do: amend
    edits: [{as_text: image, at: *named-part}]
    budget: mend
  - id: replace-earlier-images
    why: The error names none, or there are too many to find one by one.
    when: *bad-image
    do: amend
    edits: [{as_text: earlier_image}]
    budget: mend
  - id: rename-foreign-ids
    when: *foreign-id
    do: amend
    edits: [{rename: call_id, fit: '^[a-zA-Z0-9_-]+$', length: 40}]
    budget: mend
  - id: drop-foreign-item-ids
    when: {class: refused, error.text: {pattern: 'input\[\d+\]\.id.*Expected an ID that begins with'}}
    do: amend
    edits: [{drop: item_id}]
    budget: mend
  - id: shorten-ids
    when: *short-id
    do: amend
    edits: [{rename: call_id, fit: '^[a-zA-Z0-9]{9}$', length: 9}]
    budget: mend
  - id: wrap-broken-arguments
    why: llama.cpp says the same of a past call and of a new sample, so the history is tried first.
    when: {any: [*broken-arguments, {error.message: {pattern: '(?i)failed to parse tool call arguments'}}]}
    do: amend
    edits: [{mend: broken_arguments}]
    budget: mend
  - id: fill-missing-reasoning
    when: *missing-reasoning
    do: amend
    edits: [{fill: {"messages[role=assistant].reasoning_content": " "}}]   # some refuse an empty one
    budget: mend
  - id: fill-missing-signature
    why: Gemini documents this value for calls that another model made.
    when: *missing-signature
    do: amend
    edits: [{fill: {messages.*.tool_calls.0.extra_content.google.thought_signature: skip_thought_signature_validator}}]
    budget: mend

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
    when: {route.fallbacks: {at_least: 1}, class: [connection, server_error, stall, rate_limit, quota]}
    do: failover
  - id: fail-back
    why: The fallback has failed too, and the upstream before it may be well again.
    when:
      route.back: {exists: true}
      not: {route.back: quota}
      any:
        - {class: [quota, auth]}
        - {class: [connection, server_error, stall, rate_limit], upstream.resting: true}
        - {class: [connection, server_error, stall, rate_limit], upstream.attempts: {at_least: 2}}
    do: failback
    budget: server

  # A list of actions takes the first that is not vetoed.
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
  - id: wait-out-rate-limit
    when: {upstream: sse, class: rate_limit, output.delivered: false}
    do: resend
    budget: rate_limit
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
    when: *background
    do: pass

  # The host's retry spends the same budget as ours, so attempts never multiply.
  - id: host-retries-transport
    why: A fresh answer cannot be appended to delivered text, but the host can start over.
    when: {class: *transport}
    do: host_retry
    budget: transport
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

# ── How it ends ──────────────────────────────────────────────────────────────────────────────

terminal:
  turn:
    - {id: cut-by-limit, when: {outcome: answered, finish: [limit, filter, refusal]}, status: incomplete}
    - {id: answered, when: {outcome: [answered, called_tools]}, status: completed}
    - {id: stopped-in-a-tool, when: {outcome: host_left, tools.running: {at_least: 1}}, status: interrupted}
    - {id: host-left, when: {outcome: host_left}, status: cancelled}
    - {id: moved-on, when: {outcome: superseded, tools.unanswered: 0, tools.stopped: 0}, status: completed}
    - {id: left-unfinished, when: {outcome: [retry, superseded, abandoned]}, status: interrupted}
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
    - id: relay-refusal
      why: Hosts act on the upstream's own words, for instance by compacting or logging in again.
      when:
        upstream: sse
        any:
          - {class: [refused, auth], end: error, http.status: {at_least: 300}, headers.sent: false}
          - {class: context_overflow, host: unknown, http.status: {below: 500}}
          - {class: context_overflow, host: claude-code, http.status: {below: 500}, error.message: {pattern: '(?i)prompt is too long|exceed context limit'}}
          - {class: context_overflow, host: [codex, opencode], http.status: {below: 500}, error.names: context_length_exceeded}
          - {class: [refused, auth, quota], host: unknown, http.status: {below: 300}}
          - {outcome: retry, end: error, http.status: 429, retry_after: {exists: true}, headers.sent: false}
      relay: true
    - id: relay-spent-limit
      why: These two stop at once, and show when the limit resets.
      when:
        upstream: sse
        class: quota
        headers.sent: false
        any: [{host: claude-code, http.status: [402, 429]}, {host: codex, http.status: 429}]
      relay: true
      headers: &no-retry {x-should-retry: "false"}
    - id: ask-to-compact
      when: {class: context_overflow}
      status: 400
      headers: *no-retry
      type: invalid_request_error
      code: context_length_exceeded
      message: "prompt is too long: the request exceeds the model's context window"
    - id: spent-limit
      why: The wording holds no word that makes an agent retry, and still says when to come back.
      when: {class: quota, retry_after: {exists: true}, host: [codex, opencode]}
      status: 400
      headers: *no-retry
      type: invalid_request_error
      code: invalid_prompt
      message: "The provider's usage limit resets in {wait}: {cause}"
      avoid: &opencode-retries >-
        (?i)429|50[0234]|524|rate.limit|rate increased|too many requests|overloaded|unavailable|exhausted|at
        capacity|(internal|server|network|connection|returned).error|terminated|fetch|upstream
        connect|connection (refused|lost)|socket|reset before|getaddrinfo|enotfound|eai_again|econn|etimedout|time(d|)
        ?out|try again|try your request|retry your request

    - id: claude-code-retry
      why: An error event makes it fall back to non-streaming; a cut connection makes it resend.
      when: {host: claude-code, outcome: retry}
      status: 503
      abort: true
    - id: claude-code-final
      why: It answers a 400 with twelve more requests, and ignores an error event unless a text block has closed.
      when: {host: claude-code}
      status: 502
      headers: *no-retry
      type: invalid_request_error
      message: &gave-up "Reknit gave up after {attempts}: {cause}"
      close_text: true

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

    # A host that we do not know has its own ideas of what to retry, so it gets a fault in the form that it came in.
    - id: cut-as-it-was-cut
      when: {upstream: sse, outcome: retry, end: reset, headers.sent: true}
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
    - id: final-in-stream
      when: {headers.sent: true}
      type: invalid_request_error
      message: *gave-up
    - id: final
      keep_body: true
      headers: *no-retry
      message: *gave-up
