"""The public calls that take any input to points, and hand them to a method one movie at a time."""
