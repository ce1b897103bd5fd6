"""Commands that show Reknit at work with no agent and no key."""
