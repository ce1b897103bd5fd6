"""Brings what an earlier release stored up to today's form, as it is opened. The files themselves are never changed."""
