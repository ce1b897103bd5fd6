"""What a proxy is started with: its options, routes and policies."""
