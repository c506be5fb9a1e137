"""Fits the weights of ``Auto`` to simulated movies and openly licensed lineages: ``python -m training``."""
