schema: reknit/v1
name: unknown-hosts
version: 1.0.0
description: The default profile, with no agent recognised.
extends: default

identity:
  hosts:
    - {id: anyone, host: unknown, before: codex}
