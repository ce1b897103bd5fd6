"""What of an answer reaches the host, and when."""
