"""What the page's viewer draws: places by frame, their colours, and the links to look at first."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Bools, Floats, Ints, sort_into_runs
from kinlink.core.search import Forest

Content = dict[str, Any]
"""JSON values and arrays, under the names that the scripts in ``assets`` read."""

N_DOUBTS = 100
_RIVALS = 20
_SEPARATIONS_AROUND_A_DOUBT = 3.0


@dataclass(frozen=True)
class Scene:
    """All the points of a result, in physical units. The page draws some or all of them."""

    positions: Floats
    frames: Ints
    movies: Ints
    """Each point's movie. The page shows one at a time."""
    unit: str

    @cached_property
    def _by_frame(self) -> tuple[Ints, Ints]:
        return sort_into_runs(self.frames)

    @cached_property
    def frame_numbers(self) -> Ints:
        """The frames that have points. The page's slider counts these."""
        order, starts = self._by_frame
        return self.frames[order[starts[:-1]]]

    @cached_property
    def frame_places(self) -> Ints:
        """Each point's place in ``frame_numbers``."""
        return np.searchsorted(self.frame_numbers, self.frames)

    @cached_property
    def has_earlier(self) -> Bools:
        """Whether a point's movie has a frame before it, to which it could link."""
        return self._is_past_lowest(self.frames)

    @cached_property
    def has_later(self) -> Bools:
        return self._is_past_lowest(-self.frames)

    def _is_past_lowest(self, values: Ints) -> Bools:
        least = np.full(self.movies.max(initial=0) + 1, values.max(initial=0))
        np.minimum.at(least, self.movies, values)
        return values > least[self.movies]

    @cached_property
    def separation(self) -> float:
        """The median distance from a point to its nearest neighbour in the middle frame, or 0 for none."""
        order, starts = self._by_frame
        if len(order) == 0:
            return 0.0
        middle = (len(starts) - 1) // 2
        rows = order[starts[middle] : starts[middle + 1]]
        forest = Forest.of(self.positions[rows[self.movies[rows] == self.movies[rows[0]]]])
        squared = forest.nearest(forest.positions[:: len(forest) // 10_000 + 1], 2)[1][:, 1]
        return float(np.sqrt(np.median(squared))) if len(forest) > 1 else 0.0

    @cached_property
    def _box(self) -> tuple[Floats, Floats]:
        """The centre and sides of a box that one wild coordinate cannot stretch."""
        if len(self.positions) == 0:
            return np.zeros(self.positions.shape[1]), np.zeros(self.positions.shape[1])
        low, high = np.quantile(self.positions[:: len(self.positions) // 50_000 + 1], [0.01, 0.99], axis=0)
        axes, slack = self.positions.T, (high - low).max()
        low = np.array([axis[axis >= limit].min() for axis, limit in zip(axes, low - slack, strict=True)])
        high = np.array([axis[axis <= limit].max() for axis, limit in zip(axes, high + slack, strict=True)])
        return (low + high) / 2, high - low

    def surroundings(self, rows: Ints, radii: Floats) -> Ints:
        """Return ``rows`` and the points that lie around each, without which a link cannot be judged."""
        moments = self.movies * len(self.frame_numbers) + self.frame_places
        candidates = np.flatnonzero(np.isin(moments, moments[rows]))
        forest = Forest.of(self.positions[candidates], moments[candidates])
        found, _ = forest.nearest(self.positions[rows], _RIVALS, radii, forest.index_of_group(moments[rows]))
        return np.concatenate((rows, candidates[forest.rows[found[found >= 0]]]))

    def in_frame_order(self, drawn: Bools) -> Ints:
        order = self._by_frame[0]
        return order[drawn[order]]

    def radius_around(self, steps: Floats) -> Floats:
        """How far around a link of each length the page shows."""
        least = _SEPARATIONS_AROUND_A_DOUBT * self.separation or self._box[1].max() / 20 or 1.0
        return np.maximum(1.5 * steps, least)

    def content(self, rows: Ints) -> Content:
        """Describe the drawn ``rows``, which are in frame order."""
        centre, size = self._box
        return {
            "positions": as_xyz(self.positions[rows] - centre).astype(np.float32),
            "centre": as_xyz(centre).tolist(),
            "size": as_xyz(size).tolist(),
            "is3d": bool(as_xyz(size)[2] > 0),
            "unit": self.unit,
            "separation": self.separation or float(size.max()) or 1.0,
            "frames": self.frame_numbers.astype(float),
            "frameStarts": self.starts(self.frames[rows]),
        }

    def starts(self, sorted_frames: Ints) -> Ints:
        """Return where each frame begins in ``sorted_frames``, and where the last one ends."""
        return np.append(np.searchsorted(sorted_frames, self.frame_numbers), len(sorted_frames))

    def focus(self, earlier: int, later: int, radius: float) -> Content:
        """Describe where and when to look for a link between two rows."""
        frames = self.frame_places[[earlier, later]].tolist()
        centre = as_xyz(self.positions[[earlier, later]].mean(axis=0) - self._box[0]).tolist()
        return {
            "earlierFrame": frames[0],
            "frame": frames[1],
            "movie": int(self.movies[later]),
            "centre": centre,
            "radius": radius,
        }


def as_xyz(vectors: Floats) -> Floats:
    """Turn (z,) y, x on the last axis into x, y, z."""
    turned = np.zeros((*vectors.shape[:-1], 3))
    turned[..., : vectors.shape[-1]] = vectors[..., ::-1]
    return turned


def lowest(values: Floats) -> Ints:
    """Return the places of the ``N_DOUBTS`` lowest values, lowest first, leaving out NaN."""
    places = (
        np.argpartition(values, N_DOUBTS)[:N_DOUBTS] if len(values) > N_DOUBTS else np.arange(len(values))
    )
    places = places[~np.isnan(values[places])]
    return places[np.lexsort((places, values[places]))]


def colouring(
    name: str, palette: Literal["category", "amount", "signed", "trust"], values: NDArray[Any]
) -> Content:
    """Describe one entry of the colour menu, with a value for each drawn row and NaN for none."""
    known = values[np.isfinite(values)]
    low, high = 0.0, 1.0
    if palette == "amount" and len(known):
        low, high = np.quantile(known, [0, 0.995]).tolist()
        low = 0.0 if 0 < low < high / 20 else low
    elif palette == "signed" and len(known):
        high = float(np.quantile(np.abs(known), 0.99))
        low = -high
    return {"name": name, "palette": palette, "values": values.astype(np.float32), "low": low, "high": high}
