"""Learns whether a frame shows nuclei, and their usual size and height."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.detection.blanks import blank_of, filled
from kinlink.detection.nuclei.likeness import Likeness, likeness
from kinlink.detection.nuclei.morphology import binned, dilated, eroded
from kinlink.detection.nuclei.scales import SMALLEST_RADIUS
from kinlink.detection.nuclei.segmenter import (
    LEAST_DATA,
    LEAST_SMOOTHING,
    MOST_SMOOTHING,
    Segmentation,
    Segmenter,
)
from kinlink.detection.spots.band_pass import BandPass, blurred
from kinlink.detection.spots.filters import cleaned, values_at
from kinlink.detection.spots.peaks import find_peaks
from kinlink.detection.spots.scale_estimate import FINEST, spread_of
from kinlink.formats.images.pixels import Image

_SAMPLE = {2: np.array([0, 18.0, 18.0]), 3: np.array([6.0, 9.0, 9.0])}  # radii across, at first
_ENOUGH, _ENOUGH_SOFT = 6, 16  # objects in a sample, of which it takes more to tell soft nuclei from spots
_ROUNDS = 5
_SETTLED = 1.25  # the ratio of the radii tried and found
_ASTRAY = 3.0  # the ratio of the radii found and first guessed

_GAUSSIAN_STEEPNESS = 0.75
_LEAST_STEEPNESS = 1.15, 1.0  # under the least and the most smoothing. Noise and crowding make spots steeper.
_BEAM_STEEPNESS = 1.5  # what a patch of uneven light may have, once its skirt has gone as background
_TOPS = 0.09, 0.125  # the texture of a flat top, and of a Gaussian's
_LEAST_OVALNESS = 0.83, 0.94  # the second for objects so large that a frame holds few
_LARGE = 1 / 8  # a radius, as a share of the frame
_LEAST_FREEDOM = 0.55
_MOST_ELONGATION = 2.5
_MOST_SHADOWS = 0.33  # clouds, relief and rings have 0.38 or more

# Crowded spots run together into lumpy objects that are soft, or else rough and ragged.
_LUMPY, _SOFT_STEEPNESS = (0.155, 0.965), 1.25  # the least texture and the most ovalness
_RAGGED = (0.35, 0.92)
_BEAD_RADIUS, _CLIPPED = 10.0, 0.08  # small objects with this share at the top of the range are clipped spots
_BEAD_ELONGATION, _ALONE = 1.2, 0.9  # those are round, unless they crowd each other
_FOCI_SAMPLE = np.array([16, 160, 160])  # voxels
_FOCUS = 4.5  # times the texture around it
_FAINTEST_FOCUS, _BRIGHT_FOCUS = 0.06, 2.5  # times the height of its nucleus
_OVER_TROUGHS = 1.5  # the edge of a nucleolus makes troughs as deep as its peaks are high
_FEWEST_FOCI = 3
_FEW_NUCLEI = 2


class Trial(NamedTuple):
    """What was made of one size."""

    segmenter: Segmenter
    likeness: Likeness
    are_nuclei: bool


def try_nuclei(frame: Image, radii: Sequence[float]) -> Trial | None:
    """Try each radius on a frame until one gives nuclei, or else return the first one's trial."""
    if not radii:
        return None
    frame, first = filled(frame, blank_of(frame, LEAST_DATA)), None
    for radius in radii:
        trial = _settle(frame.reshape(-1, *frame.shape[-2:]), radius)
        if trial and trial.are_nuclei:
            return trial
        first = first or trial
    return first


def agreed(trials: Sequence[Trial]) -> Segmenter:
    """Return one segmenter for a movie: of the frames' usual size, and for the dimmest of them."""
    each = [trial.segmenter for trial in trials]
    radii = np.average(
        [one.radii for one in each], axis=0, weights=[trial.likeness.n_objects for trial in trials]
    )
    return Segmenter(
        tuple(radii.tolist()),
        min(one.usual for one in each),
        max(one.smoothing for one in each),
        max(one.texture for one in each),
    )


def _settle(frame: Image, radius: float) -> Trial | None:
    """Segment with what the last round found, until that stays."""
    segmenter = Segmenter((min(radius, len(frame) / 2) * (len(frame) > 1), radius, radius))
    middle, span = _busiest_place(frame, radius), _SAMPLE[2 + (len(frame) > 1)]
    for rounds_left in reversed(range(_ROUNDS)):
        tried, factors = segmenter, segmenter.binning(frame.shape)
        part = _around(frame, middle, span * tried.radii)
        found = tried.segment(binned(cleaned(part), factors), factors)
        if not found.labels.any():
            if tried.smoothing == MOST_SMOOTHING or not rounds_left:
                return None
            segmenter = Segmenter(tried.radii, smoothing=MOST_SMOOTHING)
            continue
        like = likeness(found)
        segmenter = tried.refined(
            np.minimum(like.radii * factors, frame.shape), like.height, like.texture, found.noise
        )
        astray = not max(SMALLEST_RADIUS, radius / _ASTRAY) < segmenter.radii[2] < radius * _ASTRAY
        if astray or (like.steepness < _GAUSSIAN_STEEPNESS and like.ovalness > _LEAST_OVALNESS[1]):
            return Trial(segmenter, like, False)
        ratios = [
            *(np.add(segmenter.radii, 1) / np.add(tried.radii, 1)),
            segmenter.smoothing / tried.smoothing,
        ]
        ratios.append((1 + segmenter.texture) / (1 + tried.texture))
        enough = _ENOUGH_SOFT if like.steepness < _SOFT_STEEPNESS else _ENOUGH
        if like.n_objects < enough and part.size < frame.size and like.steepness > _GAUSSIAN_STEEPNESS:
            span = 2 * span
        elif np.abs(np.log(ratios)).max() < np.log(_SETTLED):
            break
    are_nuclei = _look_like_nuclei(like, segmenter.radii[2] / min(frame.shape[1:]), tried.smoothing)
    covered = np.count_nonzero(found.labels) * factors.prod()
    overexposed = (
        segmenter.radii[2] < _BEAD_RADIUS
        and (like.elongation < _BEAD_ELONGATION or like.freedom < _ALONE)
        and np.count_nonzero(part == part.max()) > _CLIPPED * covered
    )
    return Trial(
        segmenter, like, are_nuclei and not overexposed and not _hold_spots(part, factors, found, like)
    )


def _look_like_nuclei(like: Likeness, radius: float, smoothing: float) -> bool:
    """``radius`` is a share of the frame's shorter side."""
    texture, ovalness = _LUMPY if like.steepness < _SOFT_STEEPNESS else _RAGGED
    clumps = like.texture > texture and like.ovalness < ovalness
    # The smoothing that dim nuclei need takes away their edge, but not their flat top.
    top = like.texture if like.n_objects >= _ENOUGH else _TOPS[1]
    of_domes = np.interp(smoothing, (LEAST_SMOOTHING, MOST_SMOOTHING), _LEAST_STEEPNESS)
    least = float(np.interp(top, _TOPS, (_GAUSSIAN_STEEPNESS, of_domes)))
    if radius > _LARGE and like.n_objects <= _FEW_NUCLEI:
        least = _BEAM_STEEPNESS
    return (
        like.steepness > least
        and like.ovalness > _LEAST_OVALNESS[radius > _LARGE]
        and like.freedom > _LEAST_FREEDOM
        and like.elongation < _MOST_ELONGATION
        and like.shadows < _MOST_SHADOWS
        and radius < 0.5
        and not clumps
    )


def _hold_spots(part: Image, factors: Ints, found: Segmentation, like: Likeness) -> bool:
    """Tell whether the objects are only the ground of spots: bright foci, or molecules in a cell or two."""
    size = np.minimum(_FOCI_SAMPLE, part.shape)
    starts = (like.middle * factors - size // 2).astype(np.int64).clip(0, part.shape - size)
    image = cleaned(part[tuple(map(slice, starts, starts + size, strict=True))])
    band = BandPass(FINEST * np.array([len(image) > 1, 1, 1]))
    response = band.apply(image)
    reach, body = np.ceil(3 * band.widths / factors) * (0, 1, 1), (found.labels > 0).astype(np.float32)
    places = np.ix_(
        *map(np.floor_divide, map(np.arange, starts, starts + size, strict=True), factors, strict=True)
    )
    interior, nearby = (np.pad(grown(body, reach), (0, 1))[places] > 0 for grown in (eroded, dilated))
    if not interior.any():
        return False
    texture, as_high = spread_of(response[interior]), like.height * band.spot_gain
    if like.n_objects > _FEW_NUCLEI:  # an outline bends around a bright focus, and may leave it out
        least, within = max(_BRIGHT_FOCUS * as_high, 2 * _FOCUS * texture), nearby
    else:
        troughs = -float(np.quantile(response[interior], 0.01))
        least, within = max(_FAINTEST_FOCUS * as_high, _FOCUS * texture, _OVER_TROUGHS * troughs), interior
    voxels, _ = find_peaks(response, np.full((1, 1, 1), least), band)
    nuclei = np.count_nonzero(interior.any(axis=0)) / (np.pi * (like.radii[2] * factors[2]) ** 2)
    return bool(np.count_nonzero(values_at(within, voxels)) >= max(_FEWEST_FOCI, nuclei))


def _around(frame: Image, middle: Ints, size: Floats) -> Image:
    lengths = np.minimum(np.ceil(size).clip(1), frame.shape).astype(np.int64)
    starts = (middle - lengths // 2).clip(0, frame.shape - lengths)
    return frame[tuple(map(slice, starts, starts + lengths, strict=True))]


def _busiest_place(frame: Image, radius: float) -> Ints:
    """Return a place with objects around it, which the middle of a sparse frame may lack."""
    step = max(1, min(int(radius), min(frame.shape[1:]) // 2) // 3)
    sample = cleaned(frame[:: len(frame) // 8 + 1, ::step, ::step])
    coarse = binned(sample, np.array([1, 3, 3]))
    widths = np.array([0, 1.5, 1.5])
    # What noise is left after binning could outweigh a lone nucleus.
    noise = spread_of(np.diff(sample, axis=2)) / np.sqrt(2 * 9)
    excess = np.sqrt(np.maximum(coarse - blurred(coarse, widths) - np.float32(2 * noise), 0))
    place = np.unravel_index(blurred(excess, 3 * widths).argmax(), coarse.shape)
    return np.asarray((np.array(place) + 0.5) / coarse.shape * frame.shape, np.int64)
