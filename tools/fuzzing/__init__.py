"""The parts of tools/fuzz.py that need no fuzzer to run."""
