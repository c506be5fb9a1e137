"""Whether a random walk is the whole story of a movie."""

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.tracking.auto.estimates.alignment import Alignment
from kinlink.tracking.auto.random_walk.model import RandomWalk
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.scoring.beliefs import Beliefs
from kinlink.tracking.auto.tasks import in_parts
from kinlink.tracking.auto.vectors import carry

_FEWEST_POINTS, _FEWEST_LINKS, _FEWEST_STARTS, _FEWEST_FRAMES = 60, 1000, 12, 4
_ALIGNED, _WELL_ALIGNED = 0.03, 0.08  # mean cosines; the second is asked of fleeting objects
_LASTING = 0.9  # the share of the points that the first guess links
_CLEAR = 0.85  # the mean probability of links that leave no room for cells that divide between frames
_CLUTTERED = 0.25  # the share of false detections from which the networks do worse
_MINOR = 0.01  # the share of a population that hardly counts
_COARSE = 0.2  # the share of a step's variance that comes from rounding
_UNEVEN = 5.0  # standard errors by which a frame has more starts than others
_YOUNG = 0.2  # of the mean time between divisions
_FEWEST_YOUNG_MOTHERS, _NO_CYCLE = 8, 0.6  # as expected without a cycle, and the share of them that is found
_GROWING = 2.5  # standard errors


def may_diffuse(scene: Scene, guess: Beliefs) -> bool:
    """Tell from the first guess whether fitting is worth the time."""
    if scene.n < _FEWEST_POINTS or (scene.in_a_burst.any() and not scene.is_sparse):
        return False
    # Where tracks are short, the guess joins strangers, and their steps tell nothing.
    lasts = not scene.is_sparse and guess.moves.sum() > _LASTING * scene.has_after.sum()
    return not (lasts and _is_ordered(_alignment(scene, guess), _WELL_ALIGNED))


def explains(scene: Scene, walk: RandomWalk, beliefs: Beliefs) -> bool:
    alignment = _alignment(scene, beliefs)
    starts = beliefs.starts(scene.n) * scene.has_before
    is_cluttered = float(walk.occupancy.sum()) < 1 - _CLUTTERED
    has_starts = bool(starts.sum() >= _FEWEST_STARTS)
    is_fleeting = (walk.is_fleeting or is_cluttered or scene.is_sparse) and has_starts
    gains = np.diff(scene.counts)
    is_growing = gains.sum() > _GROWING * gains.std() * np.sqrt(len(gains))
    # In a short movie, a count that never changes speaks for lasting objects that the walk could not follow.
    is_fleeting &= bool(gains.any()) or scene.n >= _FEWEST_LINKS
    is_vague = beliefs.moves @ beliefs.moves < _CLEAR * beliefs.moves.sum()
    if (
        is_fleeting
        and scene.n_frames >= _FEWEST_FRAMES
        and not (walk.divisions or (is_growing and is_vague) or scene.is_packed)
    ):
        return not _is_ordered(alignment, _WELL_ALIGNED)
    in_frames = scene.frame_totals(starts)[2:]
    expected = scene.counts[2:] * starts.mean() + 1
    # Rounding turns each step against the last, and passes for a population that keeps still.
    rounding = scene.rounding_variance / walk.typical_variance
    return bool(
        beliefs.probabilities.sum() >= _FEWEST_LINKS
        and not _is_ordered(alignment, _ALIGNED)
        and not scene.appearance
        and -_ALIGNED - rounding / 2 < alignment.next_step < _ALIGNED
        and (walk.occupancy.sum() - walk.occupancy.max() < _MINOR or rounding > _COARSE)
        and (in_frames < expected + _UNEVEN * np.sqrt(expected)).all()
        and (_has_no_cycle(scene, walk, beliefs) if walk.divisions else not is_growing)
    )


def _alignment(scene: Scene, beliefs: Beliefs) -> Alignment:
    def likely(part: slice) -> tuple[Ints, Ints]:
        links = part.start + np.flatnonzero(beliefs.moves[part] > 0.5)
        return beliefs.sources[links], beliefs.targets[links]

    return Alignment.of(scene, *in_parts(likely, len(beliefs.moves)))


def _is_ordered(alignment: Alignment, limit: float) -> bool:
    return max(alignment.step_after_next, alignment.neighbours) > limit


def _has_no_cycle(scene: Scene, walk: RandomWalk, beliefs: Beliefs) -> bool:
    """Real cells do not divide again at once, and the networks know that."""
    assert walk.divisions is not None
    likely = np.flatnonzero(beliefs.probabilities > 0.5)
    parents, born = np.arange(scene.n), np.zeros(scene.n, np.float32)
    parents[beliefs.targets[likely]] = beliefs.sources[likely]
    born[beliefs.targets[likely]] = beliefs.daughters[likely]
    fading = np.exp(-walk.divisions.rate / _YOUNG) * (1 - born) * (parents < np.arange(scene.n))
    youth = carry(born, fading, parents, past=True) * scene.has_after
    expected = walk.divisions.rate * youth.sum()
    found = youth[beliefs.sources[beliefs.pairs[0]]] @ beliefs.divisions
    return bool(expected >= _FEWEST_YOUNG_MOTHERS and found > _NO_CYCLE * expected)
