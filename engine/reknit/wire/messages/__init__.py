"""Anthropic Messages. Private: import from `reknit`."""
