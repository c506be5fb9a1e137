"""Learns from frames across a movie what it shows, and returns the finder for that."""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np

from kinlink.core.arrays import Floats
from kinlink.core.errors import InvalidInput, InvalidOption, KinlinkWarning
from kinlink.detection.labels import LabelFinder, flatness, is_binary
from kinlink.detection.nuclei.calibration import Trial, agreed, try_nuclei
from kinlink.detection.nuclei.finder import NucleusFinder
from kinlink.detection.options import Detection
from kinlink.detection.spots.calibration import Calibration, calibrate
from kinlink.detection.spots.finder import SpotFinder
from kinlink.detection.spots.outlines import GAUSSIAN, shows_outlines
from kinlink.formats.images.movie import Movie
from kinlink.formats.images.pixels import Image
from kinlink.formats.reading import spelled

# Where in a movie to look, in turn: spread out first, then the ends, which are often blank or bleached.
_SHARES = (1 / 2, 1 / 6, 5 / 6, 0, 1, *(np.arange(1, 28) * 0.381966 % 1))
_VOTERS = 3
_LEAST_FLATNESS, _MOST_FLATNESS = 0.4, 0.9  # of labels, and of a photograph
_SHARP_OUTLINE = 1.8  # the steepness that no clump of spots has
_CLUMP_RADIUS = 1.9  # in widths of its spots; a nucleus that is taken for one spot has 1.5
_CLUMP_HEIGHT = 0.8  # of a clump's mean height, what each of its spots has at least


def label_finder(movie: Movie) -> LabelFinder:
    first = movie.read(len(movie) // 2)
    if (flat := flatness(first)) is not None and flat < _LEAST_FLATNESS:
        _doubt(
            f"{movie.name} looks like a photograph, not labels. To find spots, leave out {spelled('labels')}."
        )
    return LabelFinder(
        is_binary([first])
        and is_binary([movie.read(place) for place in {len(movie) // 2, 0, len(movie) - 1}])
    )


def image_finder(movie: Movie, asked: Detection) -> SpotFinder | NucleusFinder:
    """Return the finder of spots or of nuclei, or refuse an image that shows something else."""
    if min(movie.shape[-2:]) < 4:
        raise InvalidInput(
            f"{movie.name} has frames of shape {movie.shape}, too small for spots. Check its axes."
        )
    of_beads = movie.opening.get("timed") is False
    if asked.wants_nuclei is False or (of_beads and not asked.nuclei):
        return _spots(movie, asked, one_size=of_beads).finder
    trials = _nucleus_trials(movie, forced=bool(asked.nuclei))
    if asked.nuclei and not trials:
        raise InvalidInput(
            f"No nuclei were found in {movie.name}. Check {spelled('channel')}, or leave out "
            f"{spelled('nuclei')}."
        )
    if trials and (asked.nuclei or trials[0].likeness.steepness > _SHARP_OUTLINE):
        return NucleusFinder(segmenter=agreed(trials))
    spots = _spots(movie, asked)
    if trials and not _are_clumps(trials[0], spots):
        return NucleusFinder(segmenter=agreed(trials))
    voters = spots.samples[:_VOTERS]
    if spots.misfit > GAUSSIAN and 2 * sum(shows_outlines(each, spots.finder) for each in voters) > len(
        voters
    ):
        raise InvalidInput(
            f"{movie.name} shows neither spots nor fluorescent nuclei, so it needs a segmenter, such as "
            f"Cellpose. Give the masks with {spelled('labels')}, or find spots anyway with {spelled('size')}."
        )
    return spots.finder


def _frames(movie: Movie) -> Iterator[Image]:
    for place in dict.fromkeys(round(share * (len(movie) - 1) + 1e-9) for share in _SHARES):
        frame = movie.read(place)
        if frame.min() == 0 and (flatness(frame) or 0) > _MOST_FLATNESS:
            _doubt(f"{movie.name} looks like a segmentation. If it is one, give {spelled('labels')}.")
        yield frame


def _nucleus_trials(movie: Movie, forced: bool) -> Sequence[Trial]:
    """Return the trials of the frames with nuclei, unless more frames show something else."""
    trials: list[Trial] = []
    ayes = noes = blanks = 0
    for frame in _frames(movie):
        trial = try_nuclei(frame)
        trials += [trial] if trial else []
        if trial and trial.are_nuclei:
            ayes += 1
        elif frame.min() == frame.max():
            blanks += 1
        else:
            noes += 1
        if max(ayes, noes) > _VOTERS // 2 or blanks > 2 * _VOTERS:
            break
    nuclei = [trial for trial in trials if trial.are_nuclei]
    return (nuclei or trials) if forced else nuclei if ayes >= noes else []


def _are_clumps(trial: Trial, spots: Calibration) -> bool:
    """Crowded spots run together into objects that are no higher than each of them."""
    return bool(
        trial.segmenter.radii[2] > _CLUMP_RADIUS * np.mean(spots.finder.widths[1:])
        and spots.height > _CLUMP_HEIGHT * trial.segmenter.usual
    )


def _spots(movie: Movie, asked: Detection, one_size: bool = False) -> Calibration:
    return calibrate(_frames(movie), _widths(movie, asked), asked.dark, asked.threshold, one_size)


def _widths(movie: Movie, asked: Detection) -> Floats | None:
    if asked.size is None:
        return None
    sizes, widths = np.ravel(asked.size), np.zeros(3)
    if len(sizes) not in (1, len(movie.shape)) or (sizes > movie.shape).any():
        raise InvalidOption(
            f"{spelled('size')} is {asked.size}, and a frame has shape {movie.shape}. Give one size in "
            "voxels, or one for each axis, that fits in it."
        )
    widths[-len(movie.shape) :] = sizes
    return widths


def _doubt(message: str) -> None:
    warnings.warn(message, KinlinkWarning, stacklevel=2)
