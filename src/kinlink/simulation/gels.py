"""Beads in a deforming gel or a flow, seen twice.

Each scene starts perfect, in a cube (or square) from -2 to 2. ``moved`` and ``observed`` then spoil it.

>>> gel = dipole(1000).moved(drift=(3, 0, 0)).observed(noise=0.04, lost=0.1)
>>> len(gel.before), len(gel.after), len(gel.pairs)
(892, 893, 795)
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.search import UNIT_BALL

type Displacement = Callable[[Floats], Floats]

_SIDE = 4.0
_POISSON_RATIO = 0.2
_FORCE = 1.5
_LARGEST_STEP = 0.2
_NOISE_WIDTHS = np.array([3.0, 1.0, 1.0])


@dataclass(frozen=True, eq=False)
class Gel:
    """Two frames of beads in (z,) y, x order, each shuffled, and the truth about them."""

    before: Floats
    after: Floats
    pairs: Ints
    """(k, 2): the rows in ``before`` and in ``after`` of each bead that is seen in both."""
    field: Displacement
    """The true displacement, drift included, at any (n, 2|3) places of the first frame."""
    spacing: float
    """The radius of the ball that holds one bead on average: d0 of Feng, Hall, Wu and Hui (2014)."""

    def moved(
        self,
        *,
        drift: Sequence[float] | None = None,
        angle: float = 0.0,
        axis: Sequence[float] = (1.0, 0.0, 0.0),
        stretch: float | Sequence[float] = 1.0,
    ) -> Gel:
        """Stretch the second frame (along x, or by one factor an axis), turn it, and shift it.

        ``angle`` is in degrees about ``axis``, which a plane ignores, and ``drift`` is in spacings.
        """
        ndim = self.before.shape[1]
        factors = np.append(np.ones(ndim - 1), stretch) if np.ndim(stretch) == 0 else np.asarray(stretch)
        linear = _rotation(angle, axis if ndim == 3 else (1, 0, 0))[-ndim:, -ndim:] * factors
        shift = self.spacing * np.asarray(0.0 if drift is None else drift)

        def move(places: Floats) -> Floats:
            return np.asarray(places @ linear.T + shift)

        return replace(self, after=move(self.after), field=lambda at: move(at + self.field(at)) - at)

    def observed(self, *, noise: float = 0.0, lost: float = 0.0, seed: int = 0) -> Gel:
        """Add errors to both frames, and drop a share ``lost`` of the beads from each independently.

        Errors are uniform over a width of ``noise`` spacings in x and y, and three times that in z.
        """
        random = np.random.default_rng([seed, 1])
        widths = noise * self.spacing * _NOISE_WIDTHS[-self.before.shape[1] :]
        frames, rows = [], []
        for frame, paired in zip((self.before, self.after), self.pairs.T, strict=True):
            seen = random.random(len(frame)) >= lost
            frames.append((frame + widths * random.uniform(-0.5, 0.5, frame.shape))[seen])
            rows.append(np.where(seen, np.cumsum(seen) - 1, -1)[paired])
        pairs = np.column_stack(rows)
        return replace(self, before=frames[0], after=frames[1], pairs=pairs[(pairs >= 0).all(axis=1)])


def still(n_beads: int = 5000, *, ndim: int = 3, seed: int = 0) -> Gel:
    """Return beads at rest."""
    return embedded(np.zeros_like, n_beads, ndim=ndim, seed=seed)


def dipole(n_beads: int = 5000, *, ndim: int = 3, seed: int = 0) -> Gel:
    """Return the scene of Feng et al.: two forces at 1 and -1 on the first axis, pulling together.

    There are no beads where the gel would move by more than 0.2.
    """
    tips = np.outer([1.0, -1.0], np.eye(ndim)[0])
    return embedded(_pulled(tips, -_FORCE * tips), n_beads, ndim=ndim, seed=seed, largest=_LARGEST_STEP)


def cell(n_beads: int = 5000, *, n_arms: int = 5, ndim: int = 3, seed: int = 0) -> Gel:
    """Return a gel around a cell whose arms, of random length and direction, pull towards its body."""
    random = np.random.default_rng([seed, 2])
    directions = _directions(random, n_arms, ndim)
    tips = directions * random.uniform(0.7, 1.4, (n_arms, 1))
    forces = -_FORCE * directions * random.uniform(0.5, 1.0, (n_arms, 1))
    field = _pulled(tips, forces - forces.mean(axis=0))
    return embedded(field, n_beads, ndim=ndim, seed=seed, largest=_LARGEST_STEP)


def vortex(n_beads: int = 5000, *, step: float = 1.0, ndim: int = 3, seed: int = 0) -> Gel:
    """Return a Burgers vortex about z, whose fastest swirl carries a bead ``step`` spacings.

    It draws fluid inwards and stretches it along z; in a plane, only the swirl is left.
    """
    core = _SIDE / 8
    turn = step * _spacing(n_beads, ndim) / (0.6382 * core)  # the peak of (1 - exp(-r²)) / r
    strain = turn / 20 if ndim == 3 else 0.0

    def field(places: Floats) -> Floats:
        across = places[:, -1] + 1j * places[:, -2]
        squared = np.maximum(np.abs(across / core) ** 2, 1e-12)
        across *= np.exp(-1j * turn * np.expm1(-squared) / squared - strain / 2) - 1
        return np.column_stack((places[:, 0] * np.expm1(strain), across.imag, across.real))[:, -ndim:]

    return embedded(field, n_beads, ndim=ndim, seed=seed)


def turbulence(
    n_beads: int = 5000,
    *,
    step: float = 0.4,
    slope: float = -5 / 3,
    scales: float = 8.0,
    ndim: int = 3,
    seed: int = 0,
) -> Gel:
    """Return a flow of random divergence-free waves, with a median step of ``step`` spacings.

    Wavelengths run from the side of the cube down to ``1 / scales`` of it, and the energy spectrum goes as
    the wavenumber to the power ``slope``.
    """
    random = np.random.default_rng([seed, 3])
    n_waves = 96
    wavenumbers = 2 * np.pi / _SIDE * np.geomspace(1, scales, n_waves)
    headings = _directions(random, n_waves, ndim)
    swings = random.normal(size=(n_waves, ndim))
    swings -= headings * (swings * headings).sum(axis=1, keepdims=True)
    swings *= (wavenumbers ** ((slope + 1) / 2) / np.linalg.norm(swings, axis=1))[:, None]
    phases = random.uniform(0, 2 * np.pi, n_waves)

    def waves(places: Floats) -> Floats:
        return np.cos(places @ headings.T * wavenumbers + phases) @ swings

    speeds = np.linalg.norm(waves(random.uniform(-_SIDE / 2, _SIDE / 2, (2000, ndim))), axis=1)
    scale = step * _spacing(n_beads, ndim) / np.median(speeds)
    return embedded(lambda places: scale * waves(places), n_beads, ndim=ndim, seed=seed)


def embedded(
    field: Displacement, n_beads: int, *, ndim: int = 3, seed: int = 0, largest: float = np.inf
) -> Gel:
    """Scatter beads wherever ``field`` is no longer than ``largest``, and move them by it."""
    random = np.random.default_rng(seed)
    before = np.empty((0, ndim))
    while len(before) < n_beads:
        places = random.uniform(-_SIDE / 2, _SIDE / 2, (n_beads, ndim))
        before = np.concatenate((before, places[np.linalg.norm(field(places), axis=1) <= largest]))[:n_beads]
    order = random.permutation(n_beads)
    pairs = np.column_stack((np.arange(n_beads), np.argsort(order)))
    return Gel(before, (before + field(before))[order], pairs, field, _spacing(n_beads, ndim))


def _spacing(n_beads: int, ndim: int) -> float:
    return float(_SIDE * (UNIT_BALL[ndim] * n_beads) ** (-1 / ndim))


def _pulled(tips: Floats, forces: Floats) -> Displacement:
    """Sum Kelvin's solution for a point force in an endless elastic solid of unit stiffness."""
    compliance = (1 + _POISSON_RATIO) / (8 * np.pi * (1 - _POISSON_RATIO))

    def field(places: Floats) -> Floats:
        total = np.zeros(places.shape)
        for tip, force in zip(tips, forces, strict=True):
            away = places - tip
            distance = np.linalg.norm(away, axis=1, keepdims=True)
            along = (away @ force)[:, None] / distance**2
            total += ((3 - 4 * _POISSON_RATIO) * force + away * along) / distance
        return compliance * total

    return field


def _directions(random: np.random.Generator, count: int, ndim: int) -> Floats:
    vectors = random.normal(size=(count, ndim))
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def _rotation(degrees: float, axis: Sequence[float]) -> Floats:
    """Rodrigues' formula."""
    cross = np.cross(np.eye(3), np.divide(axis, np.linalg.norm(axis)))
    angle = np.radians(degrees)
    return np.asarray(np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross)
