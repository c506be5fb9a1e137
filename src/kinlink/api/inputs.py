"""The points of any source: found in it if it is an image, and read from it otherwise."""

from collections.abc import Mapping
from dataclasses import fields, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kinlink.core.errors import InvalidOption
from kinlink.core.parallel import Executor
from kinlink.core.points import Origin, Points
from kinlink.detection.options import Detection
from kinlink.formats.images.sources import is_image
from kinlink.formats.reading import spelled
from kinlink.formats.sources import Source, read_points

if TYPE_CHECKING:
    from kinlink.detection.detector import Plan


def points_of(source: Source, executor: Executor | None = None, /, **options: Any) -> Points:
    """Return the points of a movie, or with ``single_frame=True`` of one frame, from an image or a table.

    ``options`` are those of :func:`kinlink.detect` for an image, or else of :func:`kinlink.read_points`.
    """
    if not (plans := plans_for(source, options)):
        return with_nuclei(read_points(source, **options))
    from kinlink.detection.detector import run_plans

    return run_plans(plans, executor)


def with_nuclei(points: Points) -> Points:
    """Let saved nuclei find their masks again. That takes a segmenter, which no reader of files has."""
    if type(points.origin) is not Origin or points.origin.segmenter is None:
        return points
    from kinlink.detection.nuclei.finder import NucleusOrigin

    return replace(points, origin=NucleusOrigin(**vars(points.origin)))


def plans_for(source: Source, options: Mapping[str, Any]) -> "list[Plan]":
    """Return a plan of detection for each position of an image, and none for a table.

    Where ``source`` could be either, ``axes`` or ``labels`` say that it is an image.
    """
    given = {name: value for name, value in options.items() if value is not None}
    if not is_image(source):
        if not (named := [each.name for each in fields(Detection) if each.name in given]):
            return []
        if not (_may_be_an_image(source) and (given.get("labels") or "axes" in given)):
            raise InvalidOption(f"{spelled(named[0])} is for images, and the input is not one. Leave it out.")
    from kinlink.detection.detector import Plan

    timed = not given.pop("single_frame", False)
    return Plan.each(source, timed=timed, **given)


def _may_be_an_image(source: Source) -> bool:
    """Small arrays, ``.npy`` files and the masks of a Cell Tracking Challenge folder can be either."""
    if isinstance(source, str | PathLike):
        return Path(source).expanduser().is_dir() or Path(source).suffix.lower() == ".npy"
    return hasattr(source, "dtype") or isinstance(source, list | tuple)
