"""The votes page."""
