"""Squared displacements summed by track and lag, and the straight line through their means."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from kinlink.analysis.paths import Paths
from kinlink.core.arrays import Floats, Ints
from kinlink.core.errors import InvalidOption
from kinlink.core.kernel import kernel
from kinlink.core.parallel import checkpoint, slices

MAX_CELLS = 100_000_000
"""The most pairs of a track and a lag that are summed at once."""

_PAIRS_A_CALL = 1 << 26  # a tenth of a second at most, so that Ctrl-C is heard
# What Fourier transforms cost: so many pairs for each frame, and so many frames for each call.
_PAIRS_A_SPECTRAL_FRAME = 150
_SPECTRAL_OVERHEAD = 1000


@dataclass(frozen=True)
class LagSums:
    """One entry for each track and lag, in frames, that has a pair of detections."""

    n_tracks: int
    tracks: Ints
    lags: Ints
    n_pairs: Ints
    squared: Floats

    @classmethod
    def of(cls, paths: Paths, max_lag: int) -> Self:
        """Sum over all pairs within each track. Lags count frames, so a gap only leaves pairs out."""
        spans = paths.frames[paths.lasts] - paths.frames[paths.firsts]
        max_lag = min(int(max_lag), int(spans.max(initial=0)))
        widths = np.minimum(spans, max_lag)
        if (n_cells := int(widths.sum())) > MAX_CELLS:
            raise InvalidOption(
                f"Lags up to {max_lag:,} make {n_cells:,} values, past {MAX_CELLS:,}. Ask for fewer."
            )
        offsets = np.cumsum(widths) - widths
        n_pairs, squared = np.zeros(n_cells, np.int64), np.zeros(n_cells)
        axes = np.zeros((3, len(paths.rows)))
        axes[-paths.positions.shape[1] :] = paths.positions.T
        sizes = np.diff(paths.starts)
        is_long = sizes * np.minimum(sizes, widths) > _PAIRS_A_SPECTRAL_FRAME * (
            spans + widths + _SPECTRAL_OVERHEAD
        )
        for track in np.flatnonzero(is_long):
            checkpoint()
            rows, own = (
                slice(*paths.starts[track : track + 2]),
                slice(offsets[track], offsets[track] + widths[track]),
            )
            n_pairs[own], squared[own] = _by_spectra(paths.positions[rows], paths.frames[rows], widths[track])
        layout = paths.track_ids, paths.starts, np.where(is_long, -1, offsets)
        for part in slices(len(paths.rows), max(1, _PAIRS_A_CALL // (max_lag + 1))):
            checkpoint()
            _add_pairs(axes, paths.frames, layout, max_lag, part.start, part.stop, n_pairs, squared)
        cells = np.flatnonzero(n_pairs)
        tracks = np.repeat(np.arange(len(paths)), widths)[cells]
        return cls(len(paths), tracks, cells - offsets[tracks] + 1, n_pairs[cells], squared[cells])

    @property
    def means(self) -> Floats:
        return self.squared / self.n_pairs

    def pooled(self) -> LagSums:
        """Return the sums of all tracks as if they were one."""
        n_pairs = np.bincount(self.lags, self.n_pairs).astype(np.int64)
        lags = np.flatnonzero(n_pairs)
        return LagSums(1, np.zeros_like(lags), lags, n_pairs[lags], _sums(self.lags, self.squared, 0)[lags])

    def lines(self) -> tuple[Floats, Floats]:
        """Return each track's least-squares slope, per frame, and offset; NaN with fewer than two lags.

        A mean weighs as much as it has pairs.
        """
        has_line = np.bincount(self.tracks, minlength=self.n_tracks) >= 2
        return weighted_lines(
            lambda values: np.where(has_line, _sums(self.tracks, values, self.n_tracks), np.nan),
            self.lags,
            self.n_pairs.astype(float),
            self.squared,
        )


def weighted_lines(
    add_up: Callable[[Floats], Floats], lags: Ints, weights: Floats, squared: Floats
) -> tuple[Floats, Floats]:
    """Return slopes and offsets of ``squared / weights`` over ``lags``. ``add_up`` sums a line's terms."""
    total, lag, lag_squared, value, product = map(
        add_up, (weights, weights * lags, weights * lags**2, squared, squared * lags)
    )
    slopes = (total * product - lag * value) / (total * lag_squared - lag**2)
    return slopes, (value - slopes * lag) / total


def _sums(groups: Ints, values: Floats, n_groups: int) -> Floats:
    return np.bincount(groups, values, n_groups).astype(np.float64, copy=False)


def _by_spectra(positions: Floats, frames: Ints, n_lags: int) -> tuple[Floats, Floats]:
    """Return one track's pairs and squared displacements by lag, in n log n time.

    (a - b)² is a² + b² - 2ab, and the sum of each term is a correlation of signals that are 0 in gaps.
    """
    from scipy.fft import next_fast_len  # slow to import, and seldom needed

    centred = np.ascontiguousarray(positions.T)
    centred = centred - centred.mean(axis=1, keepdims=True)
    signals = np.zeros(
        (2 + len(centred), length := next_fast_len(frames[-1] - frames[0] + 1 + n_lags, real=True))
    )
    signals[:, frames - frames[0]] = np.vstack((np.ones(len(frames)), (centred**2).sum(axis=0), centred))
    seen, squares, *axes = np.fft.rfft(signals)
    products = (seen * squares.conj()).real - sum((axis * axis.conj()).real for axis in axes)
    n_pairs, squared = np.fft.irfft([seen * seen.conj(), 2 * products], length)[:, 1 : n_lags + 1]
    return np.rint(n_pairs), np.maximum(squared, 0)


@kernel
def _add_pairs(
    axes: Floats,
    frames: Ints,
    layout: tuple[Ints, Ints, Ints],
    max_lag: int,
    first: int,
    stop: int,
    n_pairs: Ints,
    squared: Floats,
) -> None:
    """Add the pairs that begin from ``first`` up to ``stop``. An offset of -1 skips a track."""
    track_ids, starts, offsets = layout
    zs, ys, xs = axes[0], axes[1], axes[2]
    reach = first
    for one in range(first, stop):
        track, frame = track_ids[one], frames[one]
        if offsets[track] < 0:
            continue
        reach = max(reach, one)
        while reach < starts[track + 1] and frames[reach] - frame <= max_lag:
            reach += 1
        z, y, x = zs[one], ys[one], xs[one]
        # Unsigned indices skip the test for wrapping around, so that the loop without gaps is vectorised.
        following, cells = np.uint64(one + 1), np.uint64(offsets[track])
        if frames[reach - 1] - frame == reach - 1 - one:
            for step in range(np.uint64(reach - 1 - one)):
                at = following + step
                squared[cells + step] += (zs[at] - z) ** 2 + (ys[at] - y) ** 2 + (xs[at] - x) ** 2
                n_pairs[cells + step] += 1
        else:
            for other in range(following, np.uint64(reach)):
                cell = cells + np.uint64(frames[other] - frame - 1)
                squared[cell] += (zs[other] - z) ** 2 + (ys[other] - y) ** 2 + (xs[other] - x) ** 2
                n_pairs[cell] += 1
