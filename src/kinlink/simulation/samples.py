"""One small TIFF experiment for each kind of user, on which the walk-throughs run."""

from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from kinlink.simulation import gels
from kinlink.simulation.images import masks, spots
from kinlink.simulation.movies import colony, movie

PIXEL, PLANE = 0.25, 0.5  # micrometres
DIFFUSION = 0.25  # square micrometres a second


def write_gel(before: Path, after: Path) -> None:
    """Write two stacks of the beads around a cell, between which the stage has drifted."""
    gel, shape = gels.cell(1000).moved(drift=(0.3, 1, -0.5)), np.array([80, 160, 160])
    for seed, (path, beads) in enumerate(((before, gel.before), (after, gel.after))):
        image = spots(shape.tolist(), (beads / 4 + 0.5) * shape, size=(1.3, 1.2, 1.2), seed=seed)
        _write(path, image, axes="ZYX", spacing=PLANE)


def write_cells(path: Path) -> None:
    """Write the masks of a growing colony, ten minutes apart and numbered anew in each frame."""
    points, random = colony(60).points, np.random.default_rng(0)
    frames = (random.permutation(points.positions[points.frames == frame, 1:]) for frame in range(60))
    movie = np.stack([masks((320, 320), 2 * cells + 160, radius=9) for cells in frames])
    _write(path, movie, axes="TYX", finterval=600)


def write_particles(path: Path, interval: float = 0.1) -> None:
    """Write a movie of spots that diffuse."""
    points = movie(150, 50, ndim=2, separation=20, step=np.sqrt(2 * DIFFUSION * interval) / PIXEL).points
    frames = [spots((245, 245), points.positions[points.frames == frame], seed=frame) for frame in range(50)]
    _write(path, np.stack(frames), axes="TYX", finterval=interval)


def _write(path: Path, image: NDArray[Any], **metadata: Any) -> None:
    pixels, resolution = image.clip(min=0).astype(np.uint16), (1 / PIXEL, 1 / PIXEL)
    tifffile.imwrite(path, pixels, imagej=True, resolution=resolution, metadata={"unit": "um", **metadata})
