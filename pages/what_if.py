"""The what_if page."""
