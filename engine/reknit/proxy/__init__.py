"""The live driver: sockets, timers and storage around the engine. `app` wires its folders together."""
