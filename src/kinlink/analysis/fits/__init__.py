"""Diffusion coefficients: from the mean squared displacement, and from a mixture of populations."""
