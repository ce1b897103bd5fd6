# yaml-language-server: $schema=reknit.schema.json
#
# Only the counts are lifted. Barriers, guards and final errors still end the turn.
schema: reknit/v1
name: endless
version: 1.0.0
description: As cursor-cli, without count limits.
extends: cursor-cli
unbounded: true

budgets: {transport: unlimited, server: unlimited, rate_limit: unlimited, shutdown: unlimited}
