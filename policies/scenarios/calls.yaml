# Calls that a token limit cuts, or whose arguments are no JSON. Run with `reknit test`.
schema: reknit-scenarios/v1
profile: default
scenarios:
  - name: the model is told of the token limit, and makes its call again
    host: opencode
    attempts: [&too-long [{text: On it.}, cut_call, {finish: limit}], &call [call, finish], &answer [{text: Done.}, finish]]
    expect: {status: completed, attempts: 3, rule: [call-over-the-limit, redo-long-call]}

  - name: an agent that we cannot name has its call made again too
    turns: [{history: [{role: system, content: "Help.\nCurrent working directory: /project"}]}]
    attempts: [*too-long, *call, *answer]
    expect: {status: completed, attempts: 3, rule: [some-agent, redo-long-call]}

  - name: a call that never fits is an error
    host: opencode
    attempts: [*too-long]
    expect: {status: failed, attempts: 4, class: call_too_long}

  - name: a model that forgets the call is told once more
    host: codex
    attempts: [*too-long, *answer, *call, *answer]
    expect: {status: completed, attempts: 4, rule: redo-again}

  - name: the model is told that its arguments were no JSON
    host: claude-code
    attempts: [[cut_call, finish], *call, *answer]
    expect: {status: completed, attempts: 3, rule: redo-broken-call}

  - name: a program gets the limit as the finish reason
    attempts: [*too-long]
    expect: {status: incomplete, attempts: 1, text: On it.}
