# How providers spell finish reasons, errors and waits.

reading:
  strict_hosts: [x-stainless-lang]   # the official SDKs
  finish_reasons:
    chat: &reasons   # one table for all, since gateways pass on the reasons of the API behind them
      tool_calls: tool_calls
      tool_use: tool_calls
      function_call: tool_calls
      length: limit
      max_tokens: limit
      MAX_TOKENS: limit
      max_output_tokens: limit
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
    gemini:          # a malformed call is not listed, so that the host can have that ending as it came
      MAX_TOKENS: limit
      SAFETY: filter
      PROHIBITED_CONTENT: filter
      RECITATION: filter
      LANGUAGE: filter
      BLOCKLIST: filter
      SPII: filter
      MODEL_ARMOR: filter
      IMAGE_SAFETY: filter
      IMAGE_PROHIBITED_CONTENT: filter
      IMAGE_RECITATION: filter
  native_reasons: [native_finish_reason]
  errors:
    object: [body.error, body.detail]
    message: [body.error.message, body.error.Message]
    type: [header.x-amzn-errortype, body.error.type]
    code: [body.error.code]
    reason:
      - body.error.details.error_code
      - body.error.metadata.error_type
      - body.error.error_type
      - body.error_type
      - body.error.status
    retryable: [header.x-should-retry, body.error.availability.retryable]
  socket_errors: [previous_response_not_found, websocket_connection_limit_reached]
  echoes: [input, failed_generation, prompt, messages]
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
      pattern: '(?i)(?:try again in|retry (?:in|after)|please wait|resets? (?:in|after)) ((?:[\d.]+ ?(?:ms|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?) ?)+)\b'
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
