"""Where thread state and blobs are kept. Private: import from `reknit`."""
