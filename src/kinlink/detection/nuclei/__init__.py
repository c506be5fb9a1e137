"""Tells fluorescent nuclei from spots, and segments them."""
