# The turns that `reknit demo` plays. `make examples` records them into transcripts/.
schema: reknit-scenarios/v1
scenarios:
  - name: overloaded
    about: The provider answers 503, then fails inside a 200
    host: codex
    set: &quick [backoff.initial=100ms, timeouts.read_idle=600ms]
    turns: [{say: Why is the build red?}]
    attempts:
      - [{error: {status: 503, code: server_is_overloaded, message: The server is overloaded}}]
      - [opening, {wait: 60ms}, {error: {code: server_error, message: Something went wrong}}]
      - [{text: "The lock file "}, {wait: 40ms}, {text: "is out "}, {wait: 40ms}, {text: "of date."}, finish]
    expect: {status: completed, attempts: 3, rule: resend-after-server-fault, text: The lock file is out of date.}

  - name: cut-tool-call
    about: The stream ends in the middle of a tool's arguments
    host: opencode
    set: *quick
    turns: [{say: Clean the build folder}]
    attempts:
      - [opening, {wait: 80ms}, {cut_call: {arguments: '{"command": "rm -rf ./'}}, eof]
      - [{wait: 80ms}, {call: {arguments: {command: rm -rf ./build}}}, finish]
      - [{wait: 60ms}, {text: "The build folder is clean."}, finish]
    expect: {status: completed, attempts: 3, class: eof, rule: resend-unseen, tools: [completed]}

  - name: cut-answer
    about: The stream ends cleanly, halfway through a sentence
    host: claude-code
    profile: seamless
    set: *quick
    turns: [{say: Can I drop the orders table?}]
    attempts:
      - [{text: "You can drop "}, {wait: 40ms}, {text: "the orders table"}, {wait: 40ms}, eof]
      - [{text: "the orders table only "}, {wait: 40ms}, {text: "after the backup has finished."}, finish]
    expect:
      status: completed
      rule: continue-after-cut
      text: You can drop the orders table only after the backup has finished.

  - name: silence
    about: The model starts to answer, and then goes silent
    host: codex
    set: *quick
    turns: [{say: Summarise the diff}]
    attempts:
      - [{text: "The diff "}, {wait: 40ms}, {text: renames}, silence]
      - [{text: "The diff renames "}, {wait: 40ms}, {text: "two functions."}, finish]
    expect: {status: completed, class: stall, rule: host-retries-server, text: The diff renames two functions.}

  - name: spent-quota
    about: A 429 that no retry can clear
    host: opencode
    set: *quick
    turns: [{say: Write the release notes}]
    attempts:
      - [{error: {status: 429, code: insufficient_quota, message: Your credit is used up}}]
    expect: {status: failed, class: quota, attempts: 1, http_status: 400}

  - name: refused-history
    about: The provider refuses a thinking block that another account signed, on every request
    host: claude-code
    set: *quick
    turns:
      - history:
          - {role: user, content: Compare the two configs}
          - role: assistant
            content:
              - {type: thinking, thinking: Two files to compare., signature: c2lnbmVkIGVsc2V3aGVyZQ}
              - {type: text, text: They differ in one line.}
        say: Which line?
    refuses:
      - if: c2lnbmVkIGVsc2V3aGVyZQ
        error: {status: 400, message: "messages.1.content.0: Invalid `signature` in `thinking` block"}
    attempts:
      - [{call: {arguments: {command: diff a.conf b.conf}}}, finish]
      - [{text: "Line 12 sets another port."}, finish]
    expect: {status: completed, attempts: 3, rule: drop-reasoning-from-the-refused, sent: {messages.1.content.0.type: text}}

  - name: loop
    about: The model repeats one thought until its token limit
    host: opencode
    set: *quick
    turns: [{say: Fix the imports}]
    attempts:
      - - times: 100
          reasoning: >-
            Wait, I should check the imports once more before I edit anything. The module imports os, sys and json.
            It uses os and json, but I am not sure about sys. If sys is unused then the linter is right, and I can
            remove it. But something else may import sys from here, which would be odd, though it is possible.
            I had better be sure of that first, since a wrong edit would break the build for everyone.
        - {finish: limit}
      - [{text: "I removed the unused import."}, finish]
    expect: {status: completed, attempts: 2, class: loop, rule: repeats-itself, text: I removed the unused import.}

  - name: cursor-incomplete-tool
    about: A Run ends with a call open; the next turn gets a new conversation
    upstream: cursor
    host: codex
    model: grok-4.6
    set: *quick
    turns:
      - {say: Fix the failing test, expect: {status: failed, class: incomplete_tool, rule: after-cut-call, tools: [failed]}}
      - {say: Please try again, after: 200ms}
    attempts:
      - [{text: "I will run it first."}, {wait: 60ms}, cut_call, {wait: 60ms}, eof]
      - [{text: "The test passes now."}, {checkpoint: done}, finish]
    expect: {status: completed, attempts: 1}

  - name: cursor-placeholder
    about: The history holds a call that never got its result
    upstream: cursor
    host: opencode
    model: composer-2
    set: *quick
    turns:
      - say: Go on
        history:
          - {role: user, content: List the files}
          - role: assistant
            tool_calls: [{id: call_lost, type: function, function: {name: run_command, arguments: '{"command":"ls"}'}}]
    attempts:
      - [{text: "That listing never came back."}, finish]
    expect: {status: completed, rule: unpaired-call}

  - name: cursor-resume
    about: The socket drops after a tool's result and a checkpoint
    upstream: cursor
    host: opencode
    profile: cursor-cli
    model: grok-4.6
    set: *quick
    turns: [{say: Run the migration, rounds: [{after: 250ms}]}]
    attempts:
      - [{call: {arguments: {command: make migrate}}}, results, {wait: 60ms}, {checkpoint: migrated}, reset]
      - [{wait: 60ms}, {text: "The migration ran once."}, finish]
    expect: {status: completed, attempts: 2, rule: recover-run-transport, tools: [completed]}

  - name: cursor-stopped-command
    about: The user stops a command, and the host reports that as its result
    upstream: cursor
    host: codex
    model: grok-4.6
    set: *quick
    turns: [{say: Run the slow tests, rounds: [{after: 300ms, results: {run_command: aborted by user after 0.3s}}]}]
    attempts:
      - [{call: {arguments: {command: make test-slow}}}, results, {text: "You stopped the tests."}, finish]
    expect: {status: completed, rule: stopped-by-user, tools: [interrupted]}

  - name: cursor-tool-loop
    about: The socket closes while the host runs its second tool
    upstream: cursor
    host: claude-code
    profile: cursor-cli
    model: composer-2
    set: *quick
    turns: [{say: Build and test, rounds: [{after: 100ms}, {after: 500ms}]}]
    attempts:
      - [{call: {arguments: {command: make}}}, results, {call: {arguments: {command: make test}}}, {wait: 300ms}, reset]
      - [{text: "Built and tested, once each."}, finish]
    expect: {status: completed, attempts: 2, class: connection, tools: [completed, completed]}

  - name: cursor-follow-up
    about: A message arrives in mid-turn; the command is aborted and the Task goes on
    upstream: cursor
    host: opencode
    profile: cursor-cli
    model: grok-4.6
    set: *quick
    turns:
      - say: Explore the repository
        rounds: [{after: 200ms, unanswered: [Task, run_command], say: [Also list the files]}, {after: 150ms}]
    attempts:
      - - {call: {name: Task, arguments: {command: explore}}}
        - {call: {arguments: {command: sleep 60}}}
        - {results: 2}
        - {call: {arguments: {command: ls}}}
        - {results: 2}
        - {text: "Explored, and here are the files."}
        - finish
    expect: {status: completed, attempts: 1, rule: [spare-tasks, abort-the-rest], tools: [completed, cancelled, completed]}

  - name: cursor-partial-row
    about: Reasoning, a partial tool row, then the end of the stream
    upstream: cursor
    host: opencode
    profile: cursor-cli
    model: grok-4.6
    set: *quick
    turns: [{say: Write the config file}]
    attempts:
      - [{reasoning: "I should write "}, {wait: 40ms}, {reasoning: the file.}, {wait: 60ms}, row, {wait: 60ms}, eof]
      - [{text: "Here is the config."}, finish]
    expect: {status: completed, attempts: 2, class: eof, rule: host-retries-transport}
