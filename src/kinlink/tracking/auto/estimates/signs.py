"""Whether the movie has gaps or divisions at all, and whether its doubtful points are more than clutter.

Counting the believed ones would let a mistake confirm itself. So each sign is a count less a control that
chance fills equally.
"""

import numpy as np

from kinlink.core.search import Forest
from kinlink.tracking.auto.estimates.statistics import Census
from kinlink.tracking.auto.vectors import Features, length, log, mean, pick, totals

_SURE = 0.98
_FAR = 6  # frames


def signs_of_gaps(census: Census) -> Features:
    """Count the tracks that start where one would have led on. The control is where neighbours would."""
    scene, motion = census.scene, census.motion
    starts = np.flatnonzero((census.direct_in < 0.5) & (census.has_before > 0))
    ends = np.flatnonzero((census.direct_out < 0.5) & (census.has_after > 0))
    starting = Forest.of(scene.movie.positions[starts], scene.frame_index[starts])
    features: Features = {}
    for hops in (2, 3):
        ends = ends[scene.frame_index[ends] + hops < scene.n_frames]
        moves = motion.expected(ends, np.full(len(ends), hops))
        moves += (hops - 1) * pick(census.past.heading, ends) / motion.evening
        origins = np.concatenate((ends, scene.neighbours[ends, 2], scene.neighbours[ends, 4]))
        frame_index = np.where(
            origins >= 0, np.tile(starting.index_of_group(scene.frame_index[ends] + hops), 3), -1
        )
        reach = np.minimum(1.8 * np.sqrt(hops) * motion.noise[ends], 0.6 * scene.spacing[ends])
        radii = np.tile(reach, 3).astype(np.float64) * scene.unit
        found, _ = starting.nearest(scene.landings(origins, np.tile(moves, 3), hops), 1, radii, frame_index)
        count, *controls = (found >= 0).reshape(3, -1).sum(axis=1)
        features |= _excess(f"{hops} hops", count, float(np.mean(controls)), len(ends), scene.n)
    return features


def signs_of_divisions(census: Census) -> Features:
    """Count the new points that flank a mother together with a neighbour. The control runs time backwards."""
    scene, beliefs = census.scene, census.beliefs
    sides = (
        (census.past, beliefs.targets, census.has_before, -1),
        (census.future, beliefs.sources, census.has_after, 1),
    )
    counts = []
    for trail, linked, inside, direction in sides:
        loose = np.flatnonzero((totals(linked, beliefs.moves, scene.n) < 0.5) & (inside > 0))
        points, sisters = np.repeat(loose, 3), scene.neighbours[loose, :3].ravel()
        known = (sisters >= 0) & (
            scene.frame_index[trail.other[sisters]] == scene.frame_index[points] + direction
        )
        points, sisters = points[known], sisters[known]
        axes = scene.steps(sisters, points) * census.motion.evening
        off_centre = length(axes / 2 - direction * pick(trail.velocity, sisters)) / (length(axes) + 1e-6)
        # Sisters that are both loose would otherwise be counted twice.
        shares = np.where(np.isin(sisters, loose), 0.5, 1)
        counts.append((shares[off_centre < 0.25].sum(), len(loose)))
    (count, n_loose), (control, _) = counts
    return _excess("splits", count, control, n_loose, scene.n)


def signs_of_strays(census: Census) -> Features:
    """Measure how near the points in doubt come to others in the next frame. The control is a far frame."""
    scene, motion = census.scene, census.motion
    ends = np.flatnonzero((census.future.sure < _SURE) & (census.has_after > 0))
    starts = np.flatnonzero((census.past.sure < _SURE) & (census.has_before > 0))
    starting = Forest.of(scene.movie.positions[starts], scene.frame_index[starts])
    frame_index, places = scene.frame_index[ends], scene.landings(ends, pick(motion.flow, ends))
    far = np.where(frame_index + _FAR < scene.n_frames, frame_index + _FAR, frame_index + 1 - _FAR)
    near, control = (
        scene.scaled(np.sqrt(starting.nearest(places, 1, group_index=starting.index_of_group(each))[1][:, 0]))
        for each in (frame_index + 1, far)
    )
    known = (near < 100) & (control < 100)
    leads = (log(control, 0.01) - log(near, 0.01)).clip(-2, 2)
    return {
        "strays: lead": 3 * mean(leads, known, 0.3, 5),
        "strays: significance": np.arcsinh(mean(leads, known) * np.sqrt(known.sum())),
        "strays: share": log(known.sum() / scene.n, 1e-3),
    }


def _excess(name: str, count: float, control: float, n_tried: int, n_points: int) -> Features:
    return {
        f"{name}: excess": np.arcsinh(300 * (count - control) / n_points),
        f"{name}: significance": np.arcsinh((count - control) / np.sqrt(count + control + 1)),
        f"{name}: share": 3 * (count - control) / (n_tried + 2),
    }
