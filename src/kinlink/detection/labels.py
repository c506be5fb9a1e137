"""The objects of a label image, as Cellpose or StarDist write them: centroid and size."""

from dataclasses import dataclass

import numpy as np

from kinlink.detection.spots import Found
from kinlink.formats.label_runs import Runs
from kinlink.formats.pixels import Image


@dataclass(frozen=True)
class LabelFinder:
    """Measures each label of a frame. In a ``binary`` mask, each connected piece counts as one."""

    binary: bool = False

    def __call__(self, frame: Image) -> Found:
        labels, centroids, areas = Runs.of(frame, self.binary).measure()
        return dict(zip("zyx"[-frame.ndim :], centroids.T, strict=True)) | {"label": labels, "area": areas}


def is_binary(frames: list[Image]) -> bool:
    """Tell a thresholded mask, with one value for all objects, from labels that number just one object."""
    values = set()
    for frame in frames:
        values.update(Runs.of(frame).measure()[0][:2].tolist())
    if len(values) != 1:
        return False
    if frames[0].dtype == bool or values == {255}:
        return True
    return any(len(Runs.of(frame, binary=True).measure()[0]) > 2 for frame in frames)


def flatness(frame: Image) -> float | None:
    """Return the share of neighbouring pixels, both above 0, that are equal; ``None`` if there are few."""
    rows = frame.reshape(-1, frame.shape[-1])[:: frame.size // 500_000 | 1]
    left, right = rows[:, :-1], rows[:, 1:]
    inside = (left > 0) & (right > 0)
    return float((left == right)[inside].mean()) if np.count_nonzero(inside) > 1000 else None
