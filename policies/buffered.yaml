# yaml-language-server: $schema=reknit.schema.json
#
# For unattended jobs. One setting is enough: while nothing is delivered, the inherited rules that
# ask for `output.delivered: false` always match, so every retry is invisible and exact.
schema: reknit/v1
name: buffered
version: 1.0.0
description: Nothing is shown until the answer is whole, so every retry is invisible.
extends: default

hold:
  output: all
