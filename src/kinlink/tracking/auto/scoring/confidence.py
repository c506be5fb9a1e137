"""Keeps the beliefs from talking themselves into certainty, by setting a least doubt for each link."""

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.tracking.auto.constraints import Constraints
from kinlink.tracking.auto.estimates.robust import Sizes
from kinlink.tracking.auto.scoring.beliefs import Beliefs, find_links
from kinlink.tracking.auto.vectors import Array, length, sample_of, totals

_MOST_DOUBT = 0.4  # so that no link is unmade
_LEAST_DOUBT = 1e-6
_FEWEST_BENDS = 30
_IN_A_SPACING = 2  # points that lie within one spacing of any place


def tempered(beliefs: Beliefs, least_doubts: Array, n: int) -> Beliefs:
    """Move belief from each likely link to its target's other suitors, or else to its having no parent."""
    probabilities = beliefs.probabilities
    likely = np.flatnonzero((probabilities > 1 - _MOST_DOUBT) & (least_doubts > 1 - probabilities))
    doubts = (1 - probabilities[likely]).clip(min=_LEAST_DOUBT)
    raised = least_doubts[likely].clip(_LEAST_DOUBT, _MOST_DOUBT)
    factors = 1 + totals(beliefs.targets[likely], raised / doubts - 1, n)[beliefs.targets]
    factors = np.minimum(factors, np.maximum(1, _MOST_DOUBT / (probabilities + _LEAST_DOUBT)))
    factors[likely] = (1 - raised) / (1 - doubts)
    return beliefs._replace(moves=beliefs.moves * factors, daughters=beliefs.daughters * factors)


def doubts_of_rounds(last: Beliefs, first: Beliefs) -> Array:
    """Return the geometric mean of each link's first and last doubt.

    Each round hears the tracks of the one before, so a close call that has once tipped looks ever surer.
    """
    places = find_links(first.sources, first.targets, last.sources, last.targets)
    first_doubts = 1 - np.append(first.probabilities, np.float32(0))[places]
    return np.asarray(np.sqrt((1 - last.probabilities).clip(min=_LEAST_DOUBT) * first_doubts.clip(min=0)))


def doubts_of_stand_ins(constraints: Constraints, beliefs: Beliefs, *, in_gaps: bool) -> Array:
    """Return the chance that a lone detection is the true one in place of either end of each link.

    A track's two ways past such a pair form a loop, round which any lead would grow. So each way is weighed
    once, by how often the movie's tracks bend as much. ``in_gaps`` adds the chance that an end is a false
    detection that fills a gap, which the networks have learnt to allow for.
    """
    scene, points = constraints.scene, np.arange(constraints.scene.n)
    likely = np.flatnonzero(beliefs.probabilities > 0.5)
    sources, targets = beliefs.sources[likely], beliefs.targets[likely]
    parents, children = points.copy(), points.copy()
    parents[targets], children[sources] = sources, targets
    is_lone, is_amid = parents == children, (parents < points) & (points < children)
    is_lone[constraints.dropped] = False
    if not is_lone.any() or is_amid.sum() < _FEWEST_BENDS:
        return np.zeros_like(beliefs.moves)

    def bends(before: Ints, middles: Ints, after: Ints) -> Array:
        early, late = (
            np.float32(abs(scene.frames[each] - scene.frames[middles])) for each in (before, after)
        )
        offsets = late * scene.moves(before, middles) - early * scene.moves(middles, after)
        return np.asarray(length(offsets) / np.sqrt(early * late * (early + late)))

    some = sample_of(points[is_amid])
    usual = bends(parents[some], some, children[some])
    unit = usual.mean() + _LEAST_DOUBT
    ndim = len(scene.axes)
    sizes = Sizes.of(usual / unit, np.ones_like(usual), ndim)

    def density(own: Ints, middles: Ints) -> Array:
        """Return the share of the detections in a ball of one spacing, were all as likely as ``middles``."""
        logs = sizes.at(bends(parents[own], middles, children[own]) / unit)[1]
        return np.asarray(np.exp(logs) / (ndim * (unit / np.sqrt(2)) ** ndim), np.float32)

    stand_ins, ranks = np.nonzero(np.append(is_amid, False)[scene.close[is_lone]])
    stand_ins = points[is_lone][stand_ins]
    own = scene.close[stand_ins, ranks].astype(np.int64)
    theirs, ours = (density(own, each) for each in (stand_ins, own))
    kept = 1 / (1 + totals(own, theirs / ours, scene.n))

    if in_gaps and (n_missed := np.count_nonzero(scene.misses(parents[some], some))):
        strangers, amid = n_missed / len(some) * is_lone.mean() * _IN_A_SPACING, points[is_amid]
        kept[amid] *= 1 - (strangers / density(amid, amid)).clip(max=_MOST_DOUBT)
    return np.asarray(1 - kept[beliefs.sources] * kept[beliefs.targets])
