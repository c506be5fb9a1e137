"""A formation that moves as one, by the same amount in every frame.

A train, a ring or a lattice shifts and turns, and rows of bacteria stretch out of their channels. If the step
nears the spacing, each point lands beside its neighbour's place, and seems to creep or to go backwards. Only
the true motion keeps every gap as it was, and loses no point at the ends.
"""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Bools, Floats, Ints
from kinlink.tracking.auto.displacements import AffineMotion
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.vectors import Array, cosine, length, sample_of

_FEWEST_IN_A_FRAME, _FEWEST_PROBES = 4, 16
_PROBES, _TRIANGLES, _CANDIDATES, _TRIED_A_TRIANGLE = 200, 6, 6, 6
_GROWTHS = np.linspace(0.02, 0.4, 14)  # the shares by which a row may lengthen in a frame
_IN_ROWS = 0.8  # the mean squared cosine between the way to a neighbour and the rows
_REFITS = 2
# As shares of the distance between neighbours: a stride that may hide a formation, unless even spacing does,
# the misfit of a point that has a partner, and the usual misfit in a formation.
_RESTLESS, _PAIRED, _SHARP = 0.3, 0.35, 0.2
_LEAST_MISFIT = 0.01
_OVERRULED = 0.06  # the share of a motion's pairs that must be other than the nearest
_REGION = 7  # probes
_OUTDONE, _OUTDONE_SHARE = 2, 0.18  # how much better another motion may fit, and in what share of the regions
_SIGNIFICANT = 3.0  # standard errors


class _Motions(NamedTuple):
    """Several, each of which takes ``x`` to ``x @ matrix + shift``."""

    matrices: Floats
    shifts: Floats


_Matrices = Callable[[Floats, Floats], Floats]
"""Fits one kind of motion to (motions, points, axes) offsets before and after."""


def find_formation(scene: Scene) -> AffineMotion | None:
    """Return the motion of the formation, or ``None`` if there is none or nearness serves."""
    is_full = np.minimum(scene.counts[:-1], scene.counts[1:]) >= _FEWEST_IN_A_FRAME
    leading = np.flatnonzero(np.append(is_full, False)[scene.frame_index])
    if len(leading) < _FEWEST_PROBES:
        return None
    random = np.random.default_rng(0)  # even picks would keep in step with an even formation
    probes = np.sort(random.choice(leading, min(len(leading), _PROBES), replace=False))
    gap = float(np.median(scene.nearest[probes]))
    is_restless = np.median(sample_of(scene.strides)) >= _RESTLESS * gap
    if not gap or not (is_restless or scene.is_packed or _is_single_file(scene, probes)):
        return None

    def refined(motions: _Motions, kind: _Matrices) -> _Motions:
        for _ in range(_REFITS):
            partners, misfits = _partners(scene, probes, motions)
            motions = _fit(kind, scene.places[probes], scene.places[partners], misfits < _PAIRED * gap)
        return motions

    tried = [refined(_first_turns(scene, probes, random), _turns)]
    if (along := _direction_of_rows(scene, probes)) is not None:
        tried.append(refined(_first_stretches(scene.places[probes], along), partial(_stretches, along)))
    motions = _Motions(*map(np.concatenate, zip(*tried, strict=True)))
    partners, misfits = _partners(scene, probes, motions)
    is_near = ((partners != scene.ahead[probes, 0]) & (misfits < _PAIRED * gap)).mean(axis=1) < _OVERRULED
    misfits = np.vstack((misfits, scene.strides[probes])) / gap  # the last motion is rest
    best = _beats_nearness(misfits, np.append(is_near, True))
    if best is None or not _serves_all(scene.places[probes], misfits, best):
        return None
    steps = scene.places @ motions.matrices[best] + motions.shifts[best] - scene.places
    return AffineMotion(scene.scaled(steps.T), motions.matrices[best].T.astype(np.float32))


def _partners(scene: Scene, points: Ints, motions: _Motions) -> tuple[Ints, Array]:
    """Return, for each motion, the point nearest to where each of ``points`` lands, and how near."""
    n_motions = len(motions.shifts)
    landings = np.tile(scene.movie.positions[points], (n_motions, 1, 1))
    landings[..., scene.axes] = scene.places[points] @ motions.matrices + motions.shifts
    found, misfits = scene.nearest_ahead(np.tile(points, n_motions), np.concatenate(landings), 1)
    return found.reshape(n_motions, -1), misfits.reshape(n_motions, -1)


def _fit(kind: _Matrices, before: Floats, after: Floats, is_paired: Bools) -> _Motions:
    weights = is_paired[..., None] + 1e-9
    weights /= weights.sum(axis=1, keepdims=True)
    start, end = ((each * weights).sum(axis=1, keepdims=True) for each in (before, after))
    matrices = kind(np.sqrt(weights) * (before - start), np.sqrt(weights) * (after - end))
    return _Motions(matrices, end - start @ matrices)


def _turns(before: Floats, after: Floats) -> Floats:
    """Kabsch's method."""
    left, _, right = np.linalg.svd(before.swapaxes(1, 2) @ after)
    left[:, :, -1] *= np.linalg.det(left @ right)[:, None]  # no mirror images
    return np.asarray(left @ right)


def _stretches(along: Floats, before: Floats, after: Floats) -> Floats:
    old, new = before @ along, after @ along
    growths = ((new - old) * old).sum(axis=1) / (old**2).sum(axis=1).clip(min=np.finfo(float).tiny)
    return np.asarray(np.eye(len(along)) + growths[:, None, None] * np.outer(along, along))


def _first_turns(scene: Scene, probes: Ints, random: np.random.Generator) -> _Motions:
    """Take a few triangles to the nearest points of the next frame, and to the likest triangles nearby."""
    frames = scene.frame_index[random.choice(probes, _TRIANGLES)]
    corners = np.array(
        [scene.movie.starts[each] + random.choice(scene.counts[each], 3, replace=False) for each in frames]
    )
    k = min(_CANDIDATES, int(scene.counts[frames + 1].min()))
    found = scene.nearest_ahead(corners.ravel(), scene.movie.positions[corners.ravel()], k)[0]
    images = found.reshape(-1, 3, k)[:, np.arange(3), list(product(range(k), repeat=3))]
    before, after = scene.places[corners][:, None], scene.places[images]
    old, new = (np.linalg.norm(each - np.roll(each, 1, axis=2), axis=3) for each in (before, after))
    strains = np.abs(new - old).sum(axis=2)
    strains[:, 0] = 0
    likest = np.argsort(strains, axis=1, kind="stable")[:, :_TRIED_A_TRIANGLE]
    after = np.concatenate(np.take_along_axis(after, likest[..., None, None], axis=1))
    return _fit(_turns, before[:, 0].repeat(_TRIED_A_TRIANGLE, axis=0), after, np.ones(after.shape[:2], bool))


def _first_stretches(places: Floats, along: Floats) -> _Motions:
    """The closed end of the channels may be either."""
    ends = np.repeat([(places @ along).min(), (places @ along).max()], len(_GROWTHS))
    growths = np.tile(_GROWTHS, 2)[:, None, None]
    matrices = np.eye(len(along)) + growths * np.outer(along, along)
    return _Motions(matrices, -growths * ends[:, None, None] * along)


def _is_single_file(scene: Scene, probes: Ints) -> bool:
    """On a line, however uneven the gaps, a step of about one of them ends near a neighbour's place."""
    one, other = (scene.steps(probes, scene.close[probes, rank]) for rank in range(2))
    return bool(np.mean(cosine(one, other) ** 2) > _IN_ROWS)


def _direction_of_rows(scene: Scene, probes: Ints) -> Floats | None:
    ways = scene.steps(probes, scene.close[probes, 0]).astype(np.float64)
    ways /= length(ways) + 1e-9
    shares, directions = np.linalg.eigh(ways @ ways.T / len(probes))
    return np.asarray(directions[:, -1]) if shares[-1] > _IN_ROWS else None


def _beats_nearness(misfits: Array, is_near: Bools) -> int | None:
    """Return the motion that fits best, if it is clearly better than those that lead to the nearest."""
    usual = max(np.median(misfits, axis=1).min(), _LEAST_MISFIT)
    costs = np.log1p((misfits.clip(max=_PAIRED) / usual) ** 2)
    best, rival = costs.sum(axis=1).argmin(), np.where(is_near, costs.sum(axis=1), np.inf).argmin()
    leads = costs[rival] - costs[best]
    paired = leads[np.maximum(misfits[best], misfits[rival]) < _PAIRED]
    is_better = leads.sum() > _SIGNIFICANT * np.sqrt(paired @ paired + _SIGNIFICANT**2)
    return int(best) if is_better else None


def _serves_all(places: Floats, misfits: Array, best: int) -> bool:
    """Two formations may move in different ways, and then the motion of one would mislead the other."""
    regions = np.linalg.norm(places[:, None] - places, axis=2).argsort(axis=1, kind="stable")[:, :_REGION]
    usual = np.median(misfits[:, regions], axis=2).clip(_LEAST_MISFIT, _PAIRED)
    is_outdone = (_OUTDONE * usual < usual[best]).mean(axis=1).max() > _OUTDONE_SHARE
    return bool(np.median(misfits[best]) < _SHARP and not is_outdone)
