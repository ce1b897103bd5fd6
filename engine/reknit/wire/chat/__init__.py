"""OpenAI Chat Completions. Private: import from `reknit`."""
