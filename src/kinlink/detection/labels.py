"""The objects of a label image, as Cellpose or StarDist write them: centroid, shape and intensity."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from kinlink.detection.intensities import measure_intensities
from kinlink.detection.shapes import measure_shapes
from kinlink.detection.spots.finder import Found
from kinlink.formats.images.label_runs import Runs, has_several_values
from kinlink.formats.images.pixels import Image, Reader


@dataclass(frozen=True)
class LabelFinder:
    """Measures each label of a frame. In a ``binary`` mask, each connected piece counts as one."""

    binary: bool = False
    spacing: tuple[float, ...] | None = None
    channels: Mapping[str, Reader] = field(default_factory=dict)
    """Reads each channel of this frame in the image beside the masks, by name."""

    def __call__(self, frame: Image) -> Found:
        runs = Runs.of(frame, self.binary)
        labels, ranks = runs.ranked()
        centroids, areas, moments = runs.moments(ranks)
        found: Found = dict(zip("zyx"[-frame.ndim :], centroids.T, strict=True))
        found |= {"label": labels, "area": areas}
        found |= measure_shapes(runs, ranks, areas, moments, self.spacing)
        return found | measure_intensities(runs, ranks, areas, self.channels)


def is_binary(frames: list[Image]) -> bool:
    """Tell a thresholded mask, with one value for all objects, from labels that number just one object."""
    values = set()
    for frame in frames:
        if has_several_values(_some_rows(frame)):  # which settles most cases quickly
            return False
        values.update(Runs.of(frame).ranked()[0][:2].tolist())
    if len(values) > 1:
        return False
    if values <= {1, 255}:
        return True
    return any(len(Runs.of(frame, binary=True).ranked()[0]) > 2 for frame in frames)


def flatness(frame: Image) -> float | None:
    """Return the share of neighbouring pixels, both above 0, that are equal; ``None`` if there are few."""
    rows = _some_rows(frame)
    left, right = rows[:, :-1], rows[:, 1:]
    inside = (left > 0) & (right > 0)
    return float((left == right)[inside].mean()) if np.count_nonzero(inside) > 500 else None


def _some_rows(frame: Image) -> Image:
    """Return rows of about 50,000 pixels in all, from all over the frame."""
    shape, count = frame.shape[:-1], math.prod(frame.shape[:-1])
    return np.asarray(frame[np.unravel_index(np.arange(0, count, frame.size // 50_000 | 1), shape)])
