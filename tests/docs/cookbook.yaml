# One scenario for each recipe of docs/policies.md and docs/requests.md, under the recipe's heading.
schema: reknit-scenarios/v1
scenarios:
  - name: Let your own program have an agent's mends
    turns: [{fields: {temperature: 0.2, top_p: 0.9}}]
    refuses: [{if: temperature, error: {status: 400, body: {error: {message: Not with this model, param: temperature}}}}]
    attempts: [[call, finish], &answer [{text: Done}, finish]]
    expect: {status: completed, attempts: 3, sent: {temperature: null, top_p: 0.9}}
  - name: Take a value from the error
    turns: [{fields: {max_tokens: 9000}}]
    refuses: [{if: '"max_tokens":9000', error: {status: 400, message: Over plan cap 2048}}]
    attempts: [*answer]
    expect: {status: completed, attempts: 2, sent: {max_tokens: 2048}}
  - name: Suit a gateway that has its own ways
    model: corp-1
    stream: false
    turns: [{fields: {max_tokens: 100}}]
    attempts: [*answer]
    expect: {attempts: 1, text: Done, sent: {stream: true, max_tokens: null, max_new_tokens: 100}}
  - name: Nudge a model that announces its work and stops
    host: opencode
    attempts: [[{text: "Let me read the file."}, finish], [call, finish], *answer]
    expect: {status: completed, rule: nudge, attempts: 3, tools: [completed]}
  - name: Change a request before it is sent
    model: local-7b
    turns: [{fields: {store: true}}]
    attempts: [*answer]
    expect: {attempts: 1, sent: {store: null, tools.1.function.strict: false}}
  - name: Move to a smaller model when the large one is overloaded
    model: big
    turns: [{expect: {attempts: 4, sent: {model: small}}}, {say: More}]
    attempts: [&down [{error: {status: 503}}], *down, [call, finish], *answer]
    expect: {attempts: 1, sent: {model: big}}
  - name: Move to a longer context in place of compacting
    model: big
    refuses: [{unless: big-1m, error: {status: 400, code: context_length_exceeded}}]
    attempts: [*answer]
    expect: {status: completed, attempts: 2}
  - name: Retry an error that a relay writes as an answer
    model: relay-1
    attempts: [[{text: "[relay err"}, {text: "or 7] no channel is free"}, finish], *answer]
    expect: {status: completed, text: Done}
  - name: Stop reasoning that runs too long, and ask for less of it
    attempts: [[{reasoning: "Let me think this through once more, from the very start. ", times: 500}, {text: Late}, finish], *answer]
    expect: {text: Done, class: overthinking, sent: {reasoning_effort: low}}
  - name: Sit out a maintenance window
    turns: [{leave_after: 2m, expect: {attempts: 3, status: cancelled}}]
    attempts: [[{error: {status: 403, headers: {x-maintenance: "1"}}}]]
  - name: Read a gateway's own reset time
    turns: [{leave_after: 30s}]
    attempts: [[{error: {status: 429, body: {error: {message: Cool down, cooldown_ms: 20000}}}}]]
    expect: {attempts: 2}
  - name: Teach it another wording of an overflow
    host: claude-code
    attempts: [[{error: {status: 500, message: The KV cache is full}}]]
    expect: {attempts: 1, rule: ask-to-compact}
  - name: Cap what one step may cost
    attempts: [[{cut_call: {arguments: "abcdefgh"}, times: 1000}, reset]]
    expect: {status: failed, attempts: 3}
  - name: Rest an upstream after its first fault
    fallbacks: 1
    turns: [{expect: {attempts: 2, upstream: 1}}, {say: More, after: 4m}]
    attempts: [*down, *answer]
    expect: {attempts: 1, upstream: 1}
  - name: Leave an error to the host
    turns: [{retries: 0}]
    attempts: [[{error: {status: 503, type: ask_the_user}}]]
    expect: {attempts: 1, http_status: 503}
