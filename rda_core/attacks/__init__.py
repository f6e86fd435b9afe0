"""Poisoning (NumPy, so that previews are instant) and evasion (torch)."""
