"""Talks to providers: what is sent to which, and the connections that carry it."""
