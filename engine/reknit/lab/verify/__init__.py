"""Looks for what a valid policy can still get wrong. docs/scenarios.md says what is and is not claimed."""
