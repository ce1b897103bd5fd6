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

  - name: if it keeps doing so, that is its answer
    host: opencode
    attempts: [*call, *thought]
    expect: {status: completed, attempts: 4, tools: [completed], rule: pass-empty-answer}

  - name: a program may not retry, so it gets that answer at once
    attempts: [*call, *thought]
    expect: {status: completed, attempts: 2}

  - name: after a result the model announces a call and makes none
    attempts: [*call, [{raw: "data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"tool_calls\"}]}\n\n"}], *answer]
    expect: {status: completed, attempts: 3, text: Done, rule: empty-answer}
