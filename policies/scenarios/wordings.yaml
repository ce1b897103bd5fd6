# Faults that each server words in its own way, and their lookalikes.
schema: reknit-scenarios/v1
scenarios:
  - name: an overflow in a sentence of the server's own
    host: opencode
    attempts: [[{error: {status: 400, message: "Prompt tokens: 70211, which is larger than what this slot holds"}}]]
    expect: &overflow {status: failed, attempts: 1, rule: [overflow-in-other-words, ask-to-compact]}

  - name: an overflow inside the stream
    host: codex
    attempts: [[{error: {message: The conversation will not fit the context length of this model}}]]
    expect: *overflow

  - name: an overflow in Chinese
    host: claude-code
    attempts: [[{error: {status: 400, message: 本次输入的长度超出了模型限制}}]]
    expect: *overflow

  - name: a limit on input tokens per minute is no overflow
    attempts: [[{error: {message: Input tokens per minute exceeded}}], &answer [{text: Done}, finish]]
    expect: &passed {status: completed, attempts: 2}

  - name: a deadline of Go's is no overflow
    attempts: [[{error: {status: 500, message: "counting prompt tokens: context deadline exceeded"}}], *answer]
    expect: *passed

  - name: a field that is too long is no overflow
    turns: [{fields: {prompt_cache_key: a-long-key}}]
    refuses: [{if: prompt_cache_key, error: {status: 400, message: "The input length of `prompt_cache_key` exceeds 8"}}]
    attempts: [*answer]
    expect: {status: completed, attempts: 2, class: refused}

  - name: an allowance for a long period is spent
    host: opencode
    attempts: [[{error: {status: 429, message: Your 5-hour token quota is exhausted.}}]]
    expect: {status: failed, attempts: 1, class: quota}

  - name: a subscription's limit on parallel requests is not
    attempts: [[{error: {status: 429, message: Subscription concurrency quota exceeded.}}], *answer]
    expect: *passed

  - name: a 403 that speaks of load is waited out
    host: opencode
    attempts: [[{error: {status: 403, type: permission_error, message: This key is at its concurrency limit.}}], *answer]
    expect: {status: completed, attempts: 2, rule: busy-under-a-refusals-status}

  - name: a 400 that goes on speaking of load is passed on as it came
    attempts: [[{error: {status: 400, message: Something is wrong. Try again later.}}]]
    expect: {status: failed, attempts: 5, http_status: 400, rule: relay-refusal}

  - name: a gateway tells of the provider's 400 inside a stream
    host: codex
    attempts: [[{error: {type: api_error, message: The backend said 400 Bad Request}}]]
    expect: {status: failed, attempts: 2, rule: wrapped-refusal}

  - name: a gateway's error in place of the answer
    host: claude-code
    attempts: [[{text: "[Gateway error] All accounts are busy."}, finish], *answer]
    expect: {status: completed, attempts: 2, text: Done, rule: error-as-the-answer}

  - name: an answer about such an error is an answer
    host: claude-code
    attempts: [[{text: "The log says: [Error] the server is busy."}, finish]]
    expect: {status: completed, attempts: 1}

  - name: a call in a model's own markup
    host: opencode
    attempts: [[{text: "<|act|run_command>ls</|act|run_command>"}, finish], [call, finish], *answer]
    expect: {status: completed, attempts: 3, tools: [completed], rule: call-as-text-then-stop}

  - name: after a result the model reasons and then does nothing
    host: opencode
    attempts: [&call [call, finish], &thought [{reasoning: Next I need the tests.}, finish], *answer]
    expect: {status: completed, attempts: 3, text: Done, tools: [completed], rule: empty-answer}

  - name: if it does so again, that is its answer
    host: opencode
    attempts: [*call, *thought]
    expect: {status: completed, attempts: 3, tools: [completed]}

  - name: a program may not retry, so it gets that answer at once
    attempts: [*call, *thought]
    expect: {status: completed, attempts: 2}

  - name: after a result the model announces a call and makes none
    attempts: [*call, [{raw: "data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"tool_calls\"}]}\n\n"}], *answer]
    expect: {status: completed, attempts: 3, text: Done, rule: empty-answer}

  - name: an overflow under a 401
    host: opencode
    attempts: [[{error: {status: 401, message: This plan supports only 128K context}}]]
    expect: *overflow

  - name: a full server that counts tokens is no overflow
    attempts: [&full [{error: {status: 503, message: Total tokens in this batch exceed what the worker holds}}], *full, *answer]
    expect: {status: completed, attempts: 3}

  - name: unless it goes on saying so
    host: opencode
    attempts: [*full]
    expect: {status: failed, attempts: 3, rule: [overflow-in-other-words, ask-to-compact]}

  - name: a program's arithmetic overflow is none either
    attempts: [[{error: {status: 500, message: OverflowError in sequence length}}], *answer]
    expect: *passed

  - name: a passing limit that mentions the day's allowance
    attempts: [[{error: {status: 429, message: Limit reached. Your daily quota is not affected.}}], *answer]
    expect: *passed

  - name: a subscription's limit per second
    attempts: [[{error: {status: 429, message: "Subscription request quota exceeded: 2 per second"}}], *answer]
    expect: *passed

  - name: a refusal that ends in a courtesy is not waited out
    attempts: [[{error: {status: 400, message: This prompt was flagged. Try again later.}}]]
    expect: {status: failed, attempts: 1, rule: relay-refusal}

  - name: a 400 in which the server blames itself
    attempts: [[{error: {status: 400, message: The worker for this model has crashed}}], *answer]
    expect: {status: completed, attempts: 2, rule: failure-under-a-refusals-status}

  - name: if it keeps doing so, it is passed on as it came
    attempts: [[{error: {status: 400, type: server_error, message: No luck}}]]
    expect: {status: failed, attempts: 3, http_status: 400, rule: relay-refusal}

  - name: a gateway quotes the provider's status and body
    attempts: [[{error: {status: 502, message: 'Acme 400: {"message": "No such turn"}'}}]]
    turns: [{retries: 0}]
    expect: {status: failed, attempts: 2, rule: wrapped-refusal}

  - name: an answer that ends in some XML is no call
    host: opencode
    attempts: [[{text: 'Give the Task this: <parameter name="depth">2</parameter>'}, finish]]
    expect: {status: completed, attempts: 1}

  - name: an unexplained refusal in mid-turn, with no flaw to find, is passed on at once
    host: codex
    attempts: [*call, [{error: {status: 400, message: Bad Request}}]]
    expect: {status: failed, attempts: 2, http_status: 400, rule: relay-refusal}

  - name: sealed reasoning that is refused in words that name nothing
    host: codex
    turns: [{history: [{role: user, content: Hi}, {type: reasoning, summary: [], encrypted_content: c2VhbA}, {role: assistant, content: Hello}]}]
    refuses: [{if: c2VhbA, error: {status: 400, message: Something in there is not right}}]
    attempts: [*answer]
    expect: {status: completed, attempts: 2, rule: try-without-sealed-reasoning}

  - name: the credit covers a lower token limit
    host: opencode
    dialect: chat
    turns: [{fields: {max_tokens: 32000}}]
    refuses: [{if: "32000", error: &short {status: 402, message: This key can only afford 9100 tokens}}]
    attempts: [*answer]
    expect: {status: completed, attempts: 2, sent: {max_tokens: 9100}}

  - name: the same where the agent set no limit
    host: codex
    refuses: [{unless: max_output_tokens, error: *short}]
    attempts: [*answer]
    expect: {status: completed, attempts: 2, sent: {max_output_tokens: 9100}}

  - name: credit for a scrap of an answer is spent
    host: opencode
    attempts: [[{error: {status: 402, message: This key can only afford 310 tokens}}]]
    expect: {status: failed, attempts: 1, class: quota}

  - name: the token limit alone is above the minute's allowance
    host: opencode
    dialect: chat
    turns: [{fields: {max_tokens: 32000}}]
    refuses: [{if: "32000", error: {status: 413, message: Request too large for this tier on tokens per minute}}]
    attempts: [*answer]
    expect: {status: completed, attempts: 2, sent: {max_tokens: 4096}}

  - name: a plan with no long context stops a short history
    host: claude-code
    attempts: [&unpaid [{error: {status: 429, message: More credits are required for long context}}]]
    expect: {status: failed, attempts: 2, http_status: 429, rule: relay-spent-limit}

  - name: a long history is compacted instead
    host: opencode
    dialect: chat
    turns:
      - fields:
          page: &page [&line "This line is repeated until the request is larger than half a megabyte, as a long history would be. It says nothing else at all.", *line, *line, *line, *line, *line, *line, *line, *line, *line]
          chapter: &chapter [*page, *page, *page, *page, *page, *page, *page, *page, *page, *page]
          book: &book [*chapter, *chapter, *chapter, *chapter, *chapter, *chapter, *chapter, *chapter, *chapter, *chapter]
          shelf: [*book, *book, *book]
    attempts: [*unpaid]
    expect: {status: failed, attempts: 2, rule: [beyond-the-plans-context, ask-to-compact]}

  - name: a plan with no long context takes the request without its flag
    host: claude-code
    turns: [{headers: {anthropic-beta: context-1m-2025-08-07}}]
    attempts: [*unpaid, *unpaid, *answer]
    expect: {status: completed, attempts: 3, rule: drop-long-context-flag}

  - name: a whole call that twice ends with no finish reason
    host: opencode
    dialect: chat
    attempts:
      - &unfinished
        - raw: |+
            data: {"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"run_command","arguments":"{\"command\":\"ls\"}"}}]}}]}

        - &done {raw: "data: [DONE]\n\n"}
      - *unfinished
      - *answer
    expect: {status: completed, attempts: 3, rule: calls-with-no-finish, tools: [completed]}

  - name: a call with empty arguments may have been cut
    host: opencode
    dialect: chat
    attempts:
      - &hollow
        - raw: |+
            data: {"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"run_command","arguments":"{}"}}]}}]}

        - *done
      - *hollow
      - *answer
    expect: {status: completed, attempts: 3, class: eof, tools: []}
