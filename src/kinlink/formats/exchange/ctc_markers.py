"""The images in which points without masks are painted, for the Cell Tracking Challenge's format."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints, group_by
from kinlink.core.errors import InvalidOption, KinlinkWarning, OutputRefused
from kinlink.core.method import Rule
from kinlink.core.numbers import is_finite
from kinlink.core.points import PIXELS, Points, Spacing
from kinlink.core.tables import wrap
from kinlink.formats.images.markers import paint
from kinlink.formats.images.masks import MaskPoints
from kinlink.formats.images.origins import came_from_masks
from kinlink.formats.reading import spelled

MOST_FRAMES = 100_000
MOST_PIXELS = 1 << 31
MOST_PIXELS_IN_ALL = 1 << 38

_LATEST_START = 10_000  # a movie that starts later than this is not counted from the first of its images
_LARGEST_CAMERA = 4096**2  # pixels. Masks larger than this, at one pixel a nanometre say, are not meant.
_RADIUS = Rule("a number of pixels from 0 to 50", lambda value: is_finite(value) and 0 <= value <= 50)


@dataclass(frozen=True)
class Canvas:
    """Where each point's marker goes."""

    positions: Floats
    frames: Ints
    shape: tuple[int, ...]
    radius: float
    may_lose_outlines: bool
    """Whether the points seem to have had masks, and markers were not asked for."""

    @property
    def n_frames(self) -> int:
        return int(self.frames.max()) + 1

    def __str__(self) -> str:
        gigabytes = 2e-9 * math.prod(map(float, self.shape)) * self.n_frames
        size = f"{gigabytes:,.1f} GB" if gigabytes >= 1 else f"{1000 * gigabytes:.3g} MB"
        sides = " x ".join(f"{side:,}" for side in self.shape)
        return f"{self.n_frames:,} masks of {sides} pixels ({size} when opened)"

    def painter(self, labels: Ints) -> Callable[[int], NDArray[Any]]:
        """Return a call that paints a frame. Points whose label is 0 are left out."""
        if self.may_lose_outlines:
            message = (
                "The table has labels and areas, but does not say where its masks are, so each object is "
                f"painted as one pixel. To keep their shapes, name them with {spelled('masks')}."
            )
            warnings.warn(message, KinlinkWarning, stacklevel=2)
        order, starts = group_by(self.frames, self.n_frames)
        dtype = np.uint16 if labels.max() < 1 << 16 else np.uint32

        def mask_of(frame: int) -> NDArray[Any]:
            mask, rows = np.zeros(self.shape, dtype), order[starts[frame] : starts[frame + 1]]
            rows = rows[labels[rows] > 0]
            paint(mask, self.positions[rows], labels[rows], self.radius)
            return mask

        return mask_of


def canvas_for(
    points: Points,
    *,
    masks: object = None,
    shape: Sequence[int] | None = None,
    radius: float | None = None,
    pixel_size: Spacing | None = None,
) -> Canvas | None:
    """Return the images to paint, or ``None`` if the points have masks of their own or there are none."""
    _RADIUS.or_none().check("radius", radius)
    asked = any(option is not None for option in (shape, radius, pixel_size))
    if asked and masks is not None:
        raise InvalidOption(f"{spelled('masks')} clashes with the options for painted markers. Drop either.")
    has_masks = masks is not None or isinstance(points, MaskPoints) or came_from_masks(points)
    if len(points) == 0 or (has_masks and not asked):
        return None
    origin = points.origin
    sizes = pixel_size if pixel_size is not None else (origin and origin.voxel) or None
    positions = points.positions / (replace(points, spacing=None).with_spacing(sizes).spacing or 1)
    if shape is None and pixel_size is None and origin and _fits(positions, origin.shape[1:]):
        shape = origin.shape[1:]
    positions, sides = _placed(positions, shape, radius or 0, points.axes)
    measured = not asked and {"label", "area"} <= set(wrap(points.table).columns)
    canvas = Canvas(positions, _frames(points), sides, radius or 0, measured)
    is_physical = shape is None and sizes is None and not points.spacing and points.unit not in (None, PIXELS)
    if is_physical and math.prod(sides[-2:]) > _LARGEST_CAMERA:
        raise OutputRefused(
            f"At one pixel for each {points.unit}, there would be {canvas}. Give the camera's "
            f"{spelled('pixel_size')} in {points.unit}, or {spelled('shape')} if that size is meant."
        )
    if math.prod(sides) > min(MOST_PIXELS, MOST_PIXELS_IN_ALL / canvas.n_frames):
        raise OutputRefused(
            f"There would be {canvas}, past the limit of {MOST_PIXELS:,} pixels each or "
            f"{MOST_PIXELS_IN_ALL:,} in all. Give {spelled('pixel_size')}, in the unit of the positions."
        )
    return canvas


def _frames(points: Points) -> Ints:
    images = points.image_indices()
    first = int(images.min())
    frames = images if 0 <= first <= _LATEST_START else images - first
    if frames.max() >= MOST_FRAMES:
        raise OutputRefused(
            f"The movie needs {frames.max() + 1:,} masks; the limit is {MOST_FRAMES:,}. Use GEFF."
        )
    return frames


def _fits(positions: Floats, shape: Sequence[int]) -> bool:
    pixels = np.rint(positions)
    return len(shape) == pixels.shape[1] and bool(((pixels >= 0) & (pixels < shape)).all())


def _placed(
    positions: Floats, shape: Sequence[int] | None, radius: float, axes: Sequence[str]
) -> tuple[Floats, tuple[int, ...]]:
    """Return the positions within the images, and their shape. An axis with negative positions is moved."""
    low, high = np.rint(positions.min(axis=0)), np.rint(positions.max(axis=0))
    if shape is None:
        start = np.minimum(low, 0)
        return positions - start, tuple(int(each) + int(radius) + 2 for each in high - start)
    if not _fits(positions, shape):
        raise InvalidOption(
            f"shape is {tuple(shape)}, and the points reach from {low.tolist()} to {high.tolist()}. "
            f"Give the image's size in {', '.join(axes)}, and positions in its pixels."
        )
    return positions, tuple(map(int, shape))
