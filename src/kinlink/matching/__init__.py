"""Pairing the beads of two frames: one file a method, and the table of them in ``methods``."""
