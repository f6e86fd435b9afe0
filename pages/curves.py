"""The curves page."""
