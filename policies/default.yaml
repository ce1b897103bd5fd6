# yaml-language-server: $schema=reknit.schema.json
#
# The profile that the others extend. It aims never to be worse than having no proxy.
#
# This file holds its settings, and the included files its rules, in the order in which they are best read.
# In each list the first rule that matches wins. All clauses of a `when` must hold, and a list means "any of
# these". docs/reference.md describes every key and fact.
schema: reknit/v1
name: default
version: 1.3.0
description: Invisible retries before output; after it, the host is asked to retry.

include:
  - default/hosts.yaml       # who is asking
  - default/reading.yaml     # how providers spell things
  - default/faults.yaml      # what went wrong
  - default/classes.yaml     # what each kind of fault means
  - default/safety.yaml      # what must not be retried
  - default/recovery.yaml    # what to do about it
  - default/mending.yaml     # what a refusal points at, and what each field is worth
  - default/histories.yaml   # how to mend a request that is refused
  - default/endings.yaml     # how the host is told

timeouts:
  # Reasoning models can be silent for over eight minutes and then answer properly.
  headers: 10m
  read_idle: 10m
  progress: 20m
  linger: 5s
  host_read: 10m
  transport: 120s
  held_run: 30m
  tool_wait: 60s

backoff: {initial: 1s, max: 30s, jitter: 0.2}

budgets:
  scope: step      # a long agent turn should not die of the sum of unrelated hiccups
  transport: 12    # twelve waits add up to four minutes
  server: 12
  rate_limit: 12
  outage: 20000    # a week of asking an upstream that cannot be reached, which costs nothing
  empty: 2
  redo: 3
  mend: 6          # a provider names one flaw at a time
  loop: 1
  shutdown: 3      # Reknit's own restarts are no fault of the upstream's,
  reconnect: 1     # and nor is a connection that died in Reknit's pool

limits:
  step_time: unlimited
  retry_tokens: unlimited
  signature_age: 4m   # AWS takes a signature for five minutes, by its own clock
  socket_failures: 4  # something on the way may break every WebSocket, and yet let a POST through

watching: {every: 4KB, window: 64KB}

hold:
  output: none     # tool calls are always held until they are whole
  opening: true
  headers: 60s     # until then a failure can still be an HTTP status
  keep_alive: 10s
  batch: 100ms
  max_size: 64MB

continuation:      # used by `do: continue`; see seamless.yaml
  method: user_message
  prompt: >-
    Your reply was cut off by a network fault. Go on from exactly where it stopped.
    Do not repeat anything, and do not mention the interruption.
  min_overlap: 6
  restart_length: 24
  characters_per_token: 4

cursor:
  history: text
  after_results: message
  continue_prompt: Continue with the task, using the tool results above.
  system_prompt: both
  results_role: user
  model_field: both
  images: inline
  max_roots: 192
  refusal: "This built-in tool is not available here. Use one of these tools instead: {tools}."
  heartbeat: 5s
  headers:
    x-cursor-client-type: cli
    x-cursor-client-version: cli-2026.07.08-0c04a8a
    x-ghost-mode: "true"

overrides:         # settings for some requests only
  - id: background-opening
    why: The host needs the response's id at once, to fetch the rest if the stream breaks.
    when: {upstream: sse, request.field.background: true}
    set:
      hold: {opening: false}
  - id: caller-keeps-the-time
    why: With no stream there are no keep-alives, so the caller's own timer runs. Until it leaves, it wants the answer.
    when: {upstream: sse, request.stream: false}
    set:
      timeouts: {progress: 24h}
  - id: agents-own-deadlines
    why: Keep-alives switch off an agent's own timer, so a dead stream must be given up no later than it would.
    when:
      upstream: sse
      host: [codex, opencode, claude-code, pi]
      not: &old-pi {host: pi, header.user-agent: {pattern: '^(OpenAI|Anthropic)/JS'}}   # it has no such timer
    set:
      timeouts: {read_idle: 5m}
  - id: agents-own-wait-for-headers
    why: These give up on a silent server as soon. Codex waits for ever.
    when: {upstream: sse, request.stream: true, host: [opencode, claude-code, pi], not: *old-pi}
    set:
      timeouts: {headers: 5m}
  - id: composer-2.5
    why: This model takes tool steps, but does not go on from them without a message.
    when: {upstream: cursor, model: {glob: "composer-2.5*"}}
    set:
      cursor: {after_results: message}
  - id: native-models
    why: Cursor's own models take past calls as steps; the others refuse them.
    when: {upstream: cursor, model: [{glob: "composer-*"}, default, auto]}
    set:
      cursor: {history: steps, after_results: resume}
  - id: cursor-deadlines
    why: Cursor answers at once and sends heartbeats, but may not close a finished Run.
    when: {upstream: cursor}
    set:
      timeouts: {headers: 30s, read_idle: 2m, linger: 500ms}
