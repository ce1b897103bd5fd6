"""Cursor's agent protocol. Private: import from `reknit`."""
