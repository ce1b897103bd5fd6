"""The debugger in the browser."""
