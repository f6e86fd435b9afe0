"""A dashboard shared with students: who gets in, and what they may do."""
