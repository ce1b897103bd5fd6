"""How commands find recordings, and read many at once."""
