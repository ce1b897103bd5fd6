# Faults that no quick retry clears, bad samples, and routes with a fallback.
schema: reknit-scenarios/v1
scenarios:
  - name: overflow-as-a-500
    host: claude-code
    attempts: [[{error: {status: 500, message: the request exceeds the available context size}}]]
    expect: {status: failed, attempts: 1, http_status: 400, rule: [context-overflow, ask-to-compact]}

  - name: overflow-as-a-finish-reason
    host: opencode
    attempts: [[{raw: "data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"model_context_window_exceeded\"}]}\n\n"}]]
    expect: {status: failed, attempts: 1, http_status: 400, rule: overflow-as-a-finish}

  - name: larger-than-the-limit-per-minute
    attempts: [[{error: {status: 429, message: "Request too large for m on tokens per min (TPM): Limit 30000, Requested 52440."}}]]
    expect: {status: failed, attempts: 1, rule: above-the-limit-per-minute}

  - name: usage-window
    host: opencode
    attempts: [[&window {error: {status: 429, message: Usage limit reached. Resets in 4h 10min}}]]
    expect: {status: failed, attempts: 1, class: quota, rule: [spent-window, spent-limit]}

  - name: patient-waits-for-the-reset
    profile: patient
    host: codex
    attempts: [[*window], &answer [{text: Done}, finish]]
    expect: {status: completed, attempts: 2, rule: wait-for-the-reset, text: Done}

  - name: patient-waits-though-told-not-to-retry
    profile: patient
    host: claude-code
    attempts: [[{error: {status: 429, retry_after: 3h, retryable: false}}], *answer]
    expect: {status: completed, attempts: 2}

  - name: patient-has-the-host-come-back-after-a-limit-in-mid-answer
    profile: patient
    host: codex
    attempts: [[{text: Half}, {error: {code: usage_limit_reached, message: Resets in 4h 10min}}], *answer]
    expect: {status: completed, attempts: 2, class: quota, rule: wait-for-the-reset}

  - name: patient-stops-when-the-user-does
    profile: patient
    turns: [{leave_after: 1h, expect: {status: cancelled, attempts: 1}}, {say: Never mind}]
    attempts: [[*window], *answer]
    expect: {status: completed, attempts: 1}

  - name: patient-polls-when-no-time-is-stated
    profile: patient
    attempts: [[&unstated {error: {status: 429, code: usage_limit_reached}}], [*unstated], *answer]
    expect: {status: completed, attempts: 3, rule: poll-for-the-reset}

  - name: patient-waits-for-the-upstream-that-resets-first
    profile: patient
    fallbacks: 1
    turns: [{leave_after: 5h}]
    attempts: [[*window], [{error: {status: 429, code: usage_limit_reached, retry_after: 10h}}], *answer]
    expect: {status: completed, attempts: 3, upstream: 0, rule: wait-for-the-earlier-reset}

  - name: patient-does-not-wait-for-a-week
    profile: patient
    attempts: [[{error: {status: 429, code: usage_limit_reached, retry_after: 6d, retryable: false}}]]
    expect: {status: failed, attempts: 1, rule: [long-retry-after]}

  - name: patient-does-not-wait-for-a-balance
    profile: patient
    attempts: [[{error: {status: 429, code: insufficient_quota, retryable: false}}]]
    expect: {status: failed, attempts: 1, rule: upstream-says-final}

  - name: the-step-runs-out-of-time
    set: [limits.step_time=90s]
    attempts: [[{text: Hm}, pings]]
    expect: {status: failed, attempts: 1, class: overdue}

  - name: loop-in-arguments
    attempts: [[{cut_call: {arguments: build/tmp/}, times: 4000}, silence], [call, finish], *answer]
    expect: {status: completed, attempts: 3, class: loop, rule: retry-a-loop, tools: [completed]}

  - name: a-second-loop-is-let-through
    host: codex
    attempts: [[{text: "0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, ", times: 700}, finish]]
    expect: {status: completed, attempts: 2}

  - name: the-provider-cannot-parse-its-own-call
    attempts: [[{error: {status: 400, code: tool_use_failed}}]]
    expect: {status: failed, attempts: 3, http_status: 400, rule: [bad-sample, pass-bad-sample]}

  - name: call-written-as-text
    host: opencode
    attempts:
      - - text: <tool_call>run_command ls</tool_call>
        - raw: "data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"tool_calls\"}]}\n\n"
      - *answer
    expect: {status: completed, attempts: 2, rule: call-as-text, tools: []}

  - name: call-written-as-text-with-a-plain-stop
    host: opencode
    attempts: [[{text: '<tool_call>{"name": "run_command", "arguments": {}}</tool_call>'}, finish], *answer]
    expect: {status: completed, attempts: 2, rule: call-as-text-then-stop, tools: []}

  - name: provider-tools-with-no-stream
    dialect: responses
    stream: false
    turns: [{fields: {tools: [{type: mcp, server_label: tickets}]}}]
    attempts: [[reset], *answer]
    expect: {status: failed, attempts: 1, rule: unseen-provider-tools}

  - name: a-blip-is-retried-in-place
    fallbacks: 1
    attempts: [&down [{error: {status: 500}}], *answer]
    expect: {status: completed, rule: retry-a-blip, upstream: 0}

  - name: back-from-a-spent-fallback
    fallbacks: 1
    attempts: [*down, *down, &spent [{error: {status: 429, code: insufficient_quota}}], *answer]
    expect: {status: completed, attempts: 4, rule: [rest-spent-upstream, fail-back], upstream: 0}

  - name: a-misconfigured-fallback-does-not-trap-the-route
    fallbacks: 1
    turns:
      - {expect: {attempts: 3, http_status: 429, rule: [rest-misconfigured-upstream, leave-misconfigured-fallback]}}
      - {say: Two, after: 1h, expect: {status: completed, upstream: 0}}
    attempts:
      - &for-weeks [{error: {status: 429, code: insufficient_quota, retry_after: 20d}}]
      - &wrong-key [{error: {status: 401}}]
      - *for-weeks
      - *wrong-key
      - *answer

  - name: going-back-waits-as-that-upstream-asked
    fallbacks: 1
    turns: [{leave_after: 49s}]
    attempts: [[{error: {status: 429, retry_after: 50s}}], [{error: {status: 429, retry_after: 55s}}]]
    expect: {attempts: 2, rule: fail-back}

  - name: a-dead-upstream-rests-and-is-then-probed
    fallbacks: 1
    turns:
      - {expect: {attempts: 3, upstream: 1}}
      - {say: Two, expect: {attempts: 2, upstream: 1, rule: rest-failing-upstream}}
      - {say: Three, expect: {attempts: 1, upstream: 1}}
      - {say: Four, after: 31s, expect: {attempts: 1, upstream: 0}}
    attempts: [*down, *down, *answer, *down, *answer]

  - name: a-throttled-upstream-rests-until-its-reset
    fallbacks: 1
    turns:
      - {expect: {attempts: 2, upstream: 1, rule: rest-throttled-upstream}}
      - {say: Two, after: 4m, expect: {attempts: 1, upstream: 1}}
      - {say: Three, after: 2m, expect: {attempts: 1, upstream: 0}}
    attempts: [[{error: {status: 429, retry_after: 5m}}], *answer]

  - name: all-are-resting
    fallbacks: 1
    turns:
      - {expect: {status: failed, attempts: 2}}
      - {say: Two, after: 10s, expect: {status: completed, attempts: 1, upstream: 0}}
    attempts: [*spent, *spent, *answer]

  - name: Codex stops repeating a refusal where it would with its own limit
    host: codex
    turns: [{retries: 100}]
    attempts: [[{error: {status: 401, message: The key is wrong}}]]
    expect: {status: failed, attempts: 6, http_status: 400, rule: [end-codex-retries, codex-has-asked-enough]}
