"""Proposes the links and divisions worth scoring: few where beliefs are sure, more where in doubt."""

import numpy as np

from kinlink.core.arrays import Ints, as_floats
from kinlink.core.kernel import lean_kernel
from kinlink.core.search import Forest
from kinlink.tracking.auto.constraints import Constraints
from kinlink.tracking.auto.estimates.statistics import MovieStatistics
from kinlink.tracking.auto.scoring.beliefs import Beliefs
from kinlink.tracking.auto.vectors import Array, length, pick, totals

USUAL_GAP, LONGEST_GAP = 3, 10  # missed frames that are searched without a max_gap
_KEPT = 0.01  # the probability from which a link is proposed again
_SETTLED, _SURE, _LIKELY = 0.9, 0.8, 0.7
_NOISE_REACH, _TROUBLE_REACH = 4.0, 6.0  # noise lengths
_SUITORS, _NEAREST, _NEAREST_IN_TROUBLE, _ONWARD = 4, 4, 5, 2
_FEWEST_GAPS, _LONG_GAP = 5, 0.95  # a count, and a quantile of their lengths
_MOST_LINKS, _PAIRS_A_MOTHER = 32, 5
_FORCED_DOUBT = 1e8  # puts the pairs with a forced link first
_SPOKEN_FOR = 0.02  # the doubt about a point's parent below which it is no second daughter


def gap_to_search(statistics: MovieStatistics, max_gap: int | None) -> int:
    """Look past the gaps found so far, and past ``max_gap`` too, so that an end can name that limit."""
    past = statistics.past
    missed = past.frames[(past.sure > _SURE) & (past.frames > 1)] - 1
    longer = int(np.quantile(missed, _LONG_GAP)) + 2 if len(missed) >= _FEWEST_GAPS else 0
    return max(USUAL_GAP, min(longer, LONGEST_GAP), max_gap or 0)


def propose_links(statistics: MovieStatistics, unsure: Ints, most_hops: int) -> list[tuple[Ints, Ints]]:
    """Return sets of (sources, targets), which may overlap. Only ``unsure`` sources seek a better link."""
    scene, motion, beliefs, future = (
        statistics.scene,
        statistics.motion,
        statistics.beliefs,
        statistics.future,
    )
    direct = scene.are_direct(beliefs.sources, beliefs.targets)
    settled = (beliefs.moves * direct) ** 2
    is_end = (totals(beliefs.sources, settled, scene.n) < _SETTLED) & scene.has_after & ~scene.in_a_burst
    orphans = np.flatnonzero(
        (totals(beliefs.targets, settled, scene.n) < _SETTLED) & scene.has_before & ~scene.in_a_burst
    )
    ends, expected = np.flatnonzero(is_end), motion.landings

    def ahead(sources: Ints, k: int, reach: float = np.inf, lead: Array | float = 0) -> tuple[Ints, Ints]:
        frame_index = np.where(scene.has_after[sources], scene.frame_index[sources] + 1, -1)
        radii = reach * scene.unit * as_floats(motion.noise[sources])
        found = scene.movie.within(
            scene.landings(sources, pick(motion.flow, sources) + lead), radii, frame_index, k
        )
        return sources[found.sources], found.targets

    def behind(hops: int, k: int) -> tuple[Ints, Ints]:
        arrivals = scene.frame_index[orphans] - hops + 1
        back = motion.drifted(scene.frame_index[orphans], arrivals.clip(min=1))
        found = expected.within(scene.shifted(orphans, back), np.inf, expected.index_of_group(arrivals), k)
        return expected.rows[found.targets], orphans[found.sources]

    def onward(points: Ints) -> Array:
        return np.asarray(pick(statistics.past.heading, points) / motion.axis_scales)

    kept = beliefs.probabilities > _KEPT
    suitors = behind(1, _SUITORS)
    # A point near trouble may have to give up its link, and then needs others to choose from.
    is_troubled = np.zeros(scene.n, bool)
    is_troubled[suitors[0]] = True
    proposals = [
        (beliefs.sources[kept], beliefs.targets[kept]),
        suitors,
        behind(2, 1),
        ahead(unsure[~(is_troubled | is_end | scene.in_a_burst)[unsure]], _NEAREST, _NOISE_REACH),
        ahead(np.flatnonzero(is_troubled & ~is_end), _NEAREST_IN_TROUBLE, _TROUBLE_REACH),
        ahead(ends, _NEAREST_IN_TROUBLE),
        ahead(ends, _ONWARD, lead=onward(ends)),
    ]
    waiting = Forest.of(scene.movie.positions[orphans], scene.frame_index[orphans])
    for hops in range(2, min(most_hops, scene.n_frames) + 1):
        ends = ends[scene.frame_index[ends] + hops < scene.n_frames]
        if hops > 2:  # long gaps are rare, and are sought only from points that may well have no shorter link
            settled_sooner = (future.sure[ends] > _SETTLED) & (future.frames[ends] < hops)
            ends = ends[(statistics.direct_out[ends] < _LIKELY) & ~settled_sooner]
        shifts, heading = motion.expected(ends, np.full(len(ends), hops)), onward(ends)
        later = waiting.index_of_group(scene.frame_index[ends] + hops)
        for lead, k in ((0, 2 if hops == 2 else 1), (hops, 1)):
            found = waiting.within(scene.landings(ends, shifts + lead * heading, hops), np.inf, later, k)
            proposals.append((ends[found.sources], orphans[waiting.rows[found.targets]]))
    if scene.exposures[-1] < scene.n_frames and not scene.in_a_burst.any():
        return proposals
    possible = [
        (scene.misses(*each) < most_hops) & ~scene.in_a_burst[np.stack(each)].any(axis=0)
        for each in proposals
    ]
    return [
        (sources[each], targets[each]) for (sources, targets), each in zip(proposals, possible, strict=True)
    ]


def distinct(constraints: Constraints, proposals: list[tuple[Ints, Ints]]) -> tuple[Ints, Ints]:
    """Return each proposed link once, sorted by source and then target."""
    scene, bits = constraints.scene, constraints.scene.n.bit_length()
    keys = np.sort(np.concatenate([sources << bits | targets for sources, targets in proposals]))
    keys = np.delete(keys, np.flatnonzero(keys[1:] == keys[:-1]))
    sources, targets = keys >> bits, keys & ((1 << bits) - 1)
    # A point that thousands have for their nearest, as before a far fuller frame, keeps only its own nearest.
    if not (excess := np.flatnonzero(sources[_MOST_LINKS:] == sources[:-_MOST_LINKS]) + _MOST_LINKS).size:
        return sources, targets
    distances = length(scene.moves(sources, targets)) * ~constraints.is_forced(sources, targets)
    dropped = np.lexsort((distances, sources))[excess]
    return np.delete(sources, dropped), np.delete(targets, dropped)


def propose_divisions(
    constraints: Constraints, beliefs: Beliefs, sources: Ints, targets: Ints, residuals: Array, noise: Array
) -> Ints:
    """Return (2, m) links of one source whose targets flank it, and are not both spoken for."""
    scene = constraints.scene
    doubts = 1 - totals(beliefs.targets, beliefs.moves**2, scene.n)[targets].clip(max=1)
    doubts[constraints.is_forced(sources, targets)] = _FORCED_DOUBT
    missed = (scene.frames[targets] - scene.frames[sources] - 1).astype(np.float32)
    scales = np.stack((noise, scene.spacing[sources]))
    starts = np.append(np.flatnonzero(np.diff(sources, prepend=-1)), len(sources))
    n_links = np.diff(starts)
    pairs = np.empty((2, np.minimum(n_links * (n_links - 1) // 2, _PAIRS_A_MOTHER).sum()), np.int64)
    count = _best_pairs(starts, residuals, doubts, missed, scales, np.empty(_PAIRS_A_MOTHER), pairs)
    return pairs[:, :count].copy()


@lean_kernel
def _best_pairs(
    starts: Ints, residuals: Array, doubts: Array, missed: Array, scales: Array, costs: Array, pairs: Ints
) -> int:
    """Keep each source's cheapest pairs by a rough cost, which only has to rank the true pair among them."""
    count = 0
    for source in range(len(starts) - 1):
        held = 0
        for one in range(starts[source], starts[source + 1]):
            for other in range(one + 1, starts[source + 1]):
                doubt = max(doubts[one], doubts[other])
                if doubt < _SPOKEN_FOR:
                    continue
                off_centre = apart = 0.0
                for axis in range(len(residuals)):
                    off_centre += (residuals[axis, one] + residuals[axis, other]) ** 2 / 4
                    apart += (residuals[axis, one] - residuals[axis, other]) ** 2
                leeway = scales[0, one] ** 2 + apart / 16
                cost = (
                    (1 + off_centre / (2 * leeway)) ** 2 * (1 + apart / scales[1, one] ** 2) / np.sqrt(doubt)
                )
                cost *= 1 + missed[one] + missed[other]
                place = held if held < len(costs) else np.argmax(costs)
                if held < len(costs) or cost < costs[place]:
                    costs[place], pairs[0, count + place], pairs[1, count + place] = cost, one, other
                    held = min(held + 1, len(costs))
        count += held
    return count
