"""Where the next attempt goes, and what it carries."""
