"""JSON, text and files, as every layer needs them. Nothing here knows of turns or policies. Private."""
