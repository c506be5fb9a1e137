"""Methods that link the points of a movie."""
