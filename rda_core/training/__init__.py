"""The training loop, augmentation, devices and random streams."""
