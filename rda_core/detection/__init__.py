"""Detectors that rank images by how likely they are to be poisoned."""
