"""Codecs between bytes and the core's events. Private: import from `reknit`."""
