"""The web view's routes. They are private to its own page."""
