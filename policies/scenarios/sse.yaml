# `default`, and the profiles that build on it, in front of OpenAI and Anthropic. Run with `reknit test`.
schema: reknit-scenarios/v1
profile: default
scenarios:
  - name: a healthy answer takes one attempt
    attempts: [&answer [{text: Done.}, finish]]
    expect: {status: completed, attempts: 1, rule: answered, text: Done.}

  - name: a three-minute outage is ridden out
    attempts: [&down [{error: {status: 503}}], *down, *down, *down, *down, *down, *down, *down, *down, *down, *answer]
    expect: {status: completed, attempts: 11, rule: server-error}

  - name: nine minutes of thought are waited for
    attempts: [[opening, {wait: 9m}, {text: Done.}, finish]]
    expect: {status: completed, attempts: 1}

  - name: an overload inside a 200 is retried unseen
    dialect: messages
    attempts: [[opening, {error: {type: overloaded_error}}], *answer]
    expect: {status: completed, rule: [overloaded, resend-after-server-fault]}

  - name: throttling is waited out
    attempts: [[{error: {status: 429, retry_after: 20s}}], *answer]
    expect: {status: completed, class: rate_limit, rule: [throttled, wait-out-rate-limit]}

  - name: an in-flight budget is a rate limit, though it comes as 402
    attempts: [[{error: {status: 402, retry_after: 2s}}], *answer]
    expect: {status: completed, rule: briefly-out-of-credit}

  - name: a long Retry-After is left to the host
    turns: [{retries: 0}]
    attempts: [[{error: {status: 429, retry_after: 1h}}]]
    expect: {status: interrupted, attempts: 1, http_status: 429, rule: [long-retry-after, host-retries-rate-limit]}

  - name: a spent quota moves the turn to the route's next upstream
    fallbacks: 1
    attempts: [[{error: {status: 429, code: insufficient_quota}}], *answer]
    expect: {status: completed, attempts: 2, rule: fail-over}

  - name: nothing is retried into a storm of retries
    others_retrying: 300
    attempts: [*down]
    expect: {status: failed, attempts: 1, rule: retry-storm}

  - name: a bad key is passed on
    attempts: [[{error: {status: 401}}]]
    expect: {status: failed, attempts: 1, http_status: 401, rule: [unauthorised, relay-refusal]}

  - name: a forbidden request is passed on
    attempts: [[{error: {status: 403}}]]
    expect: {status: failed, class: auth, http_status: 403, rule: forbidden}

  - name: a bad request is passed on
    attempts: [[{error: {status: 400}}]]
    expect: {status: failed, attempts: 1, http_status: 400, rule: refused}

  - name: an overflow is passed on, so that the host compacts
    attempts: [[{error: {status: 400, code: context_length_exceeded}}]]
    expect: {status: failed, class: context_overflow, rule: [context-overflow, relay-refusal]}

  - name: the upstream's own word that a fault is final is taken
    attempts: [[{error: {status: 500, retryable: false}}]]
    expect: {status: failed, attempts: 1, rule: [upstream-says-final, final]}

  - name: headers that never come, and an HTML page, are retried
    attempts: [[silence], [{error: {status: 200, body: "<html>Bad gateway</html>"}}], *answer]
    expect: {status: completed, attempts: 3, rule: [no-headers, garbled]}

  - name: pings do not hide a stall for ever
    attempts: [[opening, pings]]
    expect: {status: failed, attempts: 2, rule: [silence, stall-window, final-in-stream]}

  - name: an empty answer gets two more tries, and is then passed on
    attempts: [[opening, finish]]
    expect: {status: completed, attempts: 3, rule: [empty-answer, retry-unusable-answer, pass-empty-answer]}

  - name: an empty answer after a tool's result is the end of the work
    attempts: [[{text: All done.}, call, finish], [opening, finish]]
    expect: {status: completed, attempts: 2, class: no fault}

  - name: a program with no tools gets its reasoning with no answer, not an error
    turns: [{tools: []}]
    attempts: [[{reasoning: Hm}, finish]]
    expect: {status: completed, attempts: 1, rule: plain-client-empty-answer}

  - name: a dead pooled connection spends none of the upstream's retries
    set: [budgets.transport=0]
    attempts: [[stale], *answer]
    expect: {status: completed, attempts: 2, rule: reconnect}

  - name: a tool that the provider ran is not run again
    profile: buffered
    dialect: responses
    attempts:
      - - raw: "data: {\"type\": \"response.output_item.added\", \"item\": {\"type\": \"mcp_call\"}}\n\n"
        - reset
    expect: {status: failed, attempts: 1, rule: provider-tool}

  - name: a background response is never posted twice
    dialect: responses
    turns: [{fields: {background: true}, retries: 0}]
    attempts: [*down]
    expect: {attempts: 1, http_status: 503, rule: [background-opening, background-response, pass-background-error]}

  - name: Claude Code is shown its subscription's limit at once
    host: claude-code
    attempts: [[{error: {status: 429, headers: {anthropic-ratelimit-unified-status: rejected}}}]]
    expect: {status: failed, attempts: 1, class: quota, http_status: 429, rule: relay-spent-limit}

  - name: a reset reaches a host that we do not know as a reset
    attempts: [[{text: Half}, reset], *answer]
    expect: {status: completed, attempts: 2, rule: cut-as-it-was-cut}

  - name: so does a clean cut, which its SDK would take for the end
    attempts: [[{text: Half}, eof], *answer]
    expect: {status: completed, attempts: 2, rule: cut-as-it-was-cut}

  - name: the upstream's error event reaches it as it came
    attempts: [[{text: Half}, {error: {code: server_error}}], *answer]
    expect: {status: completed, attempts: 2, rule: retry}

  - name: a compaction in mid-turn is a step of that turn
    host: claude-code
    turns: [{rounds: [{summary: This session is being continued from a previous conversation.}]}]
    attempts: [[call, finish], *answer]
    expect: {status: completed, attempts: 2, rule: compaction-summary, tools: [completed]}

  - name: a call with broken JSON is never delivered
    attempts: [[{call: {arguments: '{"command": "rm -'}}, finish], *answer]
    expect: {status: completed, rule: broken-call, tools: []}

  - name: a token limit inside a call is a proper ending
    attempts: [[cut_call, {finish: limit}]]
    expect: {status: incomplete, attempts: 1, rule: [cut-by-limit, close-incomplete], tools: [incomplete]}

  - name: held output has a limit
    set: [hold.max_size=100B]
    attempts: [[call, finish]]
    expect: {status: failed, rule: too-much}

  - name: a host that leaves cancels the turn and its open call
    turns: [{leave_after: 5s}]
    attempts: [[cut_call, pings]]
    expect: {status: cancelled, attempts: 1, rule: [host-left, close-cancelled], tools: [cancelled]}

  - name: a restart of the proxy spends none of the upstream's retries
    set: [budgets.transport=0]
    host: codex
    turns: [{shutdown_after: 5s}]
    attempts: [[{text: Hel}, silence], *answer]
    expect: {status: completed, attempts: 2, class: shutdown, rule: [proxy-stopped, host-retries-shutdown]}

  - name: a person who gives up in a wait stops the host, which does not retry
    turns: [{give_up_after: 500ms}]
    attempts: [[{error: {status: 503}}], *answer]
    expect: {status: failed, attempts: 1, class: given_up, http_status: 400, rule: [user-gave-up, give-up]}

  - name: a person who ends a silence gets the retry that its deadline would have brought
    turns: [{retry_now_after: 5s, leave_after: 6s}]
    attempts: [[opening, silence], *answer]
    expect: {status: completed, attempts: 2, class: stall, rule: resend-after-server-fault}

  - name: a message after every result is a new turn, and the old one stands
    turns: [{rounds: [{say: [Now the docs]}]}]
    attempts: [[call, finish], *answer]
    expect: {status: completed, rule: moved-on, tools: [completed]}

  - name: a call that the user walked away from gets a placeholder
    turns: [{rounds: [{unanswered: [run_command], say: [Never mind]}]}]
    attempts: [[call, finish], *answer]
    expect: {rule: [unknown-outcome, close-interrupted], tools: [interrupted]}

  - name: a damaged history is mended
    upstream_name: anthropic
    dialect: messages
    turns:
      - history: &damaged
          - {role: user, content: [{type: tool_result, tool_use_id: gone, content: stray}]}
          - {role: assistant, content: [{type: thinking, thinking: cut}, &use {type: tool_use, id: a, name: ls, input: {}}]}
          - {role: user, content: [{type: text, text: early}, &result {type: tool_result, tool_use_id: a, content: ok}]}
          - {role: assistant, content: [*use]}
          - {role: user, content: [*result]}
    attempts: [*answer]
    expect:
      rule: [keep-stray-result-as-text, move-result-to-its-call, rename-colliding-ids, drop-unfinished-reasoning]

  - name: what another provider may accept is mended only once it is refused
    dialect: messages
    turns: [{history: *damaged}]
    attempts:
      - [{error: {status: 400, message: Invalid signature in thinking block}}]
      - [{error: {status: 400, message: tool_use ids must be unique}}]
      - *answer
    expect: {status: completed, attempts: 3, rule: [drop-refused-reasoning, rename-refused-ids]}

  - name: an SDK's retries share our budget
    dialect: responses
    set: [budgets.transport=2]
    attempts: [&cut [{text: Half}, eof]]
    expect: {status: failed, attempts: 3, rule: [cut-as-it-was-cut, final-in-responses-stream]}

  - name: Codex is told to retry, and then to stop
    host: codex
    set: [budgets.transport=2]
    attempts: [*cut]
    expect: {status: failed, attempts: 3, rule: [agent-retry, codex-final]}

  - name: Claude Code's notice keeps the budget
    host: claude-code
    set: [budgets.transport=2]
    turns: [{notice: [Your response above was cut off mid-stream.]}]
    attempts: [*cut]
    expect: {status: failed, attempts: 3, rule: [claude-code-notice, claude-code-retry, claude-code-final]}

  - name: a title request is isolated
    host: opencode
    turns: [{tools: []}]
    attempts: [*answer]
    expect: {rule: toolless-helper}

  - name: buffered hides a cut after text
    profile: buffered
    attempts: [*cut, *answer]
    expect: {status: completed, rule: resend-unseen, text: Done.}

  - name: seamless goes on after an error, by prefill on an older Claude
    profile: seamless
    dialect: messages
    model: claude-3-haiku
    turns: [{tools: []}]
    attempts: [[{text: Half}, {error: {type: api_error}}], [{text: " and half."}, finish]]
    expect: {status: completed, rule: [prefill-older-claude, continue-after-server-fault], text: Half and half.}

  - name: seamless hands a refused continuation back to the host
    profile: seamless
    model: mistral-large-latest
    turns: [{tools: []}]
    attempts: [*cut, [{error: {status: 400}}], [{error: {status: 400}}], *answer]
    expect: {attempts: 4, rule: [prefix-mistral, ask-after-refused-prefill, continuation-refused], text: Done.}

  - name: seamless goes on by prefill on llama.cpp
    profile: seamless
    turns: [{tools: []}]
    attempts: [[{headers: {server: llama.cpp}}, {text: "1000000"}, reset], [{text: "000000 bytes"}, finish]]
    expect: {status: completed, rule: prefill-llama-cpp, text: 1000000000000 bytes}

  - name: seamless does not continue JSON
    profile: seamless
    turns: [{fields: {response_format: {type: json_object}}}]
    attempts: [*cut, *answer]
    expect: {status: completed, rule: [answer-with-a-shape, host-retries-transport], text: Done.}

  - name: Codex is spared its own long waits
    host: codex
    turns: [{retries: 100}]
    attempts: [*cut, *cut, *cut, *cut, *cut, *cut, *answer]
    expect: {status: completed, attempts: 7, rule: [agent-retry, codex-late-retry]}

  - name: Codex is known inside a program that renames it
    turns: [{headers: {user-agent: an-editor/1.0, x-codex-window-id: "a:0"}}]
    attempts: [*cut, *answer]
    expect: {status: completed, rule: [codex, agent-retry]}

  - name: pi is known by its user agent
    turns: [{headers: {user-agent: pi/1.11.0 (linux; node/v26.10.0; x64)}}]
    attempts: [*cut, *answer]
    expect: {status: completed, rule: [pi, pi-retry]}

  - name: pi is known by its system prompt where its user agent is another's
    set: [budgets.transport=1]
    turns:
      - headers: {user-agent: claude-cli/2.1.358}
        history: [{role: system, content: "You are an expert coding assistant operating inside pi, a harness."}]
    attempts: [*cut]
    expect: {status: failed, attempts: 2, rule: [pi, pi-retry, pi-final]}
