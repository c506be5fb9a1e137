"""Reading points and reading and writing results: one file a format, and the table of them in ``files``."""
