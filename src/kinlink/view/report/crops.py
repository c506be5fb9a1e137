"""Cuts small pictures out of the movie and its masks, around the objects of each question."""

import math
import warnings
import zlib
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.errors import InvalidInput, KinlinkWarning
from kinlink.core.parallel import report
from kinlink.core.points import Points
from kinlink.detection.nuclei.finder import SegmentedMovie
from kinlink.formats.images.image_points import ImagePoints, PositionPoints
from kinlink.formats.images.masks import MaskPoints, with_masks
from kinlink.formats.images.movie import ImageSource, Movie, open_movie
from kinlink.formats.images.origins import came_from_masks, reopen
from kinlink.formats.images.pixels import Image
from kinlink.formats.tables.groups import group_numbers
from kinlink.view.report.scene import Content

_MOST_PIXELS = 128  # along the side of a crop, which bounds the size of the page
_MARGIN_PIXELS = (8, 40)  # the least and the most around spots, whose neighbours may be very far
_PLANES_BEYOND = 1  # of a stack, above and below the objects
_CONTRAST = (0.005, 0.999)  # the quantiles that become black and white
_LEAST_INSIDE = 0.9  # the share of points that must lie in an image for it to be theirs
_FIRST_BYSTANDER = 16  # objects below this number in a crop are those of the question, from 1


class Wanted(NamedTuple):
    """The crops of one question: a square around ``centre``, in physical units, in each of some frames."""

    frames: Sequence[int]
    centre: Floats
    radius: float
    rows: list[int]


@dataclass(frozen=True)
class Pictures:
    """The pixels behind some points: the image, the masks or both."""

    points: Points
    rows: range
    """Where these points are in the result, which may hold several stage positions."""
    image: Movie | None
    masks: MaskPoints | None
    pixel: Floats
    """The physical size of a pixel along each axis."""

    def margin(self, wanted: float) -> float:
        """Return how far around its objects a crop reaches, given how far their neighbours are."""
        least, most = np.multiply(_MARGIN_PIXELS, self.pixel[-1])
        return float(np.clip(wanted, least, most if self.masks is None else np.inf))

    def crops(self, questions: Sequence[Wanted]) -> list[list[Content]]:
        """Return each question's crops. Every frame is read once, and one at a time."""
        windows = [self._window(each) for each in questions]
        greys: list[dict[int, Image]] = [{} for _ in questions]
        objects: list[dict[int, Image]] = [{} for _ in questions]
        paint = self.masks and self.masks.painter(np.array(self.rows) + 1)
        frames = sorted({frame for each in questions for frame in each.frames})
        for done, frame in enumerate(frames, 1):
            asking = [place for place, each in enumerate(questions) if frame in each.frames]
            if self.image is not None:
                pixels = self.image.read(int(_places(self.points, self.image, np.array([frame]))[0]))
                for place in asking:
                    greys[place][frame] = _planes(pixels[windows[place]]).max(axis=0).astype(np.float32)
            if paint:
                pixels = paint(frame)
                for place in asking:
                    objects[place][frame] = _objects(_planes(pixels[windows[place]]), questions[place].rows)
            report("Cutting crops", done, len(frames))
        return [
            [
                self._corner(window) | {"grey": _packed(grey.get(frame)), "objects": _packed(seen.get(frame))}
                for frame in each.frames
            ]
            for each, window, grey, seen in zip(
                questions, windows, map(_stretched, greys), objects, strict=True
            )
        ]

    def _window(self, wanted: Wanted) -> tuple[slice, ...]:
        movie = self.image if self.masks is None else self.masks.masks
        assert movie is not None
        last = np.array(movie.shape) - 1
        low, high = ((wanted.centre + side * wanted.radius) / self.pixel for side in (-1, 1))
        if len(last) == 3:  # only the planes of the objects, since what is above and below would hide them
            planes = self.points.physical[np.subtract(wanted.rows, self.rows.start), 0] / self.pixel[0]
            low[0], high[0] = np.rint(planes.min()) - _PLANES_BEYOND, np.rint(planes.max()) + _PLANES_BEYOND
        starts, stops = np.floor(low).clip(0, last).astype(int), np.ceil(high).clip(0, last).astype(int) + 1
        steps = [1] * (len(last) - 2) + [math.ceil((stops - starts)[-2:].max() / _MOST_PIXELS)] * 2
        return tuple(map(slice, starts.tolist(), stops.tolist(), steps, strict=True))

    def _corner(self, window: tuple[slice, ...]) -> Content:
        """Describe where a crop lies, as physical x and y."""
        sides = list(zip(window[:-3:-1], self.pixel[:-3:-1].tolist(), strict=True))
        return {
            "pixels": [len(range(part.start, part.stop, part.step)) for part, _ in sides],
            "corner": [(part.start - part.step / 2) * size for part, size in sides],
            "pixelSize": [part.step * size for part, size in sides],
        }


def pictures_of(points: Points, image: ImageSource | None) -> list[Pictures]:
    """Return the pixels of each stage position that has any. ``image`` stands in for the tracked one."""
    if image is not None and len(np.unique(group_numbers(points.table, points.group_by or ()))) > 1:
        raise InvalidInput("The tracks are of several movies, and the image is of one. Leave it out.")
    found, start = [], 0
    for part in points.parts if isinstance(points, PositionPoints) else [points]:
        try:
            movie, masks = _tracked_pixels(part)
        except InvalidInput as error:
            warnings.warn(
                f"The report has no crops of what was tracked: {error}", KinlinkWarning, stacklevel=3
            )
            movie, masks = None, None
        pixel = np.array(part.spacing or [1.0] * len(part.axes))
        if part.origin is not None and part.origin.voxel:
            pixel = pixel * part.origin.voxel
        if image is not None:
            axes = "TZYX" if getattr(image, "ndim", 0) == 1 + len(part.axes) == 4 else None
            movie = image if isinstance(image, Movie) else open_movie(image, axes=axes, timed=True)
            if part.unit == "um" and part.spacing is None and movie.spacing:
                pixel = np.array(movie.spacing)
            _check_fit(part, movie, pixel, masks)
        if movie is not None or masks is not None:
            found.append(Pictures(part, range(start, start + len(part)), movie, masks, pixel))
        start += len(part)
    return found


def _tracked_pixels(points: Points) -> tuple[Movie | None, MaskPoints | None]:
    origin = points.origin
    is_in_a_file = origin is not None and bool(origin.paths) and not origin.voxel
    if isinstance(points, MaskPoints) or (is_in_a_file and came_from_masks(points)):
        masks = with_masks(points)
        return masks.masks.images if isinstance(masks.masks, SegmentedMovie) else None, masks
    if isinstance(points, ImagePoints) and points.movie is not None:
        return points.movie, None
    return reopen(points) if is_in_a_file else None, None


def _places(points: Points, movie: Movie, frames: Ints) -> Ints:
    """Return where each frame is in the movie. In a folder, some may be missing."""
    return np.searchsorted(movie.frames, points.image_indices(frames))


def _check_fit(points: Points, movie: Movie, pixel: Floats, masks: MaskPoints | None) -> None:
    remedy = "Give the movie in which the objects were found."
    if len(points) == 0:
        return
    fits = len(movie.shape) == len(points.axes) and (masks is None or masks.masks.shape == movie.shape)
    if fits:
        places = points.physical / pixel
        fits = float(((places > -1) & (places < movie.shape)).all(axis=1).mean()) >= _LEAST_INSIDE
    if not fits:
        raise InvalidInput(
            f"The objects do not fit the frames of {movie.name}, of shape {movie.shape}. {remedy}"
        )
    if not np.isin(points.image_indices(np.unique(points.frames)), movie.frames).all():
        raise InvalidInput(f"{movie.name} has {len(movie):,} frames, and lacks some of the tracks'. {remedy}")


def _planes(crop: Image) -> Image:
    return crop.reshape(-1, *crop.shape[-2:])


def _objects(planes: Image, rows: list[int]) -> Image:
    """Number the question's objects from 1, over the others of the middle plane. Pixels hold rows + 1."""
    middle = planes[len(planes) // 2]
    numbers = np.where(middle > 0, _FIRST_BYSTANDER + middle % (256 - _FIRST_BYSTANDER), 0).astype(np.uint8)
    for number, row in reversed(list(enumerate(rows, 1))):
        numbers[(planes == row + 1).any(axis=0)] = number
    return numbers


def _stretched(greys: dict[int, Image]) -> dict[int, Image]:
    """Give a question's crops one contrast, so that brightness can be compared."""
    values = np.concatenate([np.empty(0), *(each[np.isfinite(each)] for each in greys.values())])
    black, white = np.quantile(values, _CONTRAST) if len(values) else (0, 1)
    return {
        frame: np.nan_to_num(255 * (each - black) / (white - black or 1)).clip(0, 255).astype(np.uint8)
        for frame, each in greys.items()
    }


def _packed(pixels: Image | None) -> str | None:
    return None if pixels is None else b64encode(zlib.compress(pixels.tobytes())).decode()
