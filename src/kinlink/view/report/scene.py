"""What the page's viewer draws: places by frame, and their colours."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Bools, Floats, Ints, group_by, sort_into_runs
from kinlink.core.neighbours import nearest_rows, neighbour_distance
from kinlink.core.points import PIXELS, Points

type Content = dict[str, Any]
"""JSON values and arrays, under the names that the scripts in ``assets`` read."""

NO_UNIT = "unit unknown"
_NEIGHBOURS_DRAWN = 20  # around each listed object, in a sample
_POINTS_FOR_A_BOX = 50_000
_BULK = (0.01, 0.99)  # the quantiles between which points are surely no strays
_TOP_OF_SCALE = 0.995  # a quantile, so that a few extreme values do not wash out the colours
_NEARLY_ZERO = 0.05  # of the top of a scale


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
    def moments(self) -> Ints:
        """Each point's frame, numbered so that no two movies share one."""
        return self.movies * len(self.frame_numbers) + self.frame_places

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

    def in_next_frame(self, rows: Ints) -> Ints:
        """Return some point of the frame after each of ``rows``, which all have one."""
        moments, firsts = self._first_of_each_moment
        return firsts[np.searchsorted(moments, self.moments[rows], side="right")]

    @cached_property
    def _first_of_each_moment(self) -> tuple[Ints, Ints]:
        return np.unique(self.moments, return_index=True)

    @cached_property
    def separation(self) -> float:
        """The usual distance between neighbours, or 0 if no point has one."""
        return neighbour_distance(self.positions, self.moments)

    @cached_property
    def _boxes(self) -> Floats:
        """(movies, 2, axes): each movie's centre, from which the page counts positions, and sides."""
        order, starts = group_by(self.movies, int(self.movies.max(initial=0)) + 1)
        return np.array([_box(self.positions[rows]) for rows in np.split(order, starts[1:-1])])

    def on_page(self, positions: Floats, movies: Ints | int) -> Floats:
        return as_xyz(positions - self._boxes[movies, 0])

    def length(self, value: float) -> str:
        return f"{value:.3g} {self._unit_after_number}"

    @property
    def _unit_after_number(self) -> str:
        return f"({NO_UNIT})" if self.unit == NO_UNIT else self.unit

    def surroundings(self, rows: Ints) -> Ints:
        """Return ``rows`` and the points that lie around each, without which a link cannot be judged."""
        places, moments = self.positions[rows], self.moments[rows]
        found = nearest_rows(self.positions, self.moments, places, moments, _NEIGHBOURS_DRAWN)[0]
        return np.concatenate((rows, found[found >= 0]))

    def in_frame_order(self, drawn: Bools) -> Ints:
        order = self._by_frame[0]
        return order[drawn[order]]

    def content(self, rows: Ints) -> Content:
        """Describe the drawn ``rows``, which are in frame order."""
        boxes = as_xyz(self._boxes)
        return {
            "positions": self.on_page(self.positions[rows], self.movies[rows]).astype(np.float32),
            "boxes": [{"centre": centre, "size": size} for centre, size in boxes.tolist()],
            "is3d": bool(boxes[:, 1, 2].any()),
            "unit": self._unit_after_number,
            "separation": self.separation or float(boxes[:, 1].max()) or 1.0,
            "frames": self.frame_numbers.astype(float),
            "frameStarts": self.starts(self.frames[rows]),
        }

    def starts(self, sorted_frames: Ints) -> Ints:
        """Return where each frame begins in ``sorted_frames``, and where the last one ends."""
        return np.append(np.searchsorted(sorted_frames, self.frame_numbers), len(sorted_frames))

    def around(self, rows: list[int], margin: float) -> tuple[Floats, float]:
        """Return the centre and radius of a close-up of ``rows``."""
        places = self.positions[rows]
        centre = (places.min(axis=0) + places.max(axis=0)) / 2
        return centre, float(np.linalg.norm(places - centre, axis=1).max()) + margin or 1.0

    def close_up(self, rows: list[int], margin: float) -> Content:
        """Describe where to look for ``rows``, which are of one movie."""
        (centre, radius), movie = self.around(rows, margin), int(self.movies[rows[0]])
        return {"movie": movie, "centre": self.on_page(centre, movie).tolist(), "radius": radius}


def unit_of(points: Points) -> str:
    """Return the unit of physical lengths as a reader should see it."""
    in_pixels = points.spacing is None and points.origin is not None
    return {"um": "µm", PIXELS: "pixels"}.get(points.unit or "", points.unit) or (
        "pixels" if in_pixels else NO_UNIT
    )


def as_xyz(vectors: Floats) -> Floats:
    """Turn (z,) y, x on the last axis into x, y, z."""
    turned = np.zeros((*vectors.shape[:-1], 3))
    turned[..., : vectors.shape[-1]] = vectors[..., ::-1]
    return turned


def colouring(
    name: str, palette: Literal["category", "amount", "signed", "trust"], values: NDArray[Any], unit: str = ""
) -> Content:
    """Describe one entry of the colour menu, with a value for each drawn row and NaN for none."""
    known = values[np.isfinite(values)]
    low, high = 0.0, 100.0  # of trust, in percent
    if palette == "amount" and len(known):
        low, high = float(known.min()), float(np.quantile(known, _TOP_OF_SCALE, method="higher"))
        low = 0.0 if 0 < low < _NEARLY_ZERO * high else low
    elif palette == "signed" and len(known):
        high = float(np.quantile(np.abs(known), _TOP_OF_SCALE, method="higher"))
        low = -high
    return {
        "name": name,
        "unit": unit,
        "palette": palette,
        "values": values.astype(np.float32),
        "low": low,
        "high": high,
        "clipped": [bool((known < low).any()), bool((known > high).any())],
    }


def _box(positions: Floats) -> tuple[Floats, Floats]:
    """Return the centre and sides of a box that one wild coordinate cannot stretch."""
    if len(positions) == 0:
        return np.zeros(positions.shape[1]), np.zeros(positions.shape[1])
    low, high = np.quantile(positions[:: len(positions) // _POINTS_FOR_A_BOX + 1], _BULK, axis=0)
    axes, slack = positions.T, (high - low).max()
    low = np.array([axis[axis >= limit].min() for axis, limit in zip(axes, low - slack, strict=True)])
    high = np.array([axis[axis <= limit].max() for axis, limit in zip(axes, high + slack, strict=True)])
    return (low + high) / 2, high - low
