"""Reknit's command line and debuggers. Private: the commands are the interface."""
