"""Learns from frames across a movie what its spots look like: bright or dark, how wide, and how distinct."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Floats
from kinlink.detection.spots.band_pass import MATCHED, SHARP, BandPass
from kinlink.detection.spots.false_spots import Level, best_level, strict_significance
from kinlink.detection.spots.finder import SpotFinder
from kinlink.detection.spots.registration import any_smoothed, registered_skew
from kinlink.detection.spots.scale_estimate import (
    ENOUGH_SPOTS,
    FINEST,
    Sample,
    Survey,
    profile_widths,
    survey,
    usual_peak,
)
from kinlink.detection.spots.second_size import second_widths
from kinlink.detection.spots.study import Study, peaks_and_hollows, stacked_widths, study
from kinlink.formats.images.pixels import Image

_FEWEST_FRAMES = 3  # so that an odd one is outvoted
_PLENTY_OF_SPOTS = 60
_PLENTY_OF_FRAMES, _PLENTY_OF_VOXELS = 9, 1 << 18  # where spots are scarce, both are looked at
_MOST_VOXELS = 1 << 24
_ALIKE = 1.5  # the largest ratio of two frames' widths that agree
_WIDTHS_OFF = 0.2  # the log of a ratio, from which the spots are studied again
_RAISED = 1.5  # real noise has longer tails, so the threshold rises by up to this where the spots leave room
_FAINT = 2.2  # times the strict threshold: the usual quality below which many spots would be missed
_FEW_PHOTONS = 100  # with fewer, a spot's own noise hides its width
_NOTHING_SEEN = 0.3  # raises the significance where no sample shows spots, at next to no cost
_SHARP_LEAD = 1.1  # what the sharp filter must gain over the other, since it sees some faint spots double
_FAINT_WIDTHS = FINEST * np.array([1, 1.7, 2.9])
_WHITE = 1.5  # the most grain of noise that is independent from pixel to pixel, with faint spots in it
_PLAIN_MISFIT, _PLAIN_HEIGHT = 0.035, 8.0  # in heights, and in spreads of the noise
_WIDTH_ROUNDS, _FAINT_START = 4, 1.4
_WIDEST_FAINT = 2.5  # times the first guess
_ONE_PIXEL = 0.55  # the width of what is left of hot pixels
_FAINT_VOXELS = 1 << 21


class Calibration(NamedTuple):
    finder: SpotFinder
    samples: Sequence[Sample]
    """As they were read, before any change of sign."""
    height: float
    misfit: float
    """See :class:`Study` for these two."""

    @property
    def are_plain(self) -> bool:
        """Whether the spots are Gaussian, and so clear that a flat top would have shown."""
        noise = float(np.median(self.samples[0].blocks))
        return self.misfit < _PLAIN_MISFIT and self.height > _PLAIN_HEIGHT * noise


def calibrate(
    frames: Callable[[], Iterable[Image]],
    widths: Floats | None,
    dark: bool | None,
    threshold: float | None,
    one_size: bool,
) -> Calibration:
    """Learn from no more of ``frames()`` than are needed. What is not ``None`` is kept."""
    surveys = _surveyed(frames(), widths, dark, None)
    if (
        any_smoothed([each.sample.image for each in surveys])
        and (skew := registered_skew(frames())) is not None
    ):
        surveys = _surveyed(frames(), widths, dark, skew)
    counts, known = [len(each.best.peaks) for each in surveys], None
    if any(counts):
        sign, guess, agreeing = _consensus(surveys, widths)
        known = sign, guess
    # A stray peak in a few frames may be chance, where all of them hold spots too faint to stand out.
    if 2 * np.count_nonzero(counts) > len(counts):
        surveys = agreeing
    else:
        sign, guess = _search_faint([each.sample for each in surveys], widths, _signs(dark), known)
    samples = [each.sample.signed(sign) for each in surveys]
    found = study(samples, BandPass(guess))
    if widths is None and np.abs(np.log((found.widths + 0.1) / (guess + 0.1))).max() > _WIDTHS_OFF:
        found = study(samples, BandPass(found.widths))
    one_size |= widths is not None or found.photons < _FEW_PHOTONS
    if one_size or (second := second_widths(surveys, sign, found.widths)) is None:
        finder = _finder(samples, found, sign, threshold, widths)
    else:
        small, large = sorted((found.widths, second), key=lambda each: each[1:].prod())
        finder = _finder(samples, study(samples, BandPass(small)), sign, threshold, small)
        rest = [one._replace(image=finder.without_small(one.image, one.blocks)) for one in samples]
        finder = replace(finder, larger=_finder(rest, study(rest, BandPass(large)), sign, threshold, large))
    return Calibration(finder, [each.sample for each in surveys], found.height, found.misfit)


def _surveyed(
    frames: Iterable[Image], widths: Floats | None, dark: bool | None, skew: float | None
) -> list[Survey]:
    surveys: list[Survey] = []
    for frame in frames:
        surveys.append(survey(frame, widths, _signs(dark), skew))
        counts = [len(each.best.typical) for each in surveys]
        voxels = sum(each.sample.image.size for each in surveys)
        if (
            (np.count_nonzero(counts) >= _FEWEST_FRAMES and sum(counts) >= _PLENTY_OF_SPOTS)
            or (len(surveys) >= _PLENTY_OF_FRAMES and voxels >= _PLENTY_OF_VOXELS)
            or (len(surveys) >= _FEWEST_FRAMES and voxels >= _MOST_VOXELS)
        ):
            break
    return surveys


def _signs(dark: bool | None) -> tuple[int, ...]:
    return (1, -1) if dark is None else (-1,) if dark else (1,)


def _consensus(surveys: Sequence[Survey], given: Floats | None) -> tuple[int, Floats, list[Survey]]:
    """Return the sign and widths on which most frames agree, and the surveys that do not disagree."""
    telling = [each for each in surveys if len(each.best.peaks)]
    signs = np.array([each.best.sign for each in telling])
    votes = np.array([min(len(each.best.typical), ENOUGH_SPOTS) for each in telling])
    widths = np.array(
        [
            profile_widths(sample.image, best.typical, best.sign, best.widths) if given is None else given
            for sample, best, _ in telling
        ]
    )
    sizes = np.log(widths[:, 1:]).mean(axis=1)
    agree = (signs[:, None] == signs) & (abs(sizes[:, None] - sizes) < np.log(_ALIKE))
    winners = agree[np.lexsort((sizes, -(agree @ votes)))[0]]  # in a tie the finest, since blur only widens
    kept = [each for each, won in zip(telling, winners, strict=True) if won]
    kept += [each for each in surveys if len(each.best.peaks) == 0 and np.ptp(each.sample.image) > 0]
    return int(signs[winners][0]), np.average(widths[winners], axis=0, weights=votes[winners]), kept


def _search_faint(
    samples: Sequence[Sample], given: Floats | None, signs: tuple[int, ...], known: tuple[int, Floats] | None
) -> tuple[int, Floats]:
    """Return the sign and widths that all samples together show best. In a tie, those that are ``known``."""
    axes = np.array([len(samples[0].image) > 1, 1, 1])
    choices: list[tuple[int, Floats]] = list(
        product(signs, [width * axes for width in _FAINT_WIDTHS] if given is None else [given])
    )

    def gain(choice: tuple[int, Floats]) -> float:
        signed = [sample.signed(choice[0]) for sample in _few(samples)]
        return _best_level(signed, study(signed, BandPass(choice[1], MATCHED))).gain

    return max(
        [known, *choices] if known else choices, key=lambda each: gain(each) * (1.1 if each is known else 1)
    )


def _few(samples: Sequence[Sample]) -> Sequence[Sample]:
    return samples[: max(1, _FAINT_VOXELS // samples[0].image.size)]


def _best_level(samples: Sequence[Sample], found: Study) -> Level:
    voxels = sum(sample.image.size for sample in samples)
    peaks, hollows = peaks_and_hollows(samples, found)
    return best_level(
        found.band, found.skewness, voxels, peaks if _is_white(samples, found) else peaks[:0], hollows
    )


def _is_white(samples: Sequence[Sample], found: Study) -> bool:
    """Whether the noise is the camera's alone, without which its false spots cannot be counted."""
    return found.noise.grain < _WHITE * samples[0].long_tails


def _finder(
    samples: Sequence[Sample], found: Study, sign: int, threshold: float | None, widths: Floats | None = None
) -> SpotFinder:
    """Return the finder for what was ``found``. Its widths are those fitted, unless ``widths`` are given."""
    frame_size = samples[0].frame_size
    spots_a_frame = len(found.quality) * frame_size / sum(sample.image.size for sample in samples)
    significance = strict_significance(found.band, found.skewness, frame_size, spots_a_frame)
    least, chosen = found.least_quality(significance), found.widths if widths is None else widths
    white = _is_white(samples, found)
    if threshold is not None:
        significance = 0.0
    elif usual_peak(found.quality) > _FAINT * least and (found.photons > _FEW_PHOTONS or not white):
        above = found.quality[found.quality > _RAISED * least]
        threshold = max(least, min(float(above[len(above) * 4 // 5]) / 2, _RAISED * significance))
    elif len(found.quality) and not white:
        threshold = least
    else:
        found, level = _study_faint(_few(samples), chosen, fit_widths=widths is None)
        chosen = found.band.widths
        if level.gain > 0:  # a gap between the noise and the faintest spot is shared
            significance = min(level.significance, (2 * significance + level.significance) / 3)
        else:
            significance = max(significance + _NOTHING_SEEN, level.significance)
        threshold = found.least_quality(significance)
    return SpotFinder(
        tuple(chosen.tolist()),
        sign < 0,
        float(threshold),
        significance,
        found.noise,
        found.focus,
        found.band.scales,
    )


def _study_faint(samples: Sequence[Sample], widths: Floats, fit_widths: bool) -> tuple[Study, Level]:
    """Return the study of the filter that finds the most true spots, and its best threshold."""
    if fit_widths:  # a narrow filter would find single noisy pixels, and learn their width
        widths = np.where(widths > 0, np.maximum(widths, _FAINT_START), 0)
    bounds = _FAINT_START / 2 * (widths > 0), _WIDEST_FAINT * widths  # those of noise would wander off
    matched = first = study(samples, BandPass(widths, MATCHED))
    for _ in range(_WIDTH_ROUNDS if fit_widths else 0):
        if (stacked := stacked_widths(samples, matched)).max() < _ONE_PIXEL:
            return first, _best_level(samples, first)
        before, widths = widths, stacked.clip(*bounds)
        matched = study(samples, BandPass(widths, MATCHED))
        if np.allclose(before, widths, rtol=0.07):
            break
    sharp = study(samples, BandPass(widths, SHARP))
    of_sharp, of_matched = _best_level(samples, sharp), _best_level(samples, matched)
    best = (sharp, of_sharp) if of_sharp.gain > _SHARP_LEAD * of_matched.gain else (matched, of_matched)
    return best if best[1].gain > 0 else (first, _best_level(samples, first))  # noise has no widths to learn
