"""Domain adaptation methods, behind the contract in `base`."""
