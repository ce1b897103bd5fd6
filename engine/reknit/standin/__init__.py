"""Scripted upstreams and hosts. Private: import from `reknit`."""
