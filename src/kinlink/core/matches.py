"""The result of matching two frames of beads: the pairs, and how far each bead moved."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints, as_floats, as_ints
from kinlink.core.dense_field import DenseField
from kinlink.core.errors import InvalidInput
from kinlink.core.points import Points
from kinlink.core.tables import Table, new_table

_USUALLY_CONVINCING = 0.75


def best_rotation(starts: Floats, ends: Floats) -> Floats:
    """Return the matrix of the rotation that best carries ``starts`` to ``ends`` (Kabsch 1976)."""
    if len(starts) < starts.shape[1]:
        return np.eye(starts.shape[1])
    left, _, right = np.linalg.svd(ends.T @ (starts - starts.mean(axis=0)))
    left[:, -1] *= np.sign(np.linalg.det(left @ right))  # never a mirror image
    return as_floats(left @ right)


class DepthDrift(NamedTuple):
    """A drift that differs from plane to plane of a stack."""

    depths: Floats
    """(n,), rising: places along z in the first frame."""
    shifts: Floats
    """(n, 3): the drift at each."""

    def at(self, depths: Floats) -> Floats:
        return np.stack([np.interp(depths, self.depths, each) for each in self.shifts.T], axis=-1)


@dataclass(eq=False, repr=False)
class Matches:
    """Pairs of beads, which are named by their row position in each input. Lengths are physical.

    >>> before, after = Points.from_frames([[[0, 0], [0, 9]]]), Points.from_frames([[[1, 9], [1, 2]]])
    >>> matches = Matches(before, after, np.array([[0, 1], [1, 0]]), np.ones(2), drift=np.array([1.0, 0]))
    >>> matches.displacements.tolist()
    [[0.0, 2.0], [0.0, 0.0]]
    """

    before: Points
    after: Points
    pairs: Ints
    """(k, 2): the row in ``before`` and the row in ``after`` of each pair."""
    confidence: Floats
    """(k,): how sure the method is of each pair, from 0 to 1."""
    drift: Floats
    """The translation of the far field, in (z,) y, x order; zero where it was not corrected."""
    at_rest: bool | None = None
    """Whether some part of the sample is at rest once the drift is gone; ``None`` if nobody looked."""
    failed: bool = False
    """Whether so few beads were paired convincingly that the frames seem unrelated."""
    convincing_share: float = 1.0
    """The share of the pairs that move like their neighbours, for methods that do not ensure it."""
    channels: NDArray[Any] | None = None
    """(k,): the fluorescence channel of each pair, if several were matched."""
    rotation_removed: bool = False
    settings: dict[str, Any] = field(default_factory=dict)
    """The method's name and options."""
    notes: tuple[str, ...] = ()
    depth_drift: DepthDrift | None = None
    """The whole drift at each depth, if it changed while a stack was scanned. ``drift`` is its median."""
    dense: DenseField | None = None
    """What the pixels show between the beads too, if the frames were images."""
    frame: int | None = None
    """The number of ``after`` in its movie, if a reference was matched with a movie."""
    time: float | None = None
    """The time of that frame in seconds, if the movie states it."""

    def __post_init__(self) -> None:
        self.pairs = as_ints(self.pairs).reshape(-1, 2)
        self.confidence, self.drift = as_floats(self.confidence), as_floats(self.drift)
        if ((self.pairs < 0) | (self.pairs >= (len(self.before), len(self.after)))).any():
            raise InvalidInput("A pair names a row that its frame does not have. Remove it.")

    def __len__(self) -> int:
        return len(self.pairs)

    def __repr__(self) -> str:
        return f"<Matches: {len(self):,} pairs of {len(self.before):,} and {len(self.after):,} beads>"

    @property
    def _scale(self) -> Points:
        return self.before

    @property
    def axes(self) -> tuple[str, ...]:
        return self._scale.axes

    @property
    def spacing(self) -> tuple[float, ...] | None:
        """The physical size of a pixel of the first frame, if it is known."""
        return self._scale.spacing

    @property
    def unit(self) -> str | None:
        return self._scale.unit

    @property
    def sources(self) -> tuple[Path, ...]:
        """The files that were read, which no output may replace."""
        return self.before.sources + self.after.sources

    @property
    def matched_share(self) -> float:
        """The share of the smaller frame's beads that have a partner."""
        return len(self) / max(1, min(len(self.before), len(self.after)))

    @property
    def doubt(self) -> str | None:
        """Why the pairs should not be trusted, and what to try; ``None`` if there is no reason."""
        if self.failed:
            cause = (
                "Matching failed: hardly any beads move like their neighbours, so the frames seem unrelated."
            )
            if self.settings.get("correct_drift", True):
                return f"{cause} Check that they show the same place, with the same axes and spacing."
            return f"{cause} If the stage moved, turn correct_drift on."
        if self.convincing_share < _USUALLY_CONVINCING:
            return (
                f"Only {self.convincing_share:.0%} of the pairs move like their neighbours, so many may be "
                "false. The field method copes with more noise and larger displacements."
            )
        return None

    @cached_property
    def positions(self) -> Floats:
        """(k, 2|3): where each paired bead was before."""
        return self.before.physical[self.pairs[:, 0]]

    def drift_at(self, places: Floats) -> Floats:
        """Return the drift that was removed at (..., 2|3) places of the first frame."""
        if self.depth_drift is None:
            return np.broadcast_to(self.drift, places.shape)
        return self.depth_drift.at(places[..., 0])

    @cached_property
    def displacements(self) -> Floats:
        """(k, 2|3): ``after - before - drift``, unless :meth:`without_rotation` made this result."""
        if self.rotation_removed and len(self):
            ends, starts = (each - each.mean(axis=0) for each in (self._ends, self.positions))
            return as_floats(ends @ self.rotation - starts)
        return self._ends - self.positions - self.drift

    @cached_property
    def rotation(self) -> Floats:
        """The matrix of the rigid rotation that best carries the beads from before to after."""
        return best_rotation(self.positions, self._ends)

    @property
    def rotation_angle(self) -> float:
        """The size of :attr:`rotation` in degrees, from 0 to 180."""
        chord = np.linalg.norm(self.rotation - np.eye(len(self.axes))) / np.sqrt(8)
        return float(np.degrees(2 * np.arcsin(min(chord, 1.0))))

    def without_rotation(self) -> Self:
        """Return the same pairs, with the whole rigid motion of the beads taken out of the displacements."""
        return replace(self, rotation_removed=True)

    @property
    def _ends(self) -> Floats:
        """Where the paired beads went, with only one translation left of the drift."""
        return self.after.physical[self.pairs[:, 1]] - (self.drift_at(self.positions) - self.drift)

    @cached_property
    def table(self) -> Table:
        """One row a pair, with :meth:`columns`. It is of the input's type, or else a polars table."""
        return new_table(self.columns(), self.before.source_table)

    def columns(self) -> dict[str, NDArray[Any]]:
        """Return the rows, the position before, the displacement and the confidence of each pair."""
        columns: dict[str, NDArray[Any]] = {"before_row": self.pairs[:, 0], "after_row": self.pairs[:, 1]}
        columns |= dict(zip(self.axes, self.positions.T, strict=True))
        columns |= {f"d{axis}": steps for axis, steps in zip(self.axes, self.displacements.T, strict=True)}
        columns["confidence"] = self.confidence
        return self.with_frame(columns if self.channels is None else columns | {"channel": self.channels})

    def with_frame(self, columns: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        """Return ``columns``, led by the frame's number if these are the matches of a movie's frame."""
        return columns if self.frame is None else {"frame": np.full(len(columns["x"]), self.frame)} | columns

    def summary(self) -> list[str]:
        """Return a few lines that tell a person what was found."""
        lone = (
            f"{len(beads) - len(self):,} of {len(beads):,} beads {when}"
            for beads, when in ((self.before, "before"), (self.after, "after"))
        )
        lines = [
            f"{len(self):,} pairs; without a partner: {', '.join(lone)}",
            *self.notes,
            *filter(None, [self.doubt]),
        ]
        steps = self.displacements if self.dense is None else self.dense.displacements[self.dense.supported]
        if self.failed or not len(steps):
            return lines
        if self.channels is not None:
            counts = zip(*np.unique(self.channels, return_counts=True), strict=True)
            lines.append("pairs by channel: " + ", ".join(f"{name}: {count:,}" for name, count in counts))
        unknown = " pixels" if self.dense and not self.spacing else " (unit unknown)"
        unit = f" {self.unit}".replace(" um", " µm") if self.unit else unknown
        lengths = np.linalg.norm(steps, axis=1)
        lines.append(f"displacement: median {np.median(lengths):.3g}, largest {lengths.max():.3g}{unit}")
        if self.dense is not None:
            floor = ", ".join(
                f"{axis} {each:.2g}" for axis, each in zip(self.axes, self.dense.noise_floor, strict=True)
            )
            lines.append(f"noise floor: {floor}{unit}")
            lines.append(
                f"the aligned images correlate by {self.dense.agreement:.2f}, and support "
                f"{self.dense.supported.mean():.1%} of the field"
            )
        drift = ", ".join(f"{axis} {shift:.3g}" for axis, shift in zip(self.axes, self.drift, strict=True))
        lines.append("drift: not corrected" if self.at_rest is None else f"drift: {drift}{unit} (removed)")
        if self.depth_drift is not None:
            ranges = zip(self.axes, self.depth_drift.shifts.T, strict=True)
            spans = ", ".join(f"{axis} {each.min():.3g} to {each.max():.3g}" for axis, each in ranges)
            lines.append(f"the drift changes with depth: {spans}{unit} (removed)")
        if self.at_rest is False:
            lines.append("no part of the sample is at rest, so drift cannot be told from displacement")
        fate = "removed" if self.rotation_removed else "left in"
        return [*lines, f"rotation: {self.rotation_angle:.2f} degrees ({fate})"]

    def save(self, path: str | PathLike[str], format: str | None = None) -> None:
        """Write the matches, whole or not at all, as a table or for ParaView (``.vtk``)."""
        from kinlink.formats.tables.match_table import save_matches  # a convenience, as in Tracks.save

        save_matches(self, path, format)
