"""The live driver: sockets, timers and storage around the engine. Private: import from `reknit`."""
