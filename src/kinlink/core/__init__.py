"""The engine and the data types. Nothing here knows a file, a method or a terminal."""
