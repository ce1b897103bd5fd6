"""The parts of `scrub.py`. Each keeps only what it knows to be safe, and replaces the rest.

`policy`, `state` and `records` mask the three parts of a recording. A record holds `requests` or `frames`, and a frame
may be one of `runs` or hold `errors`. All of them draw their stand-ins from `words`.
"""
