"""The parameters of the random walk, and the density that they give a step or a division."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Bools, Ints
from kinlink.core.search import UNIT_BALL
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.tasks import item_by_item
from kinlink.tracking.auto.vectors import Array, dot, length, pick

LEAST_VARIANCE = 2e-3**2  # in spacings squared: nothing is held to be quite still
_LEAPS = 3e-4  # the share of the steps that may be of any length
_FARTHEST = 11  # standard deviations, beyond which a density would vanish in single precision
_FLEETING = 0.015  # the share of the tracks that end in a frame
_REACH = {1: 4.0, 2: 4.4, 3: 4.7}  # standard deviations that hold all but 1 step in 15,000


class Steps(NamedTuple):
    """Candidate links, sorted by source."""

    sources: Ints
    targets: Ints
    moves: Array
    extra_frames: Array
    """How many frames beyond one lie between the ends."""
    misses: NDArray[np.int32]
    is_direct: Bools
    excess_errors: Array | None
    """How far the localisation variances of the ends exceed the usual one, as a multiple of it."""
    usual_error: float

    @classmethod
    def of(cls, scene: Scene, sources: Ints, targets: Ints) -> Self:
        def measure(part: slice) -> tuple[Array, Array, NDArray[np.int32], Bools]:
            ends = sources[part], targets[part]
            extra_frames = (scene.frames[ends[1]] - scene.frames[ends[0]] - 1).astype(np.float32)
            return (
                scene.moves(*ends),
                extra_frames,
                scene.misses(*ends).astype(np.int32),
                scene.are_direct(*ends),
            )

        excess, usual = None, 0.0
        if (errors := scene.error_variances) is not None and (usual := float(errors.mean())):
            excess = (errors[sources] + errors[targets]) / usual - 2
        return cls(sources, targets, *item_by_item(measure, len(sources)), excess, usual)

    def part(self, links: slice | Ints) -> Steps:
        return Steps._make(pick(each, links) if isinstance(each, np.ndarray) else each for each in self)


class Divisions(NamedTuple):
    rate: float
    centre_variance: float
    """Of the daughters' midpoint about their mother, on each axis."""
    reach: float
    """The usual distance from that midpoint to a daughter."""
    reach_spread: float

    def scores(self, one: Array, other: Array, extra_variance: Array) -> Array:
        """Return the log density of two daughters' steps, which missed frames blur by ``extra_variance``."""
        ndim, middle, reach = len(one), (one + other) / 2, length(one - other) / 2
        centre, radial = self.centre_variance + extra_variance / 4, self.reach_spread**2 + extra_variance / 4
        sphere = ndim * UNIT_BALL[ndim] * np.maximum(reach, np.sqrt(radial)) ** (ndim - 1)
        scale = 2 ** (1 - ndim) * self.rate / (2 * np.pi) ** ((ndim + 1) / 2)
        exponent = dot(middle, middle) / centre + (reach - self.reach) ** 2 / radial + ndim * np.log(centre)
        return np.asarray(np.log(scale / (sphere * np.sqrt(radial))) - exponent / 2, np.float32)


class RandomWalk(NamedTuple):
    """Lengths are in spacings. There is one entry for each population, slowest first."""

    variances: Array
    """Of a step to the next frame, on each axis."""
    growth: Array
    """What a missed frame adds, as a share of that. It is small where steps are mostly localisation error."""
    survival: Array
    births: Array
    """The share of the newcomers. What is left of 1 are false detections."""
    occupancy: Array
    """The share of all detections."""
    switching: float
    """The chance that a step's population is drawn anew, which is high if errors differ between points."""
    gaps: Array
    """The chance that an object which lasts is next seen after 0, 1 ... misses."""
    exits: float
    """The chance of leaving from the border."""
    axis_scales: Array
    """(axes, 1): makes steps alike along all axes, and keeps volumes."""
    travelled: Array
    """(axes, frames): the drift since the first frame."""
    divisions: Divisions | None
    unlinked: Array
    """(2, n): what an end and a start weighed at each point, in the beliefs that the walk was fitted to."""

    @property
    def reach(self) -> float:
        """The longest likely step."""
        return float(_REACH[len(self.axis_scales)] * np.sqrt(self.variances[-1]) / self.axis_scales.min())

    @property
    def is_fleeting(self) -> bool:
        return bool(1 - self.survival @ self.step_shares > _FLEETING)

    @property
    def is_of_one_kind(self) -> bool:
        """Whether next to all detections are of lasting objects of one population."""
        return len(self.variances) == 1 and not self.is_fleeting and bool(self.occupancy[0] > 1 - _FLEETING)

    @property
    def typical_variance(self) -> float:
        return float(np.exp(np.average(np.log(self.variances), weights=self.occupancy)))

    @property
    def step_shares(self) -> Array:
        return np.asarray(self.occupancy / self.occupancy.sum())

    def drift(self, firsts: Ints, lasts: Ints) -> Array:
        if not self.travelled.any():
            return np.zeros((len(self.travelled), 1), np.float32)
        return np.asarray(pick(self.travelled, lasts) - pick(self.travelled, firsts), np.float32)

    def residuals(self, scene: Scene, steps: Steps) -> Array:
        moves = steps.moves
        if self.travelled.any():
            moves = moves - self.drift(scene.frame_index[steps.sources], scene.frame_index[steps.targets])
        return moves * self.axis_scales

    def excess_variance(self, steps: Steps) -> Array | float:
        """Return what stated errors add to each step's variance. They cannot exceed the slowest steps."""
        if steps.excess_errors is None:
            return 0.0
        return steps.excess_errors * min(steps.usual_error, float(self.variances[0]) / 2)

    def gap_chances(self, steps: Steps) -> Array:
        return np.append(self.gaps, np.float32(0)).take(steps.misses, mode="clip")

    def densities(self, steps: Steps, squared: Array) -> tuple[Array, Array]:
        """Return the density of each step in each population, and as a leap, with the chance of its gap."""
        ndim = len(self.axis_scales)
        variances = self.variances[:, None] * (1 + self.growth[:, None] * steps.extra_frames)
        if steps.excess_errors is not None:
            variances = np.maximum(variances + self.excess_variance(steps), variances / 4)
        gaps = self.gap_chances(steps)
        normal = np.minimum(squared / variances, _FARTHEST**2)
        np.exp(normal * -0.5, out=normal)
        normal *= gaps * (2 * np.pi) ** (-ndim / 2)
        normal /= _root_to_the(variances, ndim)
        # Cauchy's tails, from where the fastest population ends.
        width = 4 * variances[-1]
        tails = np.sqrt(width) * _root_to_the(1 / (width + squared), ndim + 1)
        return normal, _LEAPS / (ndim * UNIT_BALL[ndim]) * tails * gaps


def _root_to_the(values: Array, power: int) -> Array:
    """Several times quicker than a fractional power."""
    if power == 1:
        return np.sqrt(values)
    return values if power == 2 else values * _root_to_the(values, power - 2)
