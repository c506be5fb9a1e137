"""Fits the displacement to two images, from their coarsest level to their pixels."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kinlink.core.arrays import Floats, as_floats
from kinlink.core.parallel import report
from kinlink.matching.pixels.evidence import Aligned, Evidence
from kinlink.matching.pixels.filters import as_singles, enlarged, slope
from kinlink.matching.pixels.multiscale import MARGIN, MultiscaleField
from kinlink.matching.pixels.pyramid import BOX, Level, Pyramid

_FEWEST_ROUNDS = 2
_MOST_ROUNDS, _MOST_COARSE_ROUNDS = 5, 8
_SETTLED = 0.25  # pixels of the level: the largest change of a round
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
    aligned: list[Aligned]


def register(pyramid: Pyramid, pairs: KnownPairs | None = None) -> Registration:
    """Start from the ``pairs``, which may have any rotation, or else from the images' best shift."""
    ndim = len(pyramid.box)
    affine = np.eye(ndim + 1)
    if pairs is None:
        affine[:-1, -1] = pyramid.shift()
    else:
        affine[:-1] = _affine_of(pairs)
    field = MultiscaleField(-(-np.array(pyramid.levels[0].shape) // pyramid.box), pyramid.factors, BOX)
    for index, level in reversed(list(enumerate(pyramid.levels))):
        field.refine(index)
        for done in range(1, 1 + (_MOST_COARSE_ROUNDS if index else _MOST_ROUNDS)):
            if pairs is not None and index >= min(_PAIR_LEVELS, len(pyramid.factors) or 1):
                evidence = _pair_evidence(pyramid, level, field, affine, pairs)
            else:
                evidence, aligned = _pixel_evidence(pyramid, level, field, affine)
            change = field.fit(evidence)
            if done >= _FEWEST_ROUNDS and np.abs(change).max() < _SETTLED * level.shrink[-1]:
                break
        report("Comparing the images", len(pyramid.levels) - index, len(pyramid.levels))
    pull = evidence.pull - np.einsum("ij...,j...->i...", evidence.information, change)
    return Registration(pyramid, affine, field, Evidence(evidence.information, pull), aligned)


def _pixel_evidence(
    pyramid: Pyramid, level: Level, field: MultiscaleField, affine: Floats
) -> tuple[Evidence, list[Aligned]]:
    sizes, ndim = pyramid.aspect * level.shrink, field.ndim
    spline = field.spline() / as_singles(sizes).reshape(-1, *(1,) * ndim)
    steps = enlarged(spline, pyramid.box, level.shape, MARGIN)
    inner: tuple[Any, ...] = (..., *(slice(MARGIN, -MARGIN),) * ndim)
    gradients = np.stack(
        [slope(spline, axis - ndim)[inner] / side for axis, side in enumerate(pyramid.box)], 1
    )
    local = as_floats(np.linalg.solve(level.to_full, affine @ level.to_full))
    aligned = [each.align(steps, local) for each in level.channels]
    found = [
        pair.evidence(each, as_singles(gradients)) for pair, each in zip(level.channels, aligned, strict=True)
    ]
    return Evidence(*(sum(each[1:], each[0]) for each in zip(*found, strict=True))).in_units(sizes), aligned


def _affine_of(pairs: KnownPairs) -> Floats:
    """Return the map that fits the pairs best. Across a flat layer of beads it only shifts."""
    centre, steps = pairs.starts.mean(axis=0), pairs.ends - pairs.starts
    offsets = pairs.starts - centre
    gradient = np.linalg.solve(offsets.T @ offsets + len(steps) * np.eye(len(centre)), offsets.T @ steps).T
    return np.column_stack((np.eye(len(centre)) + gradient, steps.mean(axis=0) - gradient @ centre))


def _pair_evidence(
    pyramid: Pyramid, level: Level, field: MultiscaleField, affine: Floats, pairs: KnownPairs
) -> Evidence:
    nodes = field.nodes()
    steps = np.linalg.solve(affine[:-1, :-1], (pairs.ends - affine[:-1, -1]).T).T - pairs.starts
    boxes = ((pairs.starts + 0.5) // (level.shrink * pyramid.box)).astype(np.int64)
    index = np.ravel_multi_index(tuple(boxes.T), nodes.shape[1:], mode="clip")
    counts, *sums = (
        np.bincount(index, each, nodes[0].size).reshape(nodes.shape[1:])
        for each in (None, *(steps * pyramid.aspect).T)
    )
    weights = np.minimum(counts, 1) / (_PAIR_ERROR * level.shrink[-1]) ** 2
    pull = weights * (sums / np.maximum(counts, 1) - nodes)
    return Evidence(as_singles(np.multiply.outer(np.eye(field.ndim), weights)), as_singles(pull))
