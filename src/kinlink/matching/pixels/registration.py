"""Fits the displacement to two images, from their coarsest level to their pixels."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Floats
from kinlink.core.parallel import report
from kinlink.matching.pixels.evidence import Evidence
from kinlink.matching.pixels.filters import BOX, Singles, as_singles
from kinlink.matching.pixels.linearise import BoxSums
from kinlink.matching.pixels.multiscale import MultiscaleField
from kinlink.matching.pixels.pyramid import Level, Pyramid
from kinlink.matching.pixels.scales import Scales
from kinlink.matching.pixels.tiles import Tiles

_FEWEST_ROUNDS = 2
_MOST_ROUNDS, _MOST_COARSE_ROUNDS = 5, 8
_SETTLED = 0.25  # pixels of the level: the largest change of a round
_MOSTLY_AFFINE = 0.2  # the share of the variance that is left
_FEWEST_BOXES = 16
_N_NOISE_LEVELS = 2  # the finest levels, at which the scatter of the boxes rescales their evidence
_PAIR_LEVELS = 2  # from this level up, known pairs stand in for the images
_PAIR_ERROR = 0.15  # pixels of the level


class KnownPairs(NamedTuple):
    """Beads that were paired already, in the pixels of each frame."""

    starts: Floats
    ends: Floats


@dataclass(frozen=True, eq=False)
class Registration:
    """A pixel at ``x`` goes to ``affine`` of ``x + field(x) / aspect``."""

    pyramid: Pyramid
    affine: Floats
    field: MultiscaleField
    evidence: Evidence
    """For a change from the final field."""
    sums: list[BoxSums]
    """Of each channel."""

    @cached_property
    def steps(self) -> Singles:
        """(d, *boxes): the whole displacement, in pixels."""
        nodes, box = self.field.nodes(), np.array(self.pyramid.box)[:, None]
        starts = (np.indices(nodes.shape[1:]).reshape(len(nodes), -1) + 0.5) * box - 0.5
        moved = starts + nodes.reshape(starts.shape) / self.pyramid.aspect[:, None]
        ends = self.affine[:-1, :-1] @ moved + self.affine[:-1, -1:]
        return as_singles(ends - starts).reshape(nodes.shape)


def register(pyramid: Pyramid, pairs: KnownPairs | None = None) -> Registration:
    """Start from the ``pairs``, which may have any rotation, or else from the images' best shift."""
    affine, top = np.eye(len(pyramid.box) + 1), len(pyramid.factors)
    affine[:-1, -1] = pyramid.shift()
    found = _fit_level(
        pyramid, top, _new_field(pyramid), affine if pairs is None else _affine_of(pairs), pairs
    )
    if pairs is None and (better := _main_affine(found)) is not None:
        found = _fit_level(pyramid, top, _new_field(pyramid), better, None)
    for index in reversed(range(top)):
        found = _fit_level(
            pyramid, index, found.field, found.affine, pairs if index >= _PAIR_LEVELS else None
        )
        report("Comparing the images", top - index, top)
    return found if top or pairs is None else _fit_level(pyramid, 0, found.field, found.affine, None)


def _new_field(pyramid: Pyramid) -> MultiscaleField:
    boxes = -(-np.array(pyramid.levels[0].shape) // pyramid.box)
    return MultiscaleField(Scales.of(boxes.tolist(), pyramid.factors), BOX)


def _fit_level(
    pyramid: Pyramid, index: int, field: MultiscaleField, affine: Floats, pairs: KnownPairs | None
) -> Registration:
    field.refine(index)
    level, dispersion, nodes = pyramid.levels[index], 1.0, field.nodes()
    tiles = Tiles(pyramid, level, affine)
    for done in range(1, 1 + (_MOST_COARSE_ROUNDS if index else _MOST_ROUNDS)):
        if pairs is None:
            evidence = tiles.evidence(field.spline(), nodes)
        else:
            evidence = _pair_evidence(pyramid, level, nodes, affine, pairs)
        change = field.fit(evidence.times(1 / dispersion))
        nodes, evidence = nodes + change, evidence.after(change)
        # A coarse level's scatter is also detail that its boxes are too wide for.
        dispersion = 1.0 if index >= _N_NOISE_LEVELS else evidence.dispersion()
        if done >= _FEWEST_ROUNDS and np.abs(change).max() < _SETTLED * level.shrink[-1]:
            break
    return Registration(pyramid, affine, field, evidence.times(1 / dispersion), tiles.sums)


def _main_affine(found: Registration) -> Floats | None:
    """Return the turn or stretch of the whole image, if that is most of a field that began as a shift."""
    pyramid, nodes = found.pyramid, found.field.nodes()
    seen = np.trace(found.evidence.information) > 0
    starts = (np.argwhere(seen) + 0.5) * pyramid.levels[-1].shrink * pyramid.box - 0.5
    if len(starts) < _FEWEST_BOXES:
        return None
    steps = nodes[:, seen].T / pyramid.aspect + found.affine[:-1, -1]
    affine = _affine_of(KnownPairs(starts, starts + steps))
    left = starts + steps - starts @ affine[:-1, :-1].T - affine[:-1, -1]
    return affine if left.var(axis=0).sum() < _MOSTLY_AFFINE * steps.var(axis=0).sum() else None


def _affine_of(pairs: KnownPairs) -> Floats:
    """Return the map that fits the pairs best. Across a flat layer of beads it only shifts."""
    centre, steps = pairs.starts.mean(axis=0), pairs.ends - pairs.starts
    offsets = pairs.starts - centre
    gradient = np.linalg.solve(offsets.T @ offsets + len(steps) * np.eye(len(centre)), offsets.T @ steps).T
    affine = np.eye(len(centre) + 1)
    affine[:-1] += np.column_stack((gradient, steps.mean(axis=0) - gradient @ centre))
    return affine


def _pair_evidence(
    pyramid: Pyramid, level: Level, nodes: Singles, affine: Floats, pairs: KnownPairs
) -> Evidence:
    steps = np.linalg.solve(affine[:-1, :-1], (pairs.ends - affine[:-1, -1]).T).T - pairs.starts
    boxes = ((pairs.starts + 0.5) // (level.shrink * pyramid.box)).astype(np.int64)
    index = np.ravel_multi_index(tuple(boxes.T), nodes.shape[1:], mode="clip")
    counts, *sums = (
        np.bincount(index, each, nodes[0].size).reshape(nodes.shape[1:])
        for each in (None, *(steps * pyramid.aspect).T)
    )
    weights = np.minimum(counts, 1) / (_PAIR_ERROR * level.shrink[-1]) ** 2
    pull = weights * (sums / np.maximum(counts, 1) - nodes)
    return Evidence(as_singles(np.multiply.outer(np.eye(len(nodes)), weights)), as_singles(pull))
