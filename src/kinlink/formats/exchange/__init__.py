"""The formats in which other tracking tools keep their results."""
