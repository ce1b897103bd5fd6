"""Google's Gemini API. Private: import from `reknit`."""
