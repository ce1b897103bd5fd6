# Outages, and the faults that only look like one. Run with `reknit test`.
schema: reknit-scenarios/v1
profile: default
scenarios:
  - name: Codex waits for an upstream that cannot be reached
    host: codex
    set: [budgets.transport=0]
    attempts: [&closed [unreachable], *closed, &answer [{text: Done.}, finish]]
    expect: {status: completed, attempts: 3, rule: outwait-an-outage}

  - name: so does an agent that we cannot name, which may be as patient
    turns: [{history: [{role: system, content: "Working directory: /project"}]}]
    set: [budgets.transport=0]
    attempts: [*closed, *closed, *answer]
    expect: {status: completed, attempts: 3, rule: [some-agent, outwait-an-outage]}

  - name: Codex waits for whichever upstream of the route comes back
    host: codex
    fallbacks: 1
    set: [budgets.server=0]
    attempts: [*closed, *closed, *answer]
    expect: {status: completed, upstream: 0, rule: outwait-an-outage-elsewhere}

  - name: another host decides for itself how much longer to ask
    host: opencode
    set: [budgets.transport=1]
    attempts: [*closed, *closed, *answer]
    expect: {status: completed, rule: host-retries-outage}

  - name: a program is told of a complaint that stands
    attempts: [&complaint [{error: {status: 500, message: this build cannot call tools}}]]
    expect: {status: failed, attempts: 3, http_status: 500, rule: tell-of-a-standing-complaint}

  - name: an agent is told too, and asks again as it would alone
    host: opencode
    attempts: [*complaint, *complaint, *complaint, *answer]
    expect: {status: completed, rule: leave-a-standing-complaint-to-the-agent}

  - name: a dead stream is given up when the agent would have
    host: codex
    attempts: [[opening, {wait: 301s}, {text: Late.}, finish], *answer]
    expect: {text: Done., rule: agents-own-deadlines}

  - name: so is a server that sends no headers
    host: claude-code
    attempts: [&late [{wait: 301s}, {text: Late.}, finish], *answer]
    expect: {text: Done., rule: agents-own-wait-for-headers}

  - name: but not for Codex, which would have waited
    host: codex
    attempts: [*late]
    expect: {text: Late., attempts: 1}

  - name: old pi would have waited for a silent stream too
    turns:
      - headers: {user-agent: OpenAI/JS 6.26.0}
        history: [{role: system, content: "You are an expert coding assistant operating inside pi, a harness."}]
    attempts: [[opening, {wait: 301s}, {text: Late.}, finish]]
    expect: {text: Late., attempts: 1, rule: pi}

  - name: a request with no stream runs while its caller waits
    stream: false
    attempts: [[{wait: 1h}, {text: Done.}, finish]]
    expect: {status: completed, attempts: 1, rule: caller-keeps-the-time}
