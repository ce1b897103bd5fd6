"""Takes a host's request in: checks it, routes it, and hands it to a thread or passes it through."""
