"""Commands that write a policy and find out what it would do."""
