"""Runs each conversation's engine, and carries out what it asks for."""
