# What agents put into a user's message besides the user's words. A list leaves these out of a turn's prompt.
# Unlike a policy's `identity.parts`, they may be only some of a part, and no decision depends on them.
elements:
  - system-reminder
  - system-update
  # Codex
  - environment_context
  - user_instructions
  - turn_aborted
  - subagent_notification
  - skill
  # Claude Code
  - ide_opened_file
  - ide_selection
  - local-command-caveat
  - local-command-stdout
  - local-command-stderr
  - command-message
  - user-prompt-submit-hook
patterns:
  - '\A\s*# AGENTS\.md instructions.*</INSTRUCTIONS>'
  - '\A\s*\[Request interrupted by user[^\]]*\]'
