"""Measures of results: scores against a truth, motion, lineages and deformation."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
