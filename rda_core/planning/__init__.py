"""Automatic settings, cost and time, and the command that repeats a run. Nothing here imports torch."""
