"""Matches two images: the pixels give the displacement, and the beads are paired along it."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, as_floats
from kinlink.core.dense_field import DenseField, FrameImage
from kinlink.core.errors import InvalidInput
from kinlink.core.matches import Matches, best_rotation
from kinlink.core.parallel import running, worker_count
from kinlink.core.points import Points
from kinlink.matching.drift_options import Drift
from kinlink.matching.field.method import Field
from kinlink.matching.frames import Frame, read_channels
from kinlink.matching.matcher import Matcher
from kinlink.matching.nearby import Nearby
from kinlink.matching.pixels.fit import PixelFit, fit_pixels
from kinlink.matching.pixels.registration import KnownPairs
from kinlink.matching.pixels.sampling import sample

_MISMATCHED = 0.001  # the share of the image from which the beads are asked for a better start
_GIVING_WAY = 0.1  # the correlation that a field can gain by following dirt and stray beads
_TOLERANCE = 1.5  # spot sizes, within which a partner must lie of where the pixels put it
_BORNE_OUT = 0.6  # the share of the beads' own pairs that the pixels must agree with
_RESOLVED, _BORNE_OUT_IF_RESOLVED = 0.85, 0.95  # in a stack, distinct beads reach closer to a cell
_STILL = 1.0  # pixels
_DRIFT_SAMPLE = 5000


class BeadImages(Protocol):
    """The channels of one frame. Their beads are found when first asked for."""

    @property
    def images(self) -> Sequence[FrameImage]: ...
    @property
    def outline(self) -> Points:
        """Two opposite corners, with the spacing, unit and sources that the beads have."""

    @property
    def beads(self) -> Points: ...
    @property
    def spot_size(self) -> float:
        """The largest standard deviation of a spot, as a physical length."""


def match_images(before: BeadImages, after: BeadImages, method: Field, told: Floats | None) -> Matches:
    """Where the pixels alone leave a part unexplained, the pairs of ``method`` give them a second start.

    If the pixels then contradict those pairs, the beads do not move as one gel, and the pairs are returned.
    """
    channels = list(zip(before.images, after.images, strict=True))
    cell = method.mask if len(before.outline.axes) == 3 else None
    fit = fit_pixels(channels, cell)
    if fit.failed or fit.mismatched > _MISMATCHED:
        paired = _pair(before.beads, after.beads, method, told)
        if not paired.failed:
            starts, ends = (
                each.beads.physical[rows] for each, rows in zip((before, after), paired.pairs.T, strict=True)
            )
            spacing = channels[0][0].spacing
            second = fit_pixels(channels, cell, KnownPairs(starts / spacing, ends / spacing))
            is_flawed = fit.flaws.caution > 0 and not fit.failed
            if second.dense.agreement > fit.dense.agreement + _GIVING_WAY * is_flawed:
                fit = second
            resolved = len(spacing) == 3 and paired.matched_share > _RESOLVED
            least = _BORNE_OUT_IF_RESOLVED if resolved else _BORNE_OUT
            misses = np.linalg.norm(sample(fit.dense, starts)[0] - (ends - starts), axis=1)
            borne_out = np.mean(misses < _TOLERANCE * before.spot_size) >= least
            if not borne_out and not _is_dirt((ends - starts) / spacing, fit):
                note = "the pixels could not follow all the beads, so each step is measured on its own bead"
                return replace(paired, notes=(*paired.notes, note))
        elif fit.failed:
            return paired
    return ImageMatches(before, after, method, fit.dense, _drift(fit, method, told))


def _is_dirt(steps: Floats, fit: PixelFit) -> bool:
    """Dirt that outshines the beads is detected in their place. Its ``steps``, in pixels, are then none."""
    has_dirt = fit.flaws.clean is not None and not fit.failed
    return has_dirt and bool(np.median(np.linalg.norm(steps, axis=1)) < _STILL)


def _pair(before: Points, after: Points, method: Matcher, told: Floats | None) -> Matches:
    """An image in which no beads can be told has no pairs, which is no error."""
    try:
        if len(before) and len(after):
            one, other = (
                Frame.of(each, read_channels(each, method.channel_column)) for each in (before, after)
            )
            return method.compare(one, other, told)
    except InvalidInput:
        pass
    return Matches(before, after, np.empty(0, np.int64), np.empty(0), np.zeros(len(before.axes)), failed=True)


def _drift(fit: PixelFit, method: Field, told: Floats | None) -> Drift:
    if not method.correct_drift:
        return Drift(np.zeros(len(fit.dense.shape)))
    nodes = np.flatnonzero(fit.dense.supported)
    nodes = np.random.default_rng(0).choice(nodes, min(len(nodes), _DRIFT_SAMPLE), replace=False)
    index = np.unravel_index(nodes, fit.dense.shape)
    places = fit.dense.origin + fit.dense.step * np.transpose(index)
    return method.refine_drift(as_floats(places), fit.dense.displacements[index], told)


class ImageMatches(Matches):
    """Each pair's step is that of :attr:`dense`. The beads are found only when they or the pairs are used."""

    dense: DenseField

    def __init__(
        self, before: BeadImages, after: BeadImages, method: Field, raw: DenseField, drift: Drift
    ) -> None:
        self._frames, self._method, self._raw, self._workers = (before, after), method, raw, worker_count()
        self.drift, self.at_rest, self.depth_drift = drift
        self.dense, self.settings = raw.minus(drift.at(raw.positions)), method.settings()

    def __repr__(self) -> str:
        return f"<Matches from images: {self.dense.supported.mean():.0%} of the first is supported>"

    @property
    def _scale(self) -> Points:
        return self._frames[0].outline

    @property
    def sources(self) -> tuple[Path, ...]:
        return self._frames[0].outline.sources + self._frames[1].outline.sources

    @cached_property
    def _paired(self) -> Matches:
        with running(self._workers):
            before, after = (each.beads for each in self._frames)
            steps = sample(self._raw, before.physical)[0]
            lengths = np.linalg.norm(steps - self.drift_at(before.physical), axis=1)
            rows = np.flatnonzero(lengths < (self._method.max_displacement or np.inf))
            moved = replace(before.take(rows), positions=(before.physical + steps)[rows], spacing=None)
            nearby = Nearby(
                max_displacement=_TOLERANCE * self._frames[0].spot_size,
                channel_column=self._method.channel_column,
            )
            found = _pair(moved, after, nearby, None)
        return replace(
            found, before=before, pairs=np.column_stack((rows[found.pairs[:, 0]], found.pairs[:, 1]))
        )

    def __getattr__(self, name: str) -> Any:
        if name in ("before", "after", "pairs", "confidence"):
            return getattr(self._paired, name)
        raise AttributeError(name)

    @cached_property
    def channels(self) -> NDArray[Any] | None:  # type: ignore[override]
        return self._paired.channels

    @cached_property
    def displacements(self) -> Floats:
        return sample(self.dense, self.positions)[0]

    @cached_property
    def rotation(self) -> Floats:
        starts = self.dense.positions[self.dense.supported]
        return best_rotation(starts, starts + self.dense.displacements[self.dense.supported])

    def without_rotation(self) -> Self:
        if self.rotation_removed:
            return self
        starts, supported = self.dense.positions, self.dense.supported
        ends = starts + self.dense.displacements
        steps = (ends - ends[supported].mean(axis=0)) @ self.rotation - (
            starts - starts[supported].mean(axis=0)
        )
        turned = copy(self)
        turned.dense, turned.rotation_removed = self.dense.mapped(steps, self.rotation.T), True
        for name in ("displacements", "table"):
            vars(turned).pop(name, None)
        return turned
