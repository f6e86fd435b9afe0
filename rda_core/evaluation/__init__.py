"""The only code that sees target labels."""
