"""Proposes the links and divisions worth scoring: few where beliefs are sure, more where in doubt."""

import numpy as np

from kinlink.core.arrays import Ints, as_floats
from kinlink.core.kernel import lean_kernel
from kinlink.core.search import Forest
from kinlink.tracking.auto.estimates.statistics import Census
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.vectors import Array, pick, totals

_DOUBT = 0.05
_NOISE_REACH = 4.0
_PAIRS_A_MOTHER = 5


def propose_links(census: Census, unsure: Ints, most_hops: int) -> list[tuple[Ints, Ints]]:
    """Return sets of (sources, targets), which may overlap. Only ``unsure`` sources seek a better link."""
    scene, motion, beliefs, past = census.scene, census.motion, census.beliefs, census.past
    direct = scene.frame_index[beliefs.targets] == scene.frame_index[beliefs.sources] + 1
    settled = (beliefs.moves * direct) ** 2
    open_ended = (totals(beliefs.sources, settled, scene.n) < 1 - 2 * _DOUBT) & (census.has_after > 0)
    orphaned = (totals(beliefs.targets, settled, scene.n) < 1 - 2 * _DOUBT) & (census.has_before > 0)
    ends, orphans, everyone = np.flatnonzero(open_ended), np.flatnonzero(orphaned), np.arange(scene.n)
    landings = scene.landings(everyone, motion.flow)
    expected = Forest.of(landings, scene.frame_index + 1)

    def ahead(sources: Ints, shifts: Array, k: int, radius: Array | float = np.inf) -> tuple[Ints, Ints]:
        frame_index = np.where(census.has_after[sources] > 0, scene.frame_index[sources] + 1, -1)
        found = scene.movie.within(
            scene.landings(sources, shifts), as_floats(radius) * scene.unit, frame_index, k
        )
        return sources[found.sources], found.targets

    def behind(hops: int, k: int) -> tuple[Ints, Ints]:
        arrivals = scene.frame_index[orphans] - hops + 1
        back = motion.drifted(scene.frame_index[orphans], arrivals.clip(min=1))
        found = expected.within(scene.shifted(orphans, back), np.inf, expected.index_of_group(arrivals), k)
        return expected.rows[found.targets], orphans[found.sources]

    kept = beliefs.probabilities > 0.01
    suitors = behind(1, 4)
    # A point near trouble may have to give up its link, and then needs others to choose from.
    open_ended[suitors[0]] = True
    troubled = np.flatnonzero(open_ended)
    onward = past.heading / motion.evening
    proposals = [
        (beliefs.sources[kept], beliefs.targets[kept]),
        suitors,
        behind(2, 1),
        ahead(unsure, pick(motion.flow, unsure), 4, _NOISE_REACH * motion.noise[unsure]),
        ahead(troubled, pick(motion.flow, troubled), 5),
        ahead(ends, pick(motion.flow + onward, ends), 2),
    ]
    waiting = Forest.of(scene.movie.positions[orphans], scene.frame_index[orphans])
    for hops in range(2, most_hops + 1):
        ends = ends[scene.frame_index[ends] + hops < scene.n_frames]
        # Long gaps are rare, and are sought only from points that may well have no shorter link.
        settled_sooner = (census.future.sure[ends] > 0.9) & (census.future.frames[ends] < hops)
        ends = ends if hops == 2 else ends[(census.direct_out[ends] < 0.7) & ~settled_sooner]
        shifts = motion.expected(ends, np.full(len(ends), hops))
        for lead, k in ((0, 2 if hops == 2 else 1), (hops, 1)):
            places = scene.landings(ends, shifts + lead * pick(onward, ends), hops)
            found = waiting.within(places, np.inf, waiting.index_of_group(scene.frame_index[ends] + hops), k)
            proposals.append((ends[found.sources], orphans[waiting.rows[found.targets]]))
    return proposals


def distinct(scene: Scene, proposals: list[tuple[Ints, Ints]]) -> tuple[Ints, Ints]:
    """Return each proposed link once, sorted by source and then target."""
    keys = np.sort(np.concatenate([sources * scene.n + targets for sources, targets in proposals]))
    return np.divmod(keys[np.diff(keys, prepend=-1) > 0], scene.n)


def propose_divisions(census: Census, sources: Ints, targets: Ints, residuals: Array) -> Ints:
    """Return (2, m) links of one source whose targets flank it, and are not both spoken for."""
    scene, beliefs = census.scene, census.beliefs
    doubts = 1 - totals(beliefs.targets, beliefs.moves**2, scene.n)[targets].clip(max=1)
    missed = (scene.frames[targets] - scene.frames[sources] - 1).astype(np.float32)
    scales = np.stack((census.motion.noise[sources], scene.spacing[sources]))
    starts = np.append(np.flatnonzero(np.diff(sources, prepend=-1)), len(sources))
    pairs = np.empty((2, _PAIRS_A_MOTHER * (len(starts) - 1)), np.int64)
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
                if doubt < 0.02:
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
