"""Recording and replay. Private: import from `reknit`."""
