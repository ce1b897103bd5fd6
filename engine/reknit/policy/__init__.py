"""The policy language. Private: import from `reknit`."""
