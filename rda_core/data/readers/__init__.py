"""Reading users' folders, archives, lists and arrays."""
