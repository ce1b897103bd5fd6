"""Writes down what happened: recordings, log lines and metrics."""
