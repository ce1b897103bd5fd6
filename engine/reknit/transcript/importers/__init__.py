"""Reads other programs' recordings: raw streams, HAR files, VCR cassettes and t3code transcripts."""
