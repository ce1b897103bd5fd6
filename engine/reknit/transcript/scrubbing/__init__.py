"""The parts of `scrub.py`. Each keeps only what it knows to be safe, and replaces the rest."""
