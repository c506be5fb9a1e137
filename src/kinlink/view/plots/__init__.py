"""Figures for matplotlib. Each function draws on ``ax``, or on a new figure, and returns the axes."""

from kinlink.view.plots.diffusion import plot_jumps, plot_msd
from kinlink.view.plots.lineages import plot_lineages, plot_over_time
from kinlink.view.plots.tracks import plot_tracks
from kinlink.view.quiver import quiver as plot_displacement

__all__ = ["plot_displacement", "plot_jumps", "plot_lineages", "plot_msd", "plot_over_time", "plot_tracks"]
