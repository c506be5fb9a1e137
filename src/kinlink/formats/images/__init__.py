"""Images and masks, opened as movies whose frames are read one at a time."""
