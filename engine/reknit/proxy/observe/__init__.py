"""`--observe`: relays traffic untouched, and only reports what the policy would do."""
