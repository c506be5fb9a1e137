"""Small experiments for each kind of user, as files, on which the demo and the walk-throughs run."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import tifffile
from numpy.typing import NDArray

from kinlink.core.points import Points
from kinlink.core.tracks import Tracks
from kinlink.simulation import gels
from kinlink.simulation.adhesions import Patches
from kinlink.simulation.bead_images import rendered
from kinlink.simulation.images import masks, spots
from kinlink.simulation.movies import colony, molecules, movie, seen_ancestors

PIXEL, PLANE = 0.25, 0.5  # micrometres
DIFFUSION = 0.25  # square micrometres a second
POPULATIONS, SHARES = (0.05, 2.0), (0.4, 0.6)  # of bound and of free molecules
MOLECULES_INTERVAL = 0.01  # seconds


def write_pulled_gel(relaxed: Path, pulled: Path) -> Patches:
    """Write two images of the beads in the surface of a gel, and return the adhesions that moved them."""
    side = 256
    cell = Patches.cell(side * PIXEL, width=2.0, largest=0.8, n_patches=9)
    images = rendered(lambda places: cell.displacement(places * PIXEL) / PIXEL, (side, side), density=0.03)
    for path, image in zip((relaxed, pulled), images, strict=True):
        _write(path, image, axes="YX")
    return cell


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


def write_nuclei(segmented: Path, reporter: Path) -> Tracks:
    """Write the masks of nuclei, too far apart in time to be sure of, and images of a cell cycle reporter.

    Return the true tracks, in which the rows of a frame are in the order of their labels.
    """
    n_frames, stride, shape = 18, 4, (280, 280)
    cells, random = colony(n_frames * stride), np.random.default_rng(0)
    frames, tracks = cells.points.frames, cells.track_ids
    births = np.full(tracks.max() + 1, frames.max())
    np.minimum.at(births, tracks, frames)
    seen = frames % stride == 0
    ages, ancestors = (frames - births[tracks])[seen], seen_ancestors(cells.parents, seen)
    rows = np.lexsort((random.random(seen.sum()), frames[seen]))
    points = Points(2 * cells.points.positions[seen][rows, 1:] + np.divide(shape, 2), frames[seen] // stride)
    labels, light = [], []
    for frame in range(n_frames):
        here = points.frames == frame
        labels.append(masks(shape, points.positions[here], radius=8))
        light.append(np.append(0, 10 + 12 * ages[rows][here])[labels[-1]])  # it builds up until division
    _write(segmented, np.stack(labels), axes="TYX", finterval=3 * 3600)
    _write(reporter, random.poisson(100 + np.stack(light)), axes="TYX", finterval=3 * 3600)
    children = np.flatnonzero(ancestors >= 0)
    return Tracks(points, np.argsort(rows)[np.column_stack((ancestors[children], children))])


def write_molecules(path: Path) -> None:
    """Write a table of single molecules, bound or free, as a localisation program would."""
    points = molecules(
        1500, 500, coefficients=POPULATIONS, fractions=SHARES, frame_interval=MOLECULES_INTERVAL
    ).points
    y, x = points.positions.round(4).T
    pl.DataFrame({"frame": points.frames, "x [um]": x, "y [um]": y}).write_csv(path)


def write_particles(path: Path, interval: float = 0.1) -> None:
    """Write a movie of spots that diffuse."""
    points = movie(150, 50, ndim=2, separation=20, step=np.sqrt(2 * DIFFUSION * interval) / PIXEL).points
    frames = [spots((245, 245), points.positions[points.frames == frame], seed=frame) for frame in range(50)]
    _write(path, np.stack(frames), axes="TYX", finterval=interval)


def _write(path: Path, image: NDArray[Any], **metadata: Any) -> None:
    pixels, resolution = image.clip(min=0).astype(np.uint16), (1 / PIXEL, 1 / PIXEL)
    tifffile.imwrite(path, pixels, imagej=True, resolution=resolution, metadata={"unit": "um", **metadata})
