# Who is asking, and how a request relates to its thread.

identity:
  thread: [thread-id, x-claude-code-session-id, x-session-id, x-opencode-session-id, session-id]
  subagent: [x-claude-code-agent-id]
  turn: [x-codex-turn-metadata.turn_id, x-claude-code-prompt-id]
  retry_count: [x-stainless-retry-count]
  ignored_fields: [model, stream, stream_options, client_metadata]
  retry_window: 10m
  verdict_window: 5s
  refusal_window: 1m
  project:
    own-header: {header: x-reknit-project}
    codex: {pattern: '<cwd>\s*([^<\n]+)\s*</cwd>'}   # and pi
    gemini-cli: {pattern: '\*\*Workspace Directories:\*\*\s+- (.+)'}
    others: {pattern: '(?m)^[ -]*(?:Primary working|Current working|Working) directory: (.+)'}

  hosts:           # by their headers where possible: prompts change with releases, and users replace them
    - id: codex
      why: A program that embeds Codex puts its own name in the user agent.
      when: {any: [{header.user-agent: {pattern: '(?i)^codex'}}, {header.x-codex-window-id: {exists: true}}]}
      host: codex
      keep_alive: event    # comments do not reset its idle timer
    - id: opencode
      when: {header.user-agent: {pattern: '(?i)^opencode/'}}
      host: opencode
    - id: pi
      why: Older releases send the user agent of their SDK, and with a Claude login any release sends Claude Code's.
      when:
        any:
          - {header.user-agent: {pattern: '^pi([/ ]|$)'}}
          - {request.system: {pattern: '(?m)^You are [\w ]+ inside pi,'}}
      host: pi
    - id: claude-code
      when: {header.user-agent: {pattern: '(?i)^claude-(cli|code)/'}}
      host: claude-code
    - id: gemini-cli
      when: {dialect: gemini, header.user-agent: {pattern: '(?i)^GeminiCLI|proxy_client=geminicli'}}
      host: gemini-cli
    - id: some-agent
      why: Coding agents offer tools, and tell the model where they work. Any other host counts as a plain program.
      when: {request.tools: {at_least: 1}, request.prompts: {pattern: '(?i)working (in the )?directory:|<cwd>'}}
      host: agent
      keep_alive: event    # its idle timer may not see comments

  isolated:
    - id: compaction
      when:
        any:
          - {header.x-codex-turn-metadata.request_kind: compaction}
          - {header.x-claude-code-request-class: compaction}
    - id: toolless-helper
      why: These hosts send titles and summaries under the thread's own id, with no tools.
      when: {host: [opencode, claude-code], request.tools: 0}

  parts:
    - id: opencode-notice
      when:
        part.text:
          pattern: '^\s*The previous response was interrupted\. Continue from where you left off without repeating completed content\.(\s*<system-reminder>(?s:.*)</system-reminder>)?\s*$'
      is: notice
    - id: claude-code-notice
      when: {part.text: {pattern: '^\s*(<system-reminder>\s*)?Your response above was cut off mid-stream'}}
      is: notice
    - id: reminder
      why: The part holds nothing but the host's own notes; one with user text between two notes does not match.
      when:
        part.text:
          pattern: '^(\s*<system-(reminder|update)>([^<]|<+[^</]|<+/[^s]|<+/s[^y])*<*</system-(reminder|update)>)+\s*$'
      is: reminder
    - id: gemini-cli-context
      why: Nothing names its threads, and all that start in one folder on one day begin with the same note.
      when: {host: gemini-cli, part.text: {pattern: '^\s*<session_context>(?s:.*)</session_context>\s*$'}}
      is: reminder
    - id: compaction-summary
      why: What Codex, Claude Code and OpenCode say last when they go on from a summary.
      when:
        part.text:
          - pattern: '^\s*Another language model started to solve this problem and produced a summary'
          - pattern: '^\s*This session is being continued from a previous conversation'
          - pattern: 'Continue if you have next steps, or stop and ask for clarification if you are unsure how to proceed\.\s*$'
      is: summary

  stopped:
    - id: stopped-by-user
      when:
        result.text:
          - pattern: '^(<tool_use_error>)?The user doesn''t want to (proceed with this tool use|take this action)'
          - pattern: '(?m)^(<error>)?\[Request interrupted by user'
          - pattern: '(?m)^(command )?aborted by user'
          - pattern: '^(aborted|Tool execution aborted|\[Tool execution was interrupted\]|No result provided)$'
          - pattern: '(?m)^User aborted the command$'
      status: interrupted

interrupts:        # a user message arrives while a Cursor Run waits for tools
  - id: spare-tasks
    when: {tool.name: {pattern: '(?i)^(task|agent)$'}}
    do: spare
  - id: abort-the-rest
    do: abort
    text: The user sent a new message before this call finished, so it was stopped.
    status: cancelled
