"""The parts of a frame that hold no data, such as the zeros with which registration pads it."""

import numpy as np
from scipy import ndimage

from kinlink.core.arrays import Bools
from kinlink.formats.images.pixels import Image

_LEAST_RUN = 13  # empty pixels in a line, which chance does not give
_MOST_STRAY = 0.25  # of the other pixels, those that are empty as well
_LEAST_STEP = 0.5  # of the usual level, what the data have right beside the blank
_MOST_EDGES = 3  # in the usual line. Objects on a black ground have more.
_GLIMPSE = 20_000  # pixels


def blank_of(frame: Image, least_data: float = 0.15) -> Bools | None:
    """Return where a frame is padded with zeros or NaNs, if it is and the share ``least_data`` is left.

    A dark background is no padding: light fades into it, while the data end at full strength at a blank.
    """
    if frame.min() > 0:
        return None
    rows = frame.reshape(-1, frame.shape[-1])
    stride = frame.size // _GLIMPSE | 1
    glimpses = [rows[::stride], frame[..., ::stride].swapaxes(-1, -2).reshape(-1, frame.shape[-2])]
    if not any(_is_padded(lines, least_data) for lines in glimpses):
        return None
    empty = _is_empty(frame)
    blank = _long_runs(empty, -1) | _long_runs(empty, -2)
    # Interpolation dims the pixels along the edge.
    return np.asarray(ndimage.maximum_filter(blank, 3, axes=(-2, -1)))


def filled(frame: Image, blank: Bools | None) -> Image:
    """Return the frame with the data mirrored into ``blank``, which leaves no step and keeps the noise."""
    if blank is None or blank.all():
        return frame
    nearest = ndimage.distance_transform_edt(blank, return_distances=False, return_indices=True)[:, blank]
    mirrored = np.ravel_multi_index(
        tuple(2 * nearest - np.array(np.nonzero(blank))), frame.shape, mode="clip"
    )
    result = frame.copy()
    result[blank] = np.where(blank.ravel()[mirrored], frame[tuple(nearest)], frame.ravel()[mirrored])
    return result


def _is_padded(lines: Image, least_data: float) -> bool:
    empty = _is_empty(lines)
    if not least_data < 1 - empty.mean() < 1 or not (blank := _long_runs(empty, -1)).any():
        return False
    data = np.where(empty, 0, abs(lines.astype(np.float32)))
    beside = ndimage.maximum_filter(blank, 5) & ~blank
    return bool(
        empty[~blank].mean() < _MOST_STRAY
        and np.count_nonzero(blank[:, 1:] != blank[:, :-1]) < _MOST_EDGES * len(lines)
        and data[beside].mean() > _LEAST_STEP * np.median(data[~blank])
        and _is_noisy(data, ~empty)
    )


def _is_noisy(data: Image, known: Bools) -> bool:
    """Drawn or thresholded shapes also end at full strength, but they are flat."""
    both = known[:, 1:] & known[:, :-1]
    return bool(np.count_nonzero((data[:, 1:] != data[:, :-1]) & both) > 0.3 * np.count_nonzero(both))


def _is_empty(values: Image) -> Bools:
    return np.asarray((values == 0) | np.isnan(values) if values.dtype.kind == "f" else values == 0)


def _long_runs(empty: Bools, axis: int) -> Bools:
    return np.asarray(
        ndimage.maximum_filter1d(ndimage.minimum_filter1d(empty, _LEAST_RUN, axis), _LEAST_RUN, axis)
    )
