"""Whether the movie has gaps or divisions at all, and whether its doubtful points are more than clutter.

Counting the believed ones would let a mistake confirm itself. So each sign is a count less a control that
chance fills equally.
"""

from typing import NamedTuple, Self

import numpy as np

from kinlink.core.search import Forest
from kinlink.tracking.auto.estimates.statistics import MovieStatistics
from kinlink.tracking.auto.vectors import length, log, mean, pick, sample_of, totals

_SURE = 0.98
_FAR = 6  # frames to a decoy, which no object links to
_CONTROLS = (2, 4)  # the ranks of the neighbours that stand in for a track's end
_NOISE_REACH, _SPACING_REACH = 1.8, 0.6
_SISTERS_TRIED, _CENTRED = 3, 0.25  # neighbours, and the share of their distance that a mother may be off
_NOWHERE = 100  # spacings
_MOST_STRAYS = 3000


class Sign(NamedTuple):
    """Each is scaled to about 1 where it starts to matter."""

    excess: float
    significance: float
    share: float

    @classmethod
    def of(cls, count: float, control: float, n_tried: int, n_points: int) -> Self:
        excess = count - control
        significance = excess / np.sqrt(count + control + 1)
        return cls(np.arcsinh(300 * excess / n_points), np.arcsinh(significance), 3 * excess / (n_tried + 2))


class Signs(NamedTuple):
    one_miss: Sign
    two_misses: Sign
    splits: Sign
    strays: Sign

    @classmethod
    def of(cls, statistics: MovieStatistics) -> Self:
        one_miss, two_misses = _gaps(statistics)
        return cls(one_miss, two_misses, _divisions(statistics), _strays(statistics))


def _gaps(statistics: MovieStatistics) -> list[Sign]:
    """Count the tracks that start where one would have led on. The control is where neighbours would."""
    scene, motion = statistics.scene, statistics.motion
    starts = np.flatnonzero((statistics.direct_in < 0.5) & scene.has_before)
    ends = np.flatnonzero((statistics.direct_out < 0.5) & scene.has_after)
    starting = Forest.of(scene.movie.positions[starts], scene.frame_index[starts])
    signs, n_tries = [], 1 + len(_CONTROLS)
    for hops in (2, 3):
        ends = ends[scene.frame_index[ends] + hops < scene.n_frames]
        moves = motion.expected(ends, np.full(len(ends), hops))
        moves += (hops - 1) * pick(statistics.past.heading, ends) / motion.axis_scales
        origins = np.concatenate((ends, *(scene.surroundings.neighbours[ends, rank] for rank in _CONTROLS)))
        later = np.tile(starting.index_of_group(scene.frame_index[ends] + hops), n_tries)
        reach = np.minimum(
            _NOISE_REACH * np.sqrt(hops) * motion.noise[ends], _SPACING_REACH * scene.spacing[ends]
        )
        radii = np.tile(reach, n_tries).astype(np.float64) * scene.unit
        places = scene.landings(np.where(origins >= 0, origins, 0), np.tile(moves, n_tries), hops)
        found, _ = starting.nearest(places, 1, radii, np.where(origins >= 0, later, -1))
        count, *controls = (found >= 0).reshape(n_tries, -1).sum(axis=1)
        signs.append(Sign.of(count, float(np.mean(controls)), len(ends), scene.n))
    return signs


def _divisions(statistics: MovieStatistics) -> Sign:
    """Count the new points that flank a mother together with a neighbour. The control runs time backwards."""
    scene, beliefs = statistics.scene, statistics.beliefs
    sides = (
        (statistics.past, beliefs.targets, scene.has_before, -1),
        (statistics.future, beliefs.sources, scene.has_after, 1),
    )
    counts = []
    for history, linked, inside, direction in sides:
        is_loose = (totals(linked, beliefs.moves, scene.n) < 0.5) & inside
        loose = np.flatnonzero(is_loose)
        points, sisters = np.repeat(loose, _SISTERS_TRIED), scene.close[loose, :_SISTERS_TRIED].ravel()
        known = (sisters >= 0) & (
            scene.frame_index[history.other[sisters]] == scene.frame_index[points] + direction
        )
        points, sisters = points[known], sisters[known]
        axes = scene.steps(sisters, points) * statistics.motion.axis_scales
        off_centre = length(axes / 2 - direction * pick(history.velocity, sisters)) / (length(axes) + 1e-6)
        # Sisters that are both loose would otherwise be counted twice.
        counts.append((np.where(is_loose[sisters], 0.5, 1)[off_centre < _CENTRED].sum(), len(loose)))
    (count, n_loose), (control, _) = counts
    return Sign.of(count, control, n_loose, scene.n)


def _strays(statistics: MovieStatistics) -> Sign:
    """Measure how near the points in doubt come to others in the next frame. The control is a far frame."""
    scene, motion = statistics.scene, statistics.motion
    doubtful = np.flatnonzero((statistics.future.sure < _SURE) & scene.has_after)
    ends = sample_of(doubtful, _MOST_STRAYS)
    starts = np.flatnonzero((statistics.past.sure < _SURE) & scene.has_before)
    starting = Forest.of(scene.movie.positions[starts], scene.frame_index[starts])
    frame_index, places = scene.frame_index[ends], scene.landings(ends, pick(motion.flow, ends))
    far = np.where(frame_index + _FAR < scene.n_frames, frame_index + _FAR, frame_index + 1 - _FAR)
    near, control = (
        scene.scaled(np.sqrt(starting.nearest(places, 1, group_index=starting.index_of_group(each))[1][:, 0]))
        for each in (frame_index + 1, far)
    )
    known = (near < _NOWHERE) & (control < _NOWHERE)
    leads = (log(control, 0.01) - log(near, 0.01)).clip(-2, 2)
    return Sign(
        excess=3 * mean(leads, known, 0.3, 5),
        significance=np.arcsinh(mean(leads, known) * np.sqrt(known.sum())),
        share=log(known.sum() / max(len(ends), 1) * len(doubtful) / scene.n, 1e-3),
    )
