"""Finds round spots and fits their positions."""
