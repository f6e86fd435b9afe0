"""Built-in domains and users' own images. Importing this package does not import torch."""
