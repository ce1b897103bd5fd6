"""Tools that judge a policy: scenarios, diffs, statistics and the verifier. Private: import from `reknit`."""
