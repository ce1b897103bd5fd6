# What went wrong. `watch` is judged while an answer streams, and `classify` when its attempt ends.

watch:
  - id: repeats-itself
    why: A long table of zeros looks the same, so the threshold is generous and a second occurrence is let through.
    when:
      output.repeated: {at_least: 32768}
      output.repeats: {at_least: 16}
      spent.loop: 0
      not: {host: unknown, output.delivered: true}   # a plain program would get an error in place of its answer
    class: loop
    only_to_retry: true

classify:
  - id: incomplete-tool
    why: Cursor keeps the half-made call, so the conversation cannot be trusted again.
    when: {upstream: cursor, tools.started: {at_least: 1}}
    class: incomplete_tool

  - id: way-barred
    why: Someone must mend a certificate, an address or the proxy's settings, and no wait does that.
    when: {any: [{connection.failure: [certificate, tls, proxy_login, proxy_ban]}, {http.status: 407}]}
    class: barred

  - id: briefly-out-of-credit
    why: OpenRouter's in-flight budget is the one 402 that waiting clears.
    when: {error.status: 402, retry_after: {exists: true}, response.header.retry-after: {exists: true}}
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
  - id: google-quota
    why: A daily limit may state a wait of seconds. Gemini CLI takes a model's capacity as spent too, and offers another.
    when:
      dialect: gemini
      error.status: [429, 503]
      any:
        - {error.text: {pattern: 'PerDay|Daily|limit: 0([^.\d]|\.\D|\.?$)|QUOTA_EXHAUSTED|INSUFFICIENT_G1|spending cap'}}
        - {host: gemini-cli, error.text: {pattern: 'MODEL_CAPACITY_EX'}}
    class: quota
    http_status: 429
  - id: spent-window
    why: The limit resets in hours or days. If the stated wait is minutes, it is worth waiting for, as any other.
    when:
      upstream: sse
      error.status: [403, 429]
      not:
        any:
          - {retry_after: {at_most: 10m}}
          - {retry_after: {exists: false}, error.text: {pattern: '(?i)per[ -]?(min|sec)|\b[RTQ]P[MS]\b|concurren|burst|频繁'}}
      any:
        - {retry_after: {exists: true}, response.header.retry-after: {exists: false}}
        - error.text:
            - pattern: '(?i)usage limit (has been )?reached|reached your [^.]{0,30}usage limit|使用上限'
            - pattern: '(?i)(daily|weekly|monthly)( rate| usage)? limit|(hour|week|month) allocated quota|calls / month'
            - pattern: '(?i)(tokens|requests|models)[ -]per[ -]day|RequestsPerDay|TokensPerModelPerDay'
        - error.text:   # an allowance for a long period, and in the same sentence a word for its end
            - pattern: '(?i)\b(subscription|\d+.(hour|day|week)|daily|weekly|monthly|today.s) (\w+ ){0,2}(quota|allowance|allocation|budget)\b([^.\n]|\.\S)*(exceeded|exhausted|reached|used up)'
            - pattern: '(?i)(exceeded|exhausted|reached|used up)[^.\n]*\b(subscription|\d+.(hour|day|week)|daily|weekly|monthly|today.s) (\w+ ){0,2}(quota|allowance|allocation|budget)\b'
            - pattern: '(套餐|今日|每日|本周|每周|本月|每月).{0,8}(额度|限额|配额)[^。\n]*(用完|用尽|耗尽)'
    class: quota
    http_status: 429
  - id: above-the-limit-per-minute
    why: The request alone is larger than the limit, so no wait makes room for it.
    when: {error.message: {pattern: '(?i)request too large for .* on (input )?tokens per min'}}
    class: context_overflow
    http_status: 400

  - id: beyond-the-plans-context
    why: The plan has no long context, and no wait buys it. Claude Code has its own advice for this error.
    when:
      all:
        - &long-context-not-paid-for
          error.status: 429
          error.message: {pattern: '(?i)(usage|credits?) (is |are )?required for (long|1M) context'}
          any: [{error.repeats: {at_least: 2}}, {error.retryable: false}, {retry_after: {above: 60s}}]   # it can be a blip
      request.size: {at_least: 500000}
      not: {host: claude-code}
    class: context_overflow
    http_status: 400
  - id: long-context-not-paid-for
    why: The history is short, so compacting it would not help.
    when: *long-context-not-paid-for
    class: quota
    http_status: 429

  - id: context-overflow
    when:
      any:
        - error.names: [context_length_exceeded, CONVERSATION_TOO_LONG, exceed_context_size_error, model_max_prompt_tokens_exceeded]
        - error.message: {pattern: '(?i)^prompt is too long'}
        - upstream: sse
          not:
            any:
              - {error.status: [403, 429]}   # throttling speaks of too many tokens as well
              - {error.text: {pattern: 'max_(completion_)?tokens.{0,12} is (too large|greater than)'}}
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
  - id: overflow-in-other-words
    why: Each server has its own sentence, but all name the length of the input and say that it is too much.
    when:
      upstream: sse
      any:
        - {error.status: [400, 401, 413, 422, 500, {exists: false}]}
        - {error.status: {above: 500}, error.repeats: {at_least: 3}}   # a full server counts tokens too, but not for long
      all:
        - error.text:
            - pattern: '(?i)(input|prompt|conversation|total|sequence)[ _](tokens|token count|length)|context[ _](length|window|size|limit|overflow)'
            - pattern: '(?i)(prompt|input|conversation|context)(_| | is )too[ _](long|large)|(prompt|input|request) (has|of|is|contains) [\d,]+ tokens|\d[KM] context'
            - pattern: '(?i)上下文|(输入|提示词|prompt).{0,6}(长度|token|[过超太]长)|コンテキスト|컨텍스트|контекст|(de|del|do|di) contex?s?t[oe]\b|kontext'
        - error.text:
            - pattern: '(?i)exceed|overflow(s|ed)?\b|too[ _](long|large|many)|(longer|larger|greater) than|not fit|(is|supports) only|only supports'
            - pattern: '(?i)[过超太]长|超[出过限]|超え|초과|превыш|exced|dépass|überschr'
      not:
        any:
          - {error.about: [setting, header, tools, image, call_id, tool_name, schema]}
          - {retry_after: {exists: true}}
          - error.text: &passing-load
              - pattern: '(?i)(try again|retry) (later|shortly|in a (moment|few))|overloaded|\bbusy\b|temporarily unavailable'
              - pattern: '(?i)too many (concurrent )?requests|concurren\w+ (\w+ )?limit|rate.limit(ed| exceeded| reached)'
              - pattern: '稍[后候].{0,2}试|繁忙|并发.{0,4}(过高|上限|超)|负载已饱和|过于频繁'
          - error.text:   # an allowance, or the length of something else
              pattern: '(?i)rate.?limit|throttl|per[ _-]?(sec|min|hour|day)|\bTP[MD]\b|quota|credit|balance|budget|deadline|time[ d]*out|memory|image|max_(completion_|output_|new_)?tokens|(response|output) (is )?too|超时|截止|每分钟|频率|额度|余额|图片'
    class: context_overflow
    http_status: 400
  - id: overflow-as-a-finish
    why: These two would end the turn in silence. Told of an overflow, they compact and go on.
    when: {finish.raw: model_context_window_exceeded, output.answer: false, host: [codex, opencode]}
    class: context_overflow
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

  - id: busy-under-a-refusals-status
    why: The status blames the request, and the words only a passing load. If they come five times, the status is believed.
    when:
      upstream: sse
      error.status: [400, 403, 404, 422]
      error.repeats: {below: 5}
      error.points_at: {exists: false}
      error.text: *passing-load
      not: &callers-fault
        any:
          - {error.retryable: false}
          - {retry_after: {above: 60s}}
          - error.message:   # "try again later" is also a courtesy at the end of a real refusal
              pattern: '(?i)\b(invalid|must|unsupported|moderation|flagged|policy|balance|credits?)\b|余额|敏感'
    class: rate_limit
    http_status: 429
  - id: failure-under-a-refusals-status
    why: The status blames the request, and the server itself. If it does so three times, the status is believed.
    when:
      upstream: sse
      error.status: 400
      error.repeats: {below: 3}
      not: *callers-fault
      any:
        - {error.names: model_not_supported}   # Copilot says so from some of its servers and not from others
        - error.points_at: {exists: false}
          any:
            - {error.names: {pattern: '(?i)^(internal_?)?server_?(error|exception)'}}
            - error.message:
                pattern: '(?i)(server|unexpected) error|\b(degraded|crashed|unloaded)\b|(in|during) (generation|inference)\b'
    class: server_error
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
    when: {any: [{error.status: 403}, {error.names: [permission_error, permission_denied, accessDeniedException]}]}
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
        - {error.names: [rate_limit_error, rate_limit_exceeded, slow_down, {pattern: '(?i)^throttlingException'}]}
        - {error.code: [resource_exhausted, RESOURCE_EXHAUSTED], not: {error.retryable: false}}
    class: rate_limit
    http_status: 429
  - id: model-failed
    why: Bedrock gives its model's own faults a 424, and asks for a retry.
    when: {error.status: 424, error.names: {pattern: '(?i)^model(Stream)?ErrorException'}}
    class: server_error
  - id: refused
    why: The request itself is at fault, so sending it again cannot help.
    when:
      any:
        - {error.status: {at_least: 300, below: 500}, not: {error.status: [408, 409, 499]}}
        - {error.status: [501, 505]}
        - error.status: [{exists: false}, 500]   # a safety block with no code of its own
          error.message:
            - pattern: '(?i)\b(blocked|flagged|filtered|rejected|violat\w+)\b.{0,60}\b(safety|moderation|(content|usage)\b.{0,15}(polic|filter|guideline))'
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
            - error.names: [invalid_request_error, invalid_prompt, not_found_error, request_too_large, refusal, validationException]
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
  - {id: user-gave-up, when: {end: given_up}, class: given_up, http_status: 400}   # a 5xx would invite a retry
  - {id: out-of-time, when: {end: step_timeout}, class: overdue, http_status: 504}
  - {id: result-overdue, when: {end: tool_timeout}, class: result_overdue, http_status: 504}

  # The upstream says that it finished, but is the answer usable?
  - id: calls-with-no-finish
    why: A gateway may add `[DONE]` to a stream that was cut between two calls. If it happens again, it is the server's way.
    when: {finish.raw: "[DONE]", spent.transport: 0}
    class: eof
  - id: broken-call
    why: Arguments are never repaired; a guessed closing quote makes a valid call with the wrong content.
    when: {upstream: sse, finish: [stop, tool_calls, pause], tools.cut: {at_least: 1}}
    class: broken_call
  - id: call-over-the-limit
    why: An agent would take an answer without the call for finished work. A program reads the finish reason.
    when:
      upstream: sse
      finish: limit
      tools.cut: {at_least: 1}
      not: {any: [{host: unknown}, {request.signed: true}]}   # nothing can be added to a signed request
    class: call_too_long
  - id: call-as-text
    why: The provider's parser missed the call. One that is guessed from text is never run.
    when:
      upstream: sse
      finish: tool_calls
      tools.open: 0
      request.tools: {at_least: 1}
      output.text: {pattern: '<(\w+:)?(invoke|function_calls|tool_call|function)[ =>]|\[TOOL_CALLS\]|<[|｜]\S*tool'}
    class: bad_sample
  - id: call-as-text-then-stop
    why: The answer ends in a call to a tool on offer, which is not quoted, not shown as an example and not asked for.
    when:
      upstream: sse
      finish: stop
      tools.open: 0
      output.names_tool: true
      output.text:
        - pattern: '</([\w|｜]+[:|｜])?(invoke|function_calls|tool_calls?|function|tool_use|arg_value)>\s*$'
        - pattern: '(?s)<(\S*invoke|function|tool_call|parameter=).*</\S*parameter>\s*$'   # alone, that tag is any XML's
        - pattern: '</[|｜][^<>]*>\s*$'   # only a model's own markup has a bar in its tags
        - pattern: '<[|｜][^<>]*(call[^<>]*end|call)[|｜]>\s*$'
        - pattern: '(\[TOOL_CALLS\]|<tool_call>|<\|python_tag\|>|<function=[\w-]+>)\s*[\w\[\]-]*\s*\{(?s:.*)[}\]]\s*$'
      not:
        any:
          - {request.field.tool_choice: none}
          - {request.field.tool_choice.type: none}
          - output.text:
              - pattern: '(?i)^[^<\[]*\b(examples?|e\.g|format|syntax|markup|template|looks? like|like (this|so)|as follows|would|written|tags?)\b'
              - pattern: '(?m)(`|^(> |    ))(<(\w+:)?(function_calls|tool_call)|\[TOOL_CALLS)'
              - pattern: '^[^<\[]*```[^`]*$'
          - host: unknown   # a program may have taught the model this markup, and read it itself
            request.prompts: {pattern: '<(\w+:)?(invoke|function_calls|tool_call|tool_use|function)[ =>]|\[TOOL_CALLS\]'}
    class: bad_sample
  - id: malformed-call
    why: Gemini could not parse its model's call. Calls that came whole beside it can run, as with no proxy.
    when: {dialect: gemini, end: finished, finish.raw: [MALFORMED_FUNCTION_CALL, UNEXPECTED_TOOL_CALL], tools.open: 0}
    class: bad_sample
  - id: error-as-the-answer
    why: A gateway has put its own error where the model's words belong, and the agent would take that for finished work.
    when:
      upstream: sse
      host: &retrying-agents [codex, opencode, claude-code, pi, gemini-cli]
      request.tools: {at_least: 1}
      finish: stop
      tools.open: 0
      output.size: {below: 300}
      all: [{output.text: {pattern: '(?i)^\s*\[(\w+ )?error\b'}}, {output.text: *passing-load}]
    class: bad_sample
  - id: empty-answer
    why: >-
      It is legitimate at a limit, a refusal or a stop sequence, and where no output was asked for. So it is after tool
      results, unless the model announced a call, or reasoned and then did nothing.
    when:
      upstream: sse
      finish: [stop, tool_calls]
      output.answer: false
      any:
        - {request.results: 0}
        - {finish: tool_calls, output.delivered: false}
        - {output.kind: reasoning, host: *retrying-agents, spent.empty: 0}   # a second time, it means its silence
      not:
        any:
          - {finish.raw: stop_sequence}
          - {request.field.stop: {exists: true}, not: {request.field.stop: "[]"}}   # Chat does not say when it met one
          - {request.field.generationConfig.stopSequences.0: {exists: true}}          # nor does Gemini
          - {request.field.max_tokens: 0}
          - {request.field.max_completion_tokens: 0}
          - {request.field.max_output_tokens: 0}
          - {request.field.generate: false}
          - {request.field.deferred: true}
          - {request.field.prompt_cache_options.prewarm: true}
    class: empty
