"""The result, and what it can tell of how it came about."""
