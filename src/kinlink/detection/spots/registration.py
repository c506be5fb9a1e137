"""The noise of a registered movie, which interpolation weakens from pixel to pixel but not across a spot.

In one frame, smoothed photons look just like a crowd of narrow spots. But each frame of a registered movie is
smoothed by another amount, and shows other photons.
"""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from kinlink.core.arrays import Floats
from kinlink.detection.spots.filters import Volume, cleaned, medians
from kinlink.detection.spots.noise import CAMERA_ALONE, noise_moments, pixel_noise
from kinlink.formats.images.pixels import Image

_PATCH, _SMALLEST_PATCH = 128, 32  # pixels along each axis
_ORDER = 6  # of a difference that leaves the noise and next to nothing of a spot
_SMOOTHED, _MOST_LOSS = 1.15, 6.0  # a shift by half a pixel along both axes gives 5
_SHORT_SHIFT = 2.8  # a loss, which a few frames stay below. Those of a compressed video do not.
_FEWEST_FRAMES, _MOST_FRAMES = 4, 10
_VARIED = 1.2  # the ratio of two frames' losses
_SAME_PATTERN = 0.2  # a correlation
# Powers of the loss, as measured for linear and cubic shifts of any length.
_CROWDING_POWER, _SKEW_POWER = 0.75, 0.7


def any_smoothed(samples: Sequence[Volume]) -> bool:
    """Tell at little cost whether these are of a movie that may have been registered."""
    return len(samples) > 1 and any(_loss(_patch(sample)) > _SMOOTHED for sample in samples[:3])


def registered_skew(frames: Iterable[Image]) -> float | None:
    """Return the skew that the camera's noise had, or ``None`` unless the frames were registered."""
    patches = [cleaned(_patch(frame)) for frame in islice(frames, _MOST_FRAMES)]
    if len(losses := [_loss(patch) for patch in patches]) < _FEWEST_FRAMES:
        return None
    _, low, *_, high, _ = sorted(losses)  # a blank or blurred frame is left out
    if low > _SHORT_SHIFT or not _VARIED * low < high < _MOST_LOSS or _persist(patches):
        return None
    skews = [0.0]
    for patch, loss in zip(patches, losses, strict=True):
        skew, _, crowding = noise_moments(patch, loss * pixel_noise(patch, 0))
        if crowding < CAMERA_ALONE[0] * loss**_CROWDING_POWER:
            skews.append(skew * loss**_SKEW_POWER)
    return max(skews)  # a shift by half a pixel hides it


def restored(blocks: Floats, image: Volume) -> Floats:
    """Return the spread that the noise had before the interpolation. A rotation smooths some blocks more."""
    return np.asarray(min(_loss(_patch(image)), _MOST_LOSS) * np.maximum(blocks, medians(blocks.ravel())))


def _patch(frame: Image) -> Image:
    planes = frame.reshape(-1, *frame.shape[-2:])
    middle = (slice(max(n - _PATCH, 0) // 2, (n + _PATCH) // 2) for n in frame.shape[-2:])
    return planes[None, len(planes) // 2, *middle]


def _loss(patch: Volume) -> float:
    """Return how much weaker the noise is from pixel to pixel than across a spot. A camera's own gives 1."""
    loss = 1.0
    for lines in (patch[0], patch[0].T) if min(patch[0].shape) >= _SMALLEST_PATCH else ():
        noise = np.diff(lines, _ORDER, axis=0)
        sides, centres = noise[:, 2:] + noise[:, :-2], 2 * noise[:, 1:-1]
        coarse, fine = (float(medians(abs(each).ravel())) for each in (sides + centres, sides - centres))
        loss *= coarse / fine if fine > 0 else 1
    return max(loss, 1.0)


def _persist(patches: list[Volume]) -> bool:
    """Tell whether the finest pattern stays from frame to frame, as that of beads does."""
    fine = np.diff(np.diff(np.concatenate(patches), 2, axis=1), 2, axis=2).reshape(len(patches), -1)
    fine /= np.maximum(np.linalg.norm(fine, axis=1, keepdims=True), 1e-30)
    return bool(np.median((fine[1:] * fine[:-1]).sum(axis=1)) > _SAME_PATTERN)
