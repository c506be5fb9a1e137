"""The ways in which segmenters store background and objects, and their undoing."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from kinlink.formats.images.pixels import Image

_IGNORED = -1  # the label that training tools give to pixels of no known object


@dataclass(frozen=True)
class LabelCoding:
    """Turns a stored mask into one with 0 as background and objects above 0."""

    background: int = 0

    @classmethod
    def of(cls, frames: Iterable[Image]) -> tuple[Self, list[str]]:
        """Return the coding of a movie, and a note if it is unusual. The first frame with objects tells."""
        for frame in frames:
            if frame.min() < frame.max():
                value = _background(frame)
                return cls(value), [f"background: the pixels of value {value}"] * (value != 0)
        return cls(), []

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
    """Return the value that surrounds the objects: 0, unless another reaches right across and 0 does not."""
    edges = [frame[..., 0, :], frame[..., -1, :], frame[..., 0], frame[..., -1]]
    values, counts = np.unique(np.concatenate([edge.ravel() for edge in edges]), return_counts=True)
    usual = values[np.argmax(counts)]
    if usual == 0 or usual % 1 != 0:
        return 0
    lowest, highest = frame.min(), frame.max()
    has_two_values = not ((frame > lowest) & (frame < highest)).any()
    has_zero = bool((frame == 0).any())
    if has_zero and (_reaches_across(frame == 0) or not (has_two_values or usual in (lowest, highest))):
        return 0
    if _reaches_across(frame == usual):
        return int(usual)
    if has_two_values and not has_zero:
        other = lowest if usual == highest else highest
        return int(other if _reaches_across(frame == other) else lowest)
    return 0


def _reaches_across(inside: Image) -> bool:
    """Whether one connected piece touches all four sides."""
    from scipy import ndimage

    pieces = ndimage.label(inside, np.ones((3,) * inside.ndim))[0]
    whole = tuple(slice(0, length) for length in inside.shape[-2:])
    return any(box[-2:] == whole for box in ndimage.find_objects(pieces))
