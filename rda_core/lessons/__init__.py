"""Guided lessons: text files whose conclusions are computed from stored runs."""
