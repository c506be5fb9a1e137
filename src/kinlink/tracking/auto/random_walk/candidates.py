"""Proposes the links that a random walk could make."""

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.core.parallel import slices
from kinlink.core.search import Forest
from kinlink.tracking.auto.random_walk.model import RandomWalk
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.scoring.beliefs import Beliefs
from kinlink.tracking.auto.tasks import in_parts, joined_map
from kinlink.tracking.auto.vectors import Array, dot, totals

_NEAREST, _NEAREST_IN_A_GAP, _SUITORS = 6, 3, 3
_SEARCHES_A_TASK = 10_000
_LONG_STEP = 5.0  # squared, over the mean of the slowest population
_MOST_ERROR = 2.0  # how much farther the worst localisations are searched
_LASTING, _PARTING = 0.99, 3  # a chance of survival, and the spreads by which daughters may part farther
_KEPT = 2e-4  # the probability from which a link is proposed again
_OPEN = 0.05  # the chance of having no direct link from which a point is searched from
_LOOSE, _LOST = 0.4, 0.55  # the same, for long gaps, and for a point that may have leapt or been born


def propose(scene: Scene, walk: RandomWalk, beliefs: Beliefs, *, afresh: bool) -> list[tuple[Ints, Ints]]:
    """Return sets of (sources, targets), sorted by source. Only ``afresh`` are sure points searched."""
    free_out, free_in = _free_ends(scene, walk, beliefs, afresh=afresh)
    ends, orphans = np.flatnonzero(free_out > _OPEN), np.flatnonzero(free_in > _OPEN)
    errors = scene.error_variances
    reach = walk.reach * (1 if errors is None else min(_MOST_ERROR, np.sqrt(errors.max() / errors.mean())))

    def ahead(sources: Ints, among: Forest, hops: int, k: int, reach: float) -> tuple[Ints, Ints]:
        trees = among.index_of_group(scene.movie.groups)

        def search(part: slice) -> tuple[Ints, Ints]:
            here = scene.frame_index[sources[part]]
            there = np.minimum(here + hops, scene.n_frames - 1)
            groups = np.where(here + hops == there, trees[there], -1)
            groups[scene.exposures[there] - scene.exposures[here] > len(walk.gaps)] = -1
            radii = reach * scene.unit * np.sqrt(scene.movie.groups[there] - scene.movie.groups[here])
            found = among.within(
                scene.landings(sources[part], walk.drift(here, there), hops), radii, groups, k
            )
            return sources[part][found.sources], found.targets

        return joined_map(search, slices(len(sources), _SEARCHES_A_TASK))

    kept = beliefs.likelier_than(_KEPT)
    proposals = [(kept.sources, kept.targets)]
    if afresh:
        proposals.append(ahead(np.arange(scene.n), scene.movie, 1, _NEAREST, reach))
    if len(orphans):
        waiting = Forest.of(scene.movie.positions[orphans], scene.frames[orphans])
        for hops in range(2, len(walk.gaps) + 1):
            sources, places = ahead(ends, waiting, hops, _NEAREST_IN_A_GAP, reach)
            proposals.append((sources, orphans[waiting.rows[places]]))
            ends = ends[free_out[ends] > _LOOSE]
    if walk.divisions is None and walk.survival.max() < _LASTING:
        return proposals

    # Where tracks last, a leap or a division is likelier than a newcomer, however far it goes.
    loose = np.flatnonzero(free_in > _LOST)
    for hops, k in ((1, _SUITORS), (2, 1)):
        loose = loose[scene.frame_index[loose] >= hops]
        there = scene.frame_index[loose]
        back = walk.drift(there, there - hops)
        found = scene.movie.within(scene.shifted(loose, back), np.inf, there - hops, k)
        order = np.argsort(found.targets)
        proposals.append((found.targets[order], loose[found.sources[order]]))
        if walk.divisions is not None and hops == 1:
            parting = walk.divisions.reach + _PARTING * walk.divisions.reach_spread
            proposals.append(ahead(np.unique(found.targets), scene.movie, 1, _NEAREST, max(parting, reach)))
    return proposals


def _free_ends(scene: Scene, walk: RandomWalk, beliefs: Beliefs, *, afresh: bool) -> tuple[Array, Array]:
    """Return the chance that each point has no sure link to the next frame, and none from the last."""

    def settle(span: slice) -> tuple[Array, Array]:
        own = beliefs.from_sources(span)
        settled = own.probabilities * scene.are_direct(own.sources, own.targets)
        if afresh:  # a long step may stand in for two short ones across a gap
            made = np.flatnonzero(settled > 0.5)
            here = scene.frame_index[own.sources[made]]
            moves = scene.moves(own.sources[made], own.targets[made]) - walk.drift(here, here + 1)
            settled[made[dot(moves, moves) > _LONG_STEP * len(moves) * walk.variances[0]]] = 0.5
        leaving = totals(own.sources - span.start, settled, span.stop - span.start)
        return settled, (1 - leaving) * scene.has_after[span]

    settled, free_out = in_parts(settle, scene.n)
    return free_out, (1 - totals(beliefs.targets, settled, scene.n)) * scene.has_before
