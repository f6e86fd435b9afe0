"""Attacks on the training data, in NumPy so that previews need no torch."""
