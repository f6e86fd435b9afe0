"""The experiment page."""
