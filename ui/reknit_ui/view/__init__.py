"""What the terminal and the browser both show."""
