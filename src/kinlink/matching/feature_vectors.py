"""The feature vector method, run in both directions."""

from dataclasses import dataclass

import numpy as np

from kinlink.core.arrays import Floats
from kinlink.core.parallel import parallel_map, slices
from kinlink.matching.features import Beads, summed_distances
from kinlink.matching.two_way import BEADS_A_TASK, Choices, TwoWayMatcher, choices_from, favourites


@dataclass(frozen=True, kw_only=True)
class FeatureVectors(TwoWayMatcher):
    """Pair beads whose feature vectors differ least (Legant et al. 2010, as Feng et al. 2014 describe it).

    The method has no probabilities. Its confidence is one minus the ratio of the best sum of distances to
    the next best, or to the summed length of the bead's own vectors if that is less.
    """

    name = "feature-vectors"

    def choose(self, beads: Beads, others: Beads) -> Choices:
        links, starts = self.fixed_domains(beads, others)

        def compare(part: slice) -> Floats:
            return summed_distances(beads.vectors, others.vectors, links.sources[part], links.targets[part])

        sums = np.concatenate(
            parallel_map(compare, slices(len(links.sources), 16 * BEADS_A_TASK), "Matching")
        )
        best = favourites(links, starts, -sums)
        least, sums[best] = sums[best], np.inf
        own_lengths = np.linalg.norm(beads.vectors[links.sources[best]], axis=2).sum(axis=1)
        rival = np.minimum(sums[favourites(links, starts, -sums)], own_lengths)
        ratio = np.divide(least, rival, out=np.ones_like(least), where=least < rival)
        return choices_from(links.take(best), len(beads), 1 - ratio)
