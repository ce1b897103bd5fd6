# The Cursor rules of `default`, and the profiles made for Cursor. Run with `reknit test`.
schema: reknit-scenarios/v1
profile: default
scenarios:
  - name: a poisoned conversation is rebuilt under a new id
    upstream: cursor
    model: composer-2.5
    attempts: [&bare [{error: {code: resource_exhausted}}], &answer [{text: Done.}, finish]]
    expect: {status: completed, rule: [composer-2.5, cursor-poisoned, after-poisoning, rebuild-under-new-id]}

  - name: remints have a limit
    upstream: cursor
    attempts: [*bare]
    expect: {status: failed, attempts: 4, class: poisoned}

  - name: a missing blob is rebuilt
    upstream: cursor
    attempts: [[{error: {code: internal, message: Blob not found}}], *answer]
    expect: {status: completed, rule: cursor-unknown-conversation}

  - name: a conversation that Cursor has forgotten is rebuilt
    upstream: cursor
    turns: [{}, {say: More}]
    attempts: [[{text: Hi.}, {checkpoint: one}, finish], &not-found [{error: {code: not_found}}], *answer]
    expect: {status: completed, attempts: 2, rule: [cursor-stale-conversation, rebuild-under-new-id]}

  - name: the same error in a new conversation is a refusal
    upstream: cursor
    attempts: [*not-found]
    expect: {status: failed, attempts: 1, class: refused}

  - name: a host that leaves while Cursor runs a command of its own interrupts both
    upstream: cursor
    turns: [{leave_after: 5s}]
    attempts: [[{raw: 0a0912070a016112020a00}, pings]]
    expect: {status: interrupted, rule: stopped-in-a-tool, tools: [interrupted]}

  - name: an invalid argument gets one try under a new id
    upstream: cursor
    attempts: [[{error: {code: invalid_argument}}]]
    expect: {status: failed, attempts: 2, rule: [cursor-invalid-argument, after-invalid-argument]}

  - name: an overflow asks the host to compact
    upstream: cursor
    turns: [{retries: 0}]
    attempts: [[{error: {code: resource_exhausted, message: The request is too large}}]]
    expect: {status: failed, http_status: 400, rule: [cursor-too-large, after-overflow, ask-to-compact]}

  - name: a rate limit is waited out under the same id
    upstream: cursor
    attempts: [[{error: {code: resource_exhausted, reason: 50}}], *answer]
    expect: {status: completed, rule: [cursor-throttled, recover-run-rate-limit]}

  - name: a compaction that is cut fails alone
    upstream: cursor
    host: codex
    turns: [{headers: {x-codex-turn-metadata: '{"request_kind": "compaction"}'}}]
    attempts: [[cut_call, eof]]
    expect: {status: failed, class: incomplete_tool, rule: compaction}

  - name: an unknown frame bars every retry
    upstream: cursor
    attempts: [[unknown_frame, eof]]
    expect: {status: failed, attempts: 1, rule: unknown-activity}

  - name: a message that no checkpoint covers bars every retry
    upstream: cursor
    turns: [{rounds: [&message {say: [Also this]}]}]
    attempts: [[call, {results: 2}, reset]]
    expect: {status: failed, attempts: 1, rule: follow-up}

  - name: a message that Cursor rejects goes again in a new Run
    upstream: cursor
    turns: [{rounds: [*message]}]
    attempts: [[call, {results: 2}, rejection], *answer]
    expect: {status: completed, attempts: 2, rule: cursor-rejected-message}

  - name: a result that may not have arrived ends the turn
    upstream: cursor
    attempts: [[call, stop_reading, {wait: 5s}, reset]]
    expect: {status: failed, attempts: 1, rule: ambiguous-upload}

  - name: a Run that expired is rebuilt when the results come
    upstream: cursor
    turns: [{rounds: [{after: 1h}]}]
    attempts: [[call, pings], *answer]
    expect: {status: completed, attempts: 2, rule: held-run-lost, tools: [completed]}

  - name: a spared Task is not waited on for ever
    upstream: cursor
    turns: [{rounds: [{unanswered: [Task], say: [Also this]}]}]
    attempts: [[{call: {name: Task}}, pings]]
    expect: {status: failed, rule: [result-overdue, missing-results], tools: [failed]}

  - name: two resumes without progress end the turn
    profile: cursor-cli
    upstream: cursor
    attempts: [[{checkpoint: only}, eof], [eof]]
    expect: {status: failed, attempts: 3, rule: no-progress}

  - name: three server retries, and then a 400
    profile: cursor-cli
    upstream: cursor
    attempts: [[{error: {code: unavailable}}]]
    expect: {status: failed, attempts: 4, http_status: 400, rule: [recover-run-server, budget-spent]}

  - name: notices and reminders keep the ten transport retries
    profile: cursor-cli
    upstream: cursor
    host: opencode
    turns:
      - notice:
          - The previous response was interrupted. Continue from where you left off without repeating completed content.
          - <system-reminder>A note</system-reminder>
    attempts: [[{text: Working}, eof]]
    expect: {status: failed, attempts: 11, rule: [opencode-notice, reminder, opencode-final]}

  - name: new output after a result makes a drop final
    profile: cursor-cli
    upstream: cursor
    attempts: [[call, results, {text: Next}, reset]]
    expect: {status: failed, attempts: 1, rule: output-after-tools, tools: [completed]}

  - name: endless outlasts the counts
    profile: endless
    upstream: cursor
    attempts: [&down [{error: {code: unavailable}}], *down, *down, *down, *down, *answer]
    expect: {status: completed, attempts: 6}

  - name: endless still stops after three minutes of stalls
    profile: endless
    upstream: cursor
    attempts: [[silence]]
    expect: {status: failed, attempts: 6, rule: stall-window}

  - name: fail-closed fails on a lone partial row
    profile: fail-closed
    upstream: cursor
    attempts: [[row, eof]]
    expect: {status: failed, attempts: 1, class: incomplete_tool, rule: after-cut-call}

  - name: fail-closed still retries an empty answer
    profile: fail-closed
    attempts: [[opening, finish], *answer]
    expect: {status: completed, rule: retry-unusable-answer}
