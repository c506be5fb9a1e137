"""Opens the images of a match: a reference, and the frames that are compared with it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from kinlink.core.dense_field import FrameImage
from kinlink.core.errors import InvalidInput, InvalidOption
from kinlink.core.points import Points, Spacing
from kinlink.detection.detector import Plan
from kinlink.detection.options import Detection
from kinlink.detection.spots.finder import SpotFinder
from kinlink.formats.images.movie import ImageSource, Movie, open_movie
from kinlink.formats.images.pixels import UNKNOWN, Image, in_memory
from kinlink.formats.images.sources import images_of
from kinlink.formats.reading import spelled
from kinlink.matching.frames import join_channels
from kinlink.matching.pixels.fit import fit_pixels

_SAME_SIZE = 1e-5  # files round their voxel sizes differently


@dataclass(frozen=True, eq=False)
class BeadImage:
    """One channel of one frame. It keeps its pixels, since its beads are found only when asked for."""

    movie: Movie
    place: int
    pixels: Image
    asked: Detection
    spacing: Spacing | None
    reference: BeadImage | None = None
    """The image whose spot size this one shares. Else the beads of only one frame may be split."""

    @classmethod
    def of(
        cls,
        movie: Movie,
        place: int,
        asked: Detection,
        spacing: Spacing | None,
        reference: Self | None = None,
    ) -> Self:
        return cls(movie, place, movie.read(place), asked, spacing, reference)

    @cached_property
    def outline(self) -> Points:
        corners = np.outer([0.0, 1.0], self.movie.shape)
        sources = tuple(path.resolve() for path in self.movie.pixels.files)
        outline = Points(corners, np.zeros(2, np.int64), spacing=self.movie.spacing, sources=sources)
        outline = outline.with_spacing(self.spacing)
        return replace(outline, unit="um" if outline.spacing else None)

    @property
    def image(self) -> FrameImage:
        sizes = self.outline.spacing or (1.0,) * self.pixels.ndim
        n_channels = 1 if self.movie.pixels.is_photo else self.movie.length("C")
        return FrameImage(self._read, sizes, (self.movie.channel or 0) if n_channels > 1 else 0, n_channels)

    def _read(self, channel: int) -> Image:
        if channel == self.image.channel:
            return self.pixels
        return replace(self.movie, channel=channel).read(self.place)

    @cached_property
    def _plan(self) -> Plan:
        asked, held = self.asked, in_memory(self.pixels)
        if self.reference and self.reference.outline.spacing == self.outline.spacing:
            find = self.reference._plan.find
            if isinstance(find, SpotFinder):
                asked = replace(asked, size=find.widths[-self.pixels.ndim :], dark=find.dark)
        space = self.movie.space
        pixels = replace(self.movie.pixels, shape=held.shape, axes=space, part=held.part, numbers=None)
        return Plan.of(replace(self.movie, pixels=pixels, axes=space, channel=0), asked, self.spacing)

    @cached_property
    def beads(self) -> Points:
        return self._plan.run()

    @property
    def spot_size(self) -> float:
        find = self._plan.find
        widths = find.widths[-self.pixels.ndim :] if isinstance(find, SpotFinder) else 1.0
        return float(np.multiply(widths, self.image.spacing).max())


@dataclass(frozen=True, eq=False)
class Channels:
    """The images of one frame, under the name ``None`` if there is just one."""

    named: dict[str | None, BeadImage]

    @property
    def images(self) -> list[FrameImage]:
        return [each.image for each in self.named.values()]

    @property
    def outline(self) -> Points:
        outlines = [each.outline for each in self.named.values()]
        return replace(outlines[0], sources=tuple(path for each in outlines for path in each.sources))

    @cached_property
    def beads(self) -> Points:
        if None in self.named:
            return self.named[None].beads
        return join_channels({str(name): each.beads for name, each in self.named.items()})

    @property
    def spot_size(self) -> float:
        return max(each.spot_size for each in self.named.values())

    def shares_pixels_with(self, other: Channels) -> bool:
        """Whether all have one voxel size, and the channels of a frame one shape."""
        sizes = np.array([each.spacing for each in self.images + other.images])
        shapes = [{each.pixels.shape for each in side.named.values()} for side in (self, other)]
        return np.allclose(sizes, sizes[0], _SAME_SIZE, 0) and all(len(each) == 1 for each in shapes)


@dataclass(frozen=True)
class Comparison:
    """A reference, and the movie whose frames at ``places`` are compared with it."""

    reference: BeadImage
    movie: Movie
    places: range

    @classmethod
    def of(
        cls,
        before: ImageSource,
        after: ImageSource | None,
        spacing: Spacing | None,
        options: Mapping[str, Any],
        check: Callable[[Points], object],
    ) -> Self:
        """Without ``after``, the first page of ``before`` is the reference for the rest."""
        asked = Detection.of(options)
        if after is None:
            references = movies = [_as_pages(each) for each in _channels(before, asked, timed=True)]
        else:
            references = _channels(before, asked, timed=False)
            flat = references[0].space == "YX"
            movies = [_planes_as_time(each) if flat else each for each in _channels(after, asked, timed=flat)]
            if len(references[0]) > 1:
                raise InvalidInput(
                    f"{references[0].name} holds {len(references[0])} time points. Give the reference, "
                    "then the movie; or the movie alone, to compare its first frame with the rest."
                )
        if asked.frame_interval is not None:
            movies = [
                replace(each, pixels=replace(each.pixels, interval=asked.frame_interval)) for each in movies
            ]
        choices = [
            cls(BeadImage.of(reference, 0, asked, spacing), movie, range(after is None, len(movie)))
            for reference in references
            for movie in movies
            if reference.channel == movie.channel or len(references) != len(movies) or len(movies) == 1
        ]
        check(choices[0].reference.outline)
        return choices[0] if len(choices) == 1 else max(choices, key=cls._agreement)

    def __iter__(self) -> Iterator[BeadImage]:
        reference = self.reference
        return (
            BeadImage.of(self.movie, place, reference.asked, reference.spacing, reference)
            for place in self.places
        )

    def _agreement(self) -> float:
        """The beads are in the channel whose frames agree best, over the most of the image."""
        if self.movie.space != self.reference.movie.space:
            return 0.0
        dense = fit_pixels([(self.reference.image, next(iter(self)).image)]).dense
        return float(dense.agreement * dense.supported.mean())


def _channels(source: ImageSource, asked: Detection, timed: bool) -> list[Movie]:
    """Return the channel that was asked for, or else every one that may hold the beads."""
    options: dict[str, Any] = {"series": asked.series, "labels": bool(asked.wants_labels), "timed": timed}
    options["axes"] = asked.axes and _own_axes(source, asked.axes.upper())
    try:
        return [open_movie(source, channel=asked.channel, **options)]
    except InvalidOption:
        if asked.channel is not None or asked.wants_labels:
            raise
    first = open_movie(source, channel=0, **options)
    return [replace(first, channel=channel) for channel in range(first.length("C"))]


def _own_axes(source: ImageSource, axes: str) -> str:
    """One set of axes serves a reference and a movie, of which only the movie has a T."""
    shape = images_of(source, False)[0].shape
    other = axes.replace("T", "") if "T" in axes else "T" + axes
    lengths = len(shape), sum(n > 1 for n in shape)
    return other if len(axes) not in lengths and len(other) in lengths else axes


def _planes_as_time(movie: Movie) -> Movie:
    """ImageJ saves the pages of a plain stack as slices, whatever they are."""
    if len(movie) > 1 or movie.space == "YX":
        return movie
    return replace(movie, axes=movie.axes.replace("T", UNKNOWN).replace("Z", "T"))


def _as_pages(movie: Movie) -> Movie:
    movie = _planes_as_time(movie) if movie.length("Z") == 2 else movie
    if len(movie) == 1:
        remedy = f", or {spelled('axes')} TYX if its planes are time" if movie.space == "ZYX" else ""
        raise InvalidInput(f"{movie.name} is one frame of shape {movie.shape}. Give a second one{remedy}.")
    return movie
