"""Tells spots from the lesser peaks that a bright one brings with it: its halo, its rings and its tail."""

import numpy as np

from kinlink.core.arrays import Bools, Floats, Ints
from kinlink.detection.spots.band_pass import BandPass
from kinlink.detection.spots.filters import Volume, values_at
from kinlink.detection.spots.neighbours import pairs_within

_SAME_SPOT = 1.5  # widths: two fits this close share one spot
_HALO, _HALO_SHARE = 5.0, 0.15  # within so many widths of a spot, one this much fainter is a part of it
_REACH = 16.0  # widths, of rings and tails
_HEADS = 6  # the nearest clear peaks, whose rings may cross
_BRIGHTER = 1.4  # a head over its satellite
_CLEAR_HEAD = 2.5  # times the threshold
_LEAST_OWN = 0.55  # of its height, what a spot has beyond the rings and tails that it lies on
_TURNS = np.exp(2j * np.pi * np.arange(1, 12) / 12)
_TOWARDS_HEAD = np.array([1.5, 2.0, 2.5])  # widths


def on_ring_or_tail(
    response: Volume, band: BandPass, centres: Floats, peaks: Floats, floors: Floats
) -> Bools:
    """Tell which peaks would not count without the ridge that a brighter one lays under them.

    They come highest first, and ``floors`` is the height at which each counts as a spot.
    """
    doomed, scale = np.zeros(len(peaks), bool), np.maximum(band.widths, 0.5)
    heads = np.flatnonzero(peaks > _CLEAR_HEAD * floors)
    if len(heads) == 0 or len(lesser := np.flatnonzero(_BRIGHTER * peaks < peaks[heads[0]])) == 0:
        return doomed
    near = pairs_within(centres[lesser] / scale, centres[heads] / scale, _REACH, _HEADS)
    low, high = lesser[near.sources], heads[near.targets]
    pairs = np.flatnonzero(_BRIGHTER * peaks[low] < peaks[high])
    pairs = pairs[np.lexsort((near.squared[pairs], low[pairs]))]
    nearest = np.diff(low[pairs], prepend=-1) > 0
    low, high, apart = low[pairs], high[pairs], np.sqrt(near.squared[pairs])
    rings = _ring_heights(response, centres[low], centres[high], scale)
    steps = (centres[high] - centres[low]) / apart[:, None]
    along = values_at(response, _voxels(centres[low, None] + steps[:, None] * _TOWARDS_HEAD[:, None]))
    of_both = peaks[low, None] * band.spot_response(_TOWARDS_HEAD)
    of_both += peaks[high, None] * band.spot_response(apart[:, None] - _TOWARDS_HEAD)
    tails = (along - of_both / band.spot_gain).mean(axis=1) * nearest
    under = np.maximum(
        np.bincount(low, rings * (rings > 0.15 * floors[low]), len(peaks)),
        np.bincount(low, tails * (tails > 0.3 * floors[low]), len(peaks)),
    )
    return np.asarray((under > 0) & (peaks - under < np.maximum(floors, _LEAST_OWN * peaks)))


def stands_alone(centres: Floats, peaks: Floats) -> Bools:
    """Tell which spots are not a part of a higher one. They come highest first, and ``centres`` in widths."""
    alone = np.ones(len(centres), bool)
    near = pairs_within(centres, centres, _HALO)
    higher, lower = near.targets, near.sources
    part = (near.squared < _SAME_SPOT**2) | (peaks[lower] < _HALO_SHARE * peaks[higher])
    alone[lower[part & (higher < lower)]] = False
    return alone


def _ring_heights(response: Volume, places: Floats, heads: Floats, scale: Floats) -> Floats:
    """Return the median response on the circle that each place draws about its head, in its own plane."""
    offsets = (places - heads) / scale
    turned = (offsets[:, 1] + 1j * offsets[:, 2])[:, None] * _TURNS
    circles = np.stack((np.broadcast_to(offsets[:, :1], turned.shape), turned.real, turned.imag), axis=2)
    around = np.sort(values_at(response, _voxels(heads[:, None] + circles * scale)), axis=1)
    # On the head's axis the circle is the place itself.
    return np.asarray(around[:, len(_TURNS) // 2] * (abs(turned[:, 0]) > 2.5))


def _voxels(places: Floats) -> Ints:
    return np.asarray(np.rint(places), np.int64)
