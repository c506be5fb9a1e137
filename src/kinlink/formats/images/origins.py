"""Finds again the image that a saved result came from."""

from collections.abc import Callable, Sequence
from pathlib import Path, PureWindowsPath

import numpy as np

from kinlink.core.arrays import group_by
from kinlink.core.errors import InvalidInput
from kinlink.core.parallel import parallel_map
from kinlink.core.points import Points
from kinlink.formats.images.label_runs import Runs
from kinlink.formats.images.movie import Movie, open_movie
from kinlink.formats.images.pixels import Image

_SAME_PLACE = 0.5  # pixels. A spreadsheet may have rounded the positions.


def came_from_masks(points: Points) -> bool:
    return points.origin is not None and points.origin.masks is not None


def reopen(points: Points) -> Movie:
    """Open the image of ``points.origin``, where it was or, if the two were moved, near the saved result."""
    if (origin := points.origin) is None or not origin.paths or origin.voxel:
        raise InvalidInput("These points do not lie on the pixels of an image file, so none can be opened.")
    paths = [_found_again(name, points.sources) for name in origin.paths]
    movie = open_movie(paths[0] if len(paths) == 1 else paths, **origin.opening)
    if origin.shape and movie.shape != tuple(origin.shape[1:]):
        raise InvalidInput(
            f"{paths[0]} has frames of shape {movie.shape}, but the points were found in frames of shape "
            f"{tuple(origin.shape[1:])}. Give the image that was tracked."
        )
    return movie


def check_objects(points: Points, paint: Callable[[int], Image]) -> None:
    """Refuse masks in which an object is not where it was. ``paint`` numbers them by their row, from 1."""
    frames, ranks = np.unique(points.frames, return_inverse=True)
    order, starts = group_by(ranks, len(frames))

    def check(rank: int) -> None:
        rows = order[starts[rank] : starts[rank + 1]]
        numbers, centroids, _ = Runs.of(paint(int(frames[rank]))).measure()
        if len(numbers) != len(rows) or np.abs(centroids - points.positions[rows]).max() > _SAME_PLACE:
            raise InvalidInput(
                f"The objects in frame {frames[rank]} of the masks are not those that were tracked. "
                "Give the masks as they were, or track them again."
            )

    parallel_map(check, range(len(frames)), "Checking masks")


def _found_again(name: str, results: Sequence[Path]) -> Path:
    parts = PureWindowsPath(name).parts  # which splits the paths of every system
    moved = (
        folder.joinpath(*parts[start:])
        for result in results
        for folder in result.parents[:2]
        for start in range(1, len(parts))
    )
    if (path := next((each for each in (Path(name), *moved) if each.exists()), None)) is None:
        raise InvalidInput(f"{name}, in which the points were found, is gone. Put it beside the result.")
    return path
