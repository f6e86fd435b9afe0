"""Networks and the voting ensemble."""
