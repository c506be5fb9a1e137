"""What the present link probabilities say of the movie: its motion, its tracks and its rates of events."""
