"""The recovery state machine: events in, commands out. Private: import from `reknit`."""
