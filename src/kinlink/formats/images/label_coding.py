"""The ways in which segmenters store background and objects, and their undoing."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from kinlink.formats.images.pixels import Image

_IGNORED = -1  # the label that training tools give to pixels of no known object
_NEARLY_ALL = 0.9
_CORNERS = 4


@dataclass(frozen=True)
class LabelCoding:
    """Turns a stored mask into one with 0 as background and objects above 0."""

    background: int = 0

    @classmethod
    def of(cls, frames: Iterable[Image]) -> tuple[Self, list[str]]:
        """Return the coding of a movie, and a note if it is unusual, on which all frames must agree."""
        value = 0
        for frame in (frame for frame in frames if frame.min() < frame.max()):
            found = _background(frame)
            if found == 0 or value not in (0, found):
                return cls(), []
            value = found
        return cls(value), [f"background: the pixels of value {value}"] * (value != 0)

    def decoded(self, frame: Image) -> Image:
        if frame.dtype.kind in "if" and (lowest := frame.min()) < _IGNORED:
            frame = _unwrapped(frame, lowest)
        if self.background == 0:
            return frame
        if frame.dtype == bool:
            return ~frame
        if self.background == _IGNORED:  # objects are then numbered from 0
            return frame.astype(np.int64) + 1
        return np.where(frame == self.background, 0, np.where(frame == 0, self.background, frame)).astype(
            frame.dtype
        )


def colours_as_labels(frame: Image) -> Image:
    """Number each colour by its red, green and blue, which are on the last axis. Black is 0."""
    bits = 8 * frame.dtype.itemsize
    red, green, blue = (frame[..., channel].astype(np.int64) for channel in range(3))
    return red | green << bits | blue << 2 * bits


def _unwrapped(frame: Image, lowest: float) -> Image:
    """Labels that outgrew a signed type went on below 0, and may since have been saved in a wider one."""
    bits = 8 if frame.dtype == np.int8 else 16 if lowest >= -(1 << 15) and frame.max() < 1 << 15 else 32
    wide = frame.astype(np.float64 if frame.dtype.kind == "f" else np.int64)
    return np.where(wide < 0, wide + (1 << bits), wide)


def _background(frame: Image) -> int:
    """Return the value that surrounds the objects: 0, unless another does so and 0 does not."""
    rim = np.concatenate([edge.ravel() for edge in (frame[..., [0, -1], :], frame[..., [0, -1]])])
    values, counts = np.unique(rim, return_counts=True)
    usual = values[np.argmax(counts)]
    if usual == 0 and _has_clear_cross(frame):
        return 0
    ends, has_zero = [frame.min(), frame.max()], bool((frame == 0).any())
    has_two_values = not ((frame > ends[0]) & (frame < ends[1])).any()
    candidates = [usual] * (usual in ends or not has_zero) + ends * has_two_values
    candidates = [value for value in candidates if value != 0 and value % 1 == 0]
    if not has_zero:
        across = (value for value in candidates if _share_across(frame == value) > 0)
        return int(next(across, ends[0] if has_two_values and candidates else 0))
    if not candidates or _share_across(frame == 0) > 0:
        return 0
    # Objects that have grown together also reach across, but leave others apart, or only the corners free.
    inside = frame == candidates[0]
    surrounds = np.mean(rim == candidates[0]) > _NEARLY_ALL or _n_pieces(~inside) > _CORNERS
    return int(candidates[0]) if surrounds and _share_across(inside) > _NEARLY_ALL else 0


def _has_clear_cross(frame: Image) -> bool:
    """Whether a whole row and a whole column of one plane are 0, which settles most masks quickly."""
    plane = frame[(0,) * (frame.ndim - 2)]
    return not (plane.any(axis=0).all() or plane.any(axis=1).all())


def _share_across(inside: Image) -> float:
    """Return the share of the pixels that lie in connected pieces which touch all four sides."""
    from scipy import ndimage

    pieces = ndimage.label(inside, np.ones((3,) * inside.ndim))[0]
    whole = tuple(slice(0, length) for length in inside.shape[-2:])
    across = [number for number, box in enumerate(ndimage.find_objects(pieces), 1) if box[-2:] == whole]
    return float(np.isin(pieces, across).sum() / inside.sum())


def _n_pieces(inside: Image) -> int:
    from scipy import ndimage

    return int(ndimage.label(inside)[1])
