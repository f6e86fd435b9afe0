"""The domains that have a name."""
