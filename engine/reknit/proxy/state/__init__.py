"""Keeps each thread's state in the store, and goes on without it when it is down."""
