"""Nuclei as masks: measured like the objects of a label image, and segmented again for their outlines."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Self

from kinlink.core.points import Origin
from kinlink.detection.labels import LabelFinder
from kinlink.detection.nuclei.segmenter import Segmenter
from kinlink.detection.spots.finder import Found
from kinlink.formats.images.movie import Movie
from kinlink.formats.images.pixels import Image, Reader


@dataclass(frozen=True, kw_only=True)
class NucleusFinder(LabelFinder):
    """Segments a frame and measures its nuclei: in the frame itself, unless it is given channels."""

    segmenter: Segmenter

    def __call__(self, frame: Image) -> Found:
        measurer = self if self.channels else replace(self, channels={"": lambda: frame})
        return LabelFinder.__call__(measurer, self.segmenter(frame))


@dataclass(frozen=True, eq=False)
class SegmentedMovie(Movie):
    """A movie of nuclei that reads as their labels."""

    images: Movie = field(kw_only=True)
    segmenter: Segmenter = field(kw_only=True)

    @classmethod
    def of(cls, movie: Movie, segmenter: Segmenter) -> Self:
        alike = {each.name: getattr(movie, each.name) for each in fields(Movie)}
        return cls(**alike, images=movie, segmenter=segmenter)

    def reader(self, place: int) -> Reader:
        return partial(_segmented, self.images.reader(place), self.segmenter)


class NucleusOrigin(Origin):
    """An image whose nuclei are segmented again when a saved result needs their masks."""

    def masks_in(self, movie: Movie) -> Movie:
        segmenter = Segmenter(**self.segmenter or {})
        return SegmentedMovie.of(movie, replace(segmenter, radii=tuple(segmenter.radii)))


def _segmented(read: Reader, segment: Callable[[Image], Image]) -> Image:
    return segment(read())
