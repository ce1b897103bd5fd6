"""Talks to Cursor: an account's token, and the two-way stream of a Run."""
