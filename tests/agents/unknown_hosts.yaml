schema: reknit/v1
name: unknown-hosts
version: 1.0.0
description: The default profile, as an agent that it has never heard of meets it.
extends: default

identity:
  hosts:
    - {id: codex, remove: true}
    - {id: opencode, remove: true}
    - {id: pi, remove: true}
    - {id: claude-code, remove: true}
