"""OpenAI Responses. Private: import from `reknit`."""
