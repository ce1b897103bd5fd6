"""Gathers the facts, runs the policy's rules on them, and says why an action may not be taken."""
