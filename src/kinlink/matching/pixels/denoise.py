"""Estimates the clean picture that two noisy, aligned images share."""

import numpy as np
from scipy import fft

from kinlink.matching.pixels.filters import Singles, as_singles, blurred, enlarged, slope_gain

_BANDS = 32  # along each axis of a spectrum
_TINY = np.float32(1e-20)


def shared_picture(total: Singles, difference: Singles) -> tuple[Singles, float]:
    """Return Wiener's estimate, and its squared slope where there is only noise of a variance of 1.

    The ``difference`` of the images is all noise, and their ``total`` has as much, so no model is needed.
    """
    padded = [fft.next_fast_len(n, real=True) for n in total.shape]
    spectra = [fft.rfftn(each, padded) for each in (total, difference)]
    band = [max(2, n // _BANDS) for n in padded]
    power, noise = (blurred(as_singles(np.abs(each)) ** 2, 1.0, band) + _TINY for each in spectra)
    gains = np.maximum(1 - noise / power, 0) / 2
    spectra[0] *= enlarged(gains, band, spectra[0].shape)
    picture = fft.irfftn(spectra[0], padded, overwrite_x=True)

    middles = [
        (np.arange(count) + 0.5) * each / n for count, each, n in zip(gains.shape, band, padded, strict=True)
    ]
    slopes = sum(slope_gain(each) ** 2 for each in np.meshgrid(*middles, indexing="ij", sparse=True))
    return as_singles(picture[tuple(map(slice, total.shape))]), float(
        np.average(slopes * gains**2, weights=noise)
    )
