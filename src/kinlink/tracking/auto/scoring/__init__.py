"""From candidate links to their probabilities."""
