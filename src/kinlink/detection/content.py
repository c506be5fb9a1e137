"""Learns from frames across a movie what it shows, and returns the finder for that."""

import warnings
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import islice

import numpy as np

from kinlink.core.arrays import Floats
from kinlink.core.errors import InvalidInput, InvalidOption, KinlinkWarning
from kinlink.core.search import Forest
from kinlink.detection.labels import LabelFinder, flatness, is_binary
from kinlink.detection.nuclei.calibration import Trial, agreed, try_nuclei
from kinlink.detection.nuclei.finder import NucleusFinder
from kinlink.detection.nuclei.scales import likely_radii
from kinlink.detection.options import Detection
from kinlink.detection.spots.calibration import Calibration, calibrate
from kinlink.detection.spots.finder import SpotFinder
from kinlink.detection.spots.outlines import GAUSSIAN, shows_outlines
from kinlink.detection.spots.rings import RingFinder, learn_rings
from kinlink.formats.images.movie import Movie
from kinlink.formats.images.pixels import Image
from kinlink.formats.reading import spelled

type Finder = SpotFinder | RingFinder | LabelFinder

# Where in a movie to look, in turn: spread out first, then the ends, which are often blank or bleached.
_SHARES = (1 / 2, 1 / 6, 5 / 6, 0, 1, *(step * 0.381966 % 1 for step in range(1, 28)))
_VOTERS, _MOST_FRAMES = 3, 7
_SPOT_RADIUS = 5.1  # pixels: smaller structure is more often spots than nuclei
_LEAST_FLATNESS, _MOST_FLATNESS = 0.4, 0.9  # of labels, and of a photograph
_RING_MISFIT = 0.06  # of their height, what the fits of spots leave where there are rings
_SAME_CENTRE, _MOST_AGREE = 1.0, 0.95  # pixels, and a share


class NeedsSegmenter(InvalidInput):
    """An image shows neither spots nor nuclei."""


def finder_for(movie: Movie, asked: Detection) -> Finder:
    return _label_finder(movie) if movie.is_labels else _image_finder(movie, asked)


def finders_for(movies: Sequence[Movie], asked: Detection) -> list[Finder]:
    """Return a finder for each position or well. One with only debris in it borrows that of another."""
    own: list[Finder | None] = []
    refusals = []
    for movie in movies:
        try:
            own.append(finder_for(movie, asked))
        except NeedsSegmenter as error:
            own.append(None)
            refusals.append((movie, error))
    for movie, refusal in refusals:
        lenders = (find for find, other in zip(own, movies, strict=True) if other.space == movie.space)
        if 2 * len(refusals) > len(movies) or not (lent := next(filter(None, lenders), None)):
            raise refusal
        _doubt(f"{movie.name} shows neither spots nor nuclei. It is searched like the other images.")
        own[movies.index(movie)] = lent
    return list(filter(None, own))


def _label_finder(movie: Movie) -> LabelFinder:
    first = movie.read(len(movie) // 2)
    if (flat := flatness(first)) is not None and flat < _LEAST_FLATNESS:
        _doubt(
            f"{movie.name} looks like a photograph, not labels. To find spots, leave out {spelled('labels')}."
        )
    return LabelFinder(
        is_binary([first])
        and is_binary([movie.read(place) for place in {len(movie) // 2, 0, len(movie) - 1}])
    )


def _image_finder(movie: Movie, asked: Detection) -> Finder:
    """Return the finder of spots or of nuclei, or refuse an image that shows something else."""
    if min(movie.shape[-2:]) < 4:
        raise InvalidInput(
            f"{movie.name} has frames of shape {movie.shape}, too small for spots. Check its axes."
        )
    of_beads = movie.opening.get("timed") is False
    if asked.wants_nuclei is False or (of_beads and not asked.nuclei):
        return _spots(movie, asked, one_size=of_beads).finder
    middle = next(_frames(movie))
    radii, spots = likely_radii(middle), cache(partial(_spots, movie, asked))
    # Each question takes time, so the likelier answer is tried first.
    if not asked.nuclei and not (radii and radii[0] > _SPOT_RADIUS) and spots().are_plain:
        return spots().finder
    trials = _nucleus_trials(movie, try_nuclei(middle, radii), forced=bool(asked.nuclei))
    if trials:
        return NucleusFinder(segmenter=agreed(trials))
    if asked.nuclei:
        raise NeedsSegmenter(
            f"No nuclei were found in {movie.name}. Check {spelled('channel')}, or leave out "
            f"{spelled('nuclei')}."
        )
    if rings := _rings(spots()):
        return rings
    _refuse_outlines(movie, spots())
    return spots().finder


def _rings(spots: Calibration) -> RingFinder | None:
    """Return a finder of rings, unless the spots are their cores already. Cores may differ in focus."""
    plane = spots.samples[0].image
    if len(plane) > 1 or spots.misfit < _RING_MISFIT or not (rings := learn_rings(spots.samples[:_VOTERS])):
        return None
    centres, cores = (
        np.column_stack((found["y"], found["x"])) for found in (rings(plane[0]), spots.finder(plane[0]))
    )
    n_cores = len(np.unique(Forest.of(cores).within(centres, _SAME_CENTRE).sources))
    return None if n_cores >= _MOST_AGREE * max(len(centres), len(cores)) else rings


def _refuse_outlines(movie: Movie, spots: Calibration) -> None:
    voters = spots.samples[:_VOTERS]
    if spots.misfit > GAUSSIAN and 2 * sum(shows_outlines(each, spots.finder) for each in voters) > len(
        voters
    ):
        raise NeedsSegmenter(
            f"{movie.name} shows neither spots nor fluorescent nuclei, so it needs a segmenter, such as "
            f"Cellpose. Give the masks with {spelled('labels')}, or find spots anyway with {spelled('size')}."
        )


def _frames(movie: Movie) -> Iterator[Image]:
    for place in dict.fromkeys(round(share * (len(movie) - 1) + 1e-9) for share in _SHARES):
        frame = movie.read(place)
        if frame.min() == 0 and (flatness(frame) or 0) > _MOST_FLATNESS:
            _doubt(f"{movie.name} looks like a segmentation. If it is one, give {spelled('labels')}.")
        yield frame


def _nucleus_trials(movie: Movie, first: Trial | None, forced: bool) -> Sequence[Trial]:
    """Return the trials of the frames with nuclei, unless more frames show something else."""
    lit = (frame for frame in islice(_frames(movie), 1, _MOST_FRAMES) if frame.min() != frame.max())
    trials = [first]
    for frame in lit:
        trials.append(try_nuclei(frame, likely_radii(frame)))
        ayes = sum(bool(trial and trial.are_nuclei) for trial in trials)
        # A frame with nothing in it, as before the light is on, counts half.
        if max(ayes, len(trials) - ayes - trials.count(None) / 2) > _VOTERS // 2:
            break
    tried = [trial for trial in trials if trial]
    nuclei = [trial for trial in tried if trial.are_nuclei]
    return (nuclei or tried) if forced else nuclei if 2 * len(nuclei) >= len(tried) else []


def _spots(movie: Movie, asked: Detection, one_size: bool = False) -> Calibration:
    return calibrate(partial(_frames, movie), _widths(movie, asked), asked.dark, asked.threshold, one_size)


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
