"""Images to points: spots and labelled objects."""
