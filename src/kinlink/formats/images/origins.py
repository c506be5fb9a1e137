"""Finds again the image that a saved result came from."""

from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from kinlink.core.errors import InvalidInput
from kinlink.core.points import Points
from kinlink.formats.images.movie import Movie, open_movie


def reopen(points: Points) -> Movie:
    """Open the image of ``points.origin``, where it was or, if the two were moved, near the saved result."""
    if (origin := points.origin) is None or not origin.paths:
        raise InvalidInput("These points were not found in an image file, so there is none to open again.")
    paths = [_found_again(name, points.sources) for name in origin.paths]
    movie = open_movie(paths[0] if len(paths) == 1 else paths, **origin.opening)
    if origin.shape and movie.shape != tuple(origin.shape[1:]):
        raise InvalidInput(
            f"{paths[0]} has frames of shape {movie.shape}, but the points were found in frames of shape "
            f"{tuple(origin.shape[1:])}. Give the image that was tracked."
        )
    return movie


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
