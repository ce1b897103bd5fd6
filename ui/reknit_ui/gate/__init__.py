"""The HTTP proxy that `reknit run` gives its command. It tunnels, and hands only model calls to the engine."""
