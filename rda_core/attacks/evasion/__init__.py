"""Attacks at test time: adversarial images."""
