"""Measures of results: scores against a truth, motion, lineages and deformation."""
