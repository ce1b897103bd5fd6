"""Commands that put the proxy in front of an agent, and watch it."""
