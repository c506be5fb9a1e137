"""What a user may say about drift, and how each hint is used (section 5 of Feng et al. 2014)."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kinlink.core.arrays import Bools, Floats
from kinlink.core.errors import InvalidInput, InvalidOption
from kinlink.core.matches import DepthDrift
from kinlink.core.method import SWITCH, Options, Rule, option
from kinlink.core.numbers import is_finite
from kinlink.matching.depth_drift import find_depth_drift
from kinlink.matching.drift import far_field_drift, find_drift

_HINTS = ("drift_guess", "quiet_region", "marker")


class Drift(NamedTuple):
    """The fields of :class:`Matches` that describe the drift."""

    drift: Floats
    at_rest: bool | None = None
    depth_drift: DepthDrift | None = None

    def at(self, places: Floats) -> Floats:
        return self.drift if self.depth_drift is None else self.depth_drift.at(places[..., 0])


def _flat(value: Any) -> list[Any]:
    return list(np.ravel(np.asarray(value, object)))


_COORDINATES = Rule(
    "finite numbers in (z,) y, x order, or none",
    lambda value: value is None or (len(_flat(value)) > 1 and all(map(is_finite, _flat(value)))),
    many=True,
)


@dataclass(frozen=True, kw_only=True)
class DriftOptions(Options):
    """Hints are in physical units, and any of them turns the correction on."""

    correct_drift: bool = option(False, SWITCH, "Measure the drift of the far field and take it out.")
    drift_guess: Any = option(None, _COORDINATES, "A first guess of the drift from one frame to the next.")
    quiet_region: Any = option(
        None, _COORDINATES, "Two opposite corners of a box in which the gel is at rest."
    )
    marker: Any = option(None, _COORDINATES, "Where a fixed marker is seen in each frame, in turn.")

    def __post_init__(self) -> None:
        super().__post_init__()
        hints = [name for name in _HINTS if getattr(self, name) is not None]
        for name in hints:  # tuples can be compared, hashed and saved, and arrays cannot
            object.__setattr__(self, name, tuple(map(float, _flat(getattr(self, name)))))
        if self.marker and self.drift_guess:
            raise InvalidOption("marker and drift_guess both give the first guess. Drop one of the two.")
        if hints:
            object.__setattr__(self, "correct_drift", True)

    def check_hints(self, axes: tuple[str, ...], n_frames: int) -> None:
        for name, count in zip(_HINTS, (1, 2, n_frames), strict=True):
            if (numbers := getattr(self, name)) and len(numbers) != count * len(axes):
                raise InvalidOption(
                    f"{name} has {len(numbers)} numbers. Give {count * len(axes)}: {', '.join(axes)}"
                    + (f", {count} times over." if count > 1 else ".")
                )

    def told_drift(self, ndim: int, earlier: int, later: int) -> Floats | None:
        """Return what the marker or the guess says of the drift between two frames, counted from 0."""
        if self.marker:
            places = np.reshape(self.marker, (-1, ndim))
            return np.asarray(places[later] - places[earlier])
        return np.multiply(self.drift_guess, later - earlier) if self.drift_guess else None

    def search_drift(self, before: Floats, after: Floats) -> Floats:
        """Return a first estimate from the beads alone: those of the quiet region, if there is one."""
        return find_drift(before[self._quiet(before)] if self.quiet_region else before, after)

    def refine_drift(self, positions: Floats, steps: Floats, told: Floats | None) -> Drift:
        """Return the drift that pairs show."""
        if self.quiet_region:
            return Drift(np.median(steps[self._quiet(positions)], axis=0), True)
        if (by_depth := find_depth_drift(positions, steps)) is not None:
            return Drift(np.median(by_depth.at(positions[:, 0]), axis=0), True, by_depth)
        drift, at_rest = far_field_drift(positions, steps)
        # Where everything moves, only a marker knows the drift.
        return (
            Drift(told, True) if self.marker and told is not None and not at_rest else Drift(drift, at_rest)
        )

    def _quiet(self, positions: Floats) -> Bools:
        low, high = np.sort(np.reshape(self.quiet_region, (2, -1)), axis=0)
        inside: Bools = np.all((positions >= low) & (positions <= high), axis=1)
        if not inside.any():
            raise InvalidInput(
                f"quiet_region, from {low.tolist()} to {high.tolist()}, holds no bead that can be paired. "
                "Give a larger box, in physical units and (z,) y, x order."
            )
        return inside
