"""The sizes at which a frame has more structure than at the sizes around them."""

import numpy as np

from kinlink.detection.nuclei.morphology import binned
from kinlink.detection.spots.filters import Volume, cleaned
from kinlink.formats.images.pixels import Image

SMALLEST_RADIUS = 3.3
"""In pixels. Anything smaller is a spot, whatever its shape."""

_RADIUS_A_PIXEL = 0.7  # a disc stands out most from its neighbours when binned to about one pixel
_MOST_PLANES = 6
_FEWEST_PIXELS = 4  # along each axis
_LEAST_SHARE = 0.03  # of the strongest structure
_HALF = np.array([1, 2, 2])


def likely_radii(frame: Image) -> list[float]:
    """Return the radii in pixels that nuclei might have, the likeliest first. Small spots have none."""
    planes = frame.reshape(-1, *frame.shape[-2:])
    stride = len(planes) // _MOST_PLANES + 1
    image, energies = cleaned(binned(planes[stride // 2 :: stride], _HALF)), []
    noise = _noise_energy(image[:, :: image.size // 30_000 + 1])
    while min(image.shape[1:]) >= _FEWEST_PIXELS:
        energies.append(_energy(image) - noise)
        image, noise = binned(image, _HALF), noise / 4
    if not (energies and (most := max(energies)) > 0):
        return []
    levels = np.log(np.maximum([0, *energies, 0], 0.3 * _LEAST_SHARE * most) / most)
    before, own, after = levels[:-2], levels[1:-1], levels[2:]
    peaks = np.flatnonzero((own > before) & (own >= after) & (own > np.log(_LEAST_SHARE)))
    peaks = peaks[np.argsort(-own[peaks])]
    shifts = (after - before)[peaks] / (2 * (2 * own - before - after)[peaks])
    radii = _RADIUS_A_PIXEL * 2 ** (peaks + 1 + shifts)
    return [radius for radius in radii.tolist() if radius > SMALLEST_RADIUS]


def _energy(image: Volume) -> float:
    """Return the mean square by which a pixel differs from its four neighbours, over some rows."""
    step = image.size // 30_000 + 1
    middle, above, below = image[:, 1:-1:step], image[:, :-2:step], image[:, 2::step]
    excess = (
        middle[..., 1:-1] - (middle[..., :-2] + middle[..., 2:] + above[..., 1:-1] + below[..., 1:-1]) / 4
    )
    return float(np.mean(excess * excess))


def _noise_energy(rows: Volume) -> float:
    """Return what independent noise adds to :func:`_energy`, from the median second difference."""
    bends = abs(np.diff(rows, 2, axis=2)).ravel()[::3]
    if len(bends) == 0:
        return 0.0
    bends.partition(len(bends) // 2)
    return float(1.25 * (1.4826 * bends[len(bends) // 2]) ** 2 / 6)
