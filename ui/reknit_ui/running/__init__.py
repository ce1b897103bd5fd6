"""What `reknit run` keeps going: the command, and a proxy beside it."""
