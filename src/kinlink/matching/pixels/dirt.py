"""Dirt in the light path and beads on the glass, which stay put while the gel around them moves."""

import numpy as np
from scipy import ndimage

from kinlink.matching.pixels.filters import BOX, Singles, as_singles, blurred, box_sums, enlarged, slope
from kinlink.matching.pixels.registration import Registration

_DETAIL, _BACKGROUND = 0.45, 3.0  # the widths of Gaussians, in pairs of pixels
_BEAD, _AROUND = 0.5, 5.0  # the same in boxes
_POOLED = 4  # boxes along each axis that share one estimate of the motion around them
_QUIET, _NOISE = 0.2, 1.5  # a quantile of the changes, and how many times that noise can cause
_BRIGHT = 0.9  # the quantile of the contrast above which a box has no more say
_CHANGED = 0.15  # of its contrast: what a box must have changed by to have a full say
_LEAST_SPREAD = 2.0  # squared boxes, which keep a few beads in a line from setting a slope across it
_MOVING = 0.4  # pixels
_STILL = 3.0  # dirt changes so many times less than it would if it moved with the gel
_LEAST_SHARE = 6e-4  # of the contrast; less is beads that happen to land on the place of another
_TINY = np.float32(1e-12)


def find_dirt(images: list[Singles], products: Singles, found: Registration) -> Singles | None:
    """Return the (2, *boxes) contrast of the gel and of everything, or ``None`` if there is no dirt.

    ``products`` are those of the aligned ``images``. A stack is passed over: its planes drift, each by
    its own amount, so one that happens to rest would look like dirt.
    """
    if found.pyramid.box != (BOX, BOX):
        return None
    contrast, change, sharpness = _in_place(images)
    noise = _NOISE * np.quantile(change, _QUIET)
    contrast, excess = np.maximum(contrast - noise, _TINY), np.maximum(change - noise, 0)
    steps = found.steps
    say = np.minimum(contrast, np.quantile(contrast, _BRIGHT)) * np.minimum(excess / contrast / _CHANGED, 1)
    around, doubt = _motion_around(steps, say)
    # Either the field has given way to the dirt, or it has not and fits badly there.
    shared, first, second = blurred(products, _BEAD, (1, 1))
    misfit = contrast * (1 - shared / (np.sqrt(first * second) + _TINY))
    suspect = (np.linalg.norm(steps, axis=0) < around / 2) | (misfit > _STILL * (excess + noise))

    def stayed(moved: Singles, changed: Singles) -> Singles:
        expected = contrast * (1 - np.exp(-sharpness * moved**2))
        return as_singles(contrast * (suspect & (moved > _MOVING) & (expected > _STILL * changed)))

    if stayed(around - doubt, excess + noise / 2).sum() <= _LEAST_SHARE * contrast.sum():
        return None
    return as_singles([contrast - stayed(around, excess), contrast])


def _in_place(images: list[Singles]) -> tuple[Singles, Singles, Singles]:
    """Return each box's contrast, its change with no warp, and the share that a step of a pixel changes."""
    before, after = images
    missing = np.maximum(np.subtract(before.shape, after.shape), 0)
    after = np.pad(after[: len(before), : before.shape[1]], [(0, n) for n in missing])
    smooth = blurred(as_singles([before, after]), _DETAIL, (2, 2))
    one, other = smooth - blurred(smooth, _BACKGROUND, (1, 1))
    slopes = np.square(slope(one, -1) / 2) + np.square(slope(one, -2) / 2)
    sums = box_sums(np.stack((one * one, other * other, one * other, slopes)), (BOX // 2,) * 2)
    first, second, shared, steepness = blurred(sums, _BEAD, (1, 1))
    # Dirt may bleach with the beads, or not at all.
    gain = np.sqrt((first.sum() + _TINY) / (second.sum() + _TINY))
    change = np.minimum(first + second, first / gain + second * gain) - 2 * shared
    return first + second, change, steepness / (4 * first + _TINY)


def _motion_around(steps: Singles, weights: Singles) -> tuple[Singles, Singles]:
    """Fit a linear field to the ``steps`` around each box. Return its length there, and their scatter."""
    terms = np.concatenate((np.ones_like(steps[:1]), np.indices(weights.shape, np.float32), steps))
    sums = np.array([box_sums(terms * (weights * each), (_POOLED,) * 2) for each in terms], float)
    sums = ndimage.gaussian_filter(sums, _AROUND / _POOLED, mode="constant", axes=(2, 3))
    moments = np.moveaxis(sums / (sums[0, 0] + 1e-30), (0, 1), (-2, -1))
    means = moments[..., :1, 1:]
    covariances = moments[..., 1:, 1:] - means * means.mT  # of the place, then the step
    slopes = np.linalg.solve(covariances[..., :2, :2] + _LEAST_SPREAD * np.eye(2), covariances[..., :2, 2:])
    centres = (np.moveaxis(np.indices(sums.shape[2:]), 0, -1)[..., None, :] + 0.5) * _POOLED - 0.5
    fitted = (means[..., 2:] + (centres - means[..., :2]) @ slopes)[..., 0, :]
    left = np.linalg.trace(covariances[..., 2:, 2:] - covariances[..., 2:, :2] @ slopes)
    coarse = as_singles([np.sqrt(np.maximum(left, 0)), *np.moveaxis(fitted, -1, 0)])
    fine = enlarged(coarse, (_POOLED,) * 2, weights.shape)
    return np.linalg.norm(fine[1:], axis=0), fine[0]
