"""The intensity of labelled objects in each channel of an image that lies beside their masks."""

import math
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.errors import InvalidInput, InvalidOption
from kinlink.core.kernel import lean_kernel
from kinlink.formats.images.label_runs import Runs
from kinlink.formats.images.movie import ImageSource, Movie, open_movies
from kinlink.formats.images.pixels import Image, Reader
from kinlink.formats.images.sources import images_of, name_of
from kinlink.formats.reading import spelled

_BACKGROUND_PIXELS = 1 << 16  # of more than twice as many, an even sample of about this many gives the median


def open_channels(source: ImageSource, masks: Movie) -> dict[str, Movie]:
    """Return each channel of ``source`` by name: an image, a list of paths, a dict of images, or ``None``."""
    if source is None:
        return {}
    if isinstance(source, list | tuple) and all(isinstance(each, str | PathLike) for each in source):
        stems = [Path(each).name.partition(".")[0] for each in source]
        source = dict(zip(_distinct(stems, len(source)), source, strict=True))
    images = source if isinstance(source, Mapping) else {"": source}
    channels = {}
    for image_name, image in images.items():
        movie = _open_like(image, masks)
        count = movie.length("C")
        for channel, name in enumerate(_distinct(list(movie.pixels.channels), count)):
            parts = [str(image_name)] * (len(images) > 1) + [name] * (count > 1)
            channels["_".join(parts)] = replace(movie, channel=channel)
    return channels


def measure_intensities(
    runs: Runs, ranks: Ints, areas: Ints, channels: Mapping[str, Reader]
) -> dict[str, Floats]:
    """Return the columns of intensity. The background is the median of the pixels outside every mask."""
    if not channels:
        return {}
    n_outside = math.prod(runs.shape) - int(areas.sum())
    stride = n_outside // _BACKGROUND_PIXELS | 1
    columns: dict[str, Floats] = {}
    for channel, read in channels.items():
        pixels = read()
        is_short = np.can_cast(pixels.dtype, np.uint16)
        pixels = np.ascontiguousarray(pixels, np.uint16 if is_short else np.float64).reshape(-1).view()
        pixels.flags.writeable = False  # as a mapped file's are, so that the kernel is compiled once
        sums, around = (
            np.zeros(len(areas)),
            np.empty(-(-n_outside // stride), np.result_type(pixels, np.float32)),
        )
        (_add_shorts if is_short else _add_floats)(
            pixels, runs.starts, runs.lengths, ranks, stride, sums, around
        )
        around = np.sort(around[np.isfinite(around)])
        background = (
            float(around[[(len(around) - 1) // 2, len(around) // 2]].mean()) if len(around) else np.nan
        )
        measures = {
            "intensity_mean": sums / areas,
            "intensity_sum": sums,
            "background": np.full(len(areas), background),
            "net_intensity_mean": sums / areas - background,
            "net_intensity_sum": sums - background * areas,
        }
        columns |= {f"{name}_{channel}" if channel else name: values for name, values in measures.items()}
    return columns


def _add_pixels(
    pixels: Image, starts: Ints, lengths: Ints, ranks: Ints, stride: int, sums: Floats, around: Image
) -> None:
    """Sum the pixels of each object, and put every ``stride``-th of those between them in ``around``."""
    place = n_taken = 0
    for run in range(len(starts) + 1):
        start = starts[run] if run < len(starts) else len(pixels)
        while place < start:
            around[n_taken] = pixels[place]
            place, n_taken = place + stride, n_taken + 1
        if run < len(starts):
            total = pixels[start] * 1  # of the widest type of its kind
            for inside in range(start + 1, start + lengths[run]):
                total += pixels[np.uint64(inside)]
            sums[ranks[run]] += total
            place += lengths[run]


# Most cameras give 16 bits, and widening those first would take longer than the sums.
_add_shorts, _add_floats = lean_kernel(_add_pixels), lean_kernel(_add_pixels)


def _distinct(names: list[str], count: int) -> list[str]:
    """Return the names if they tell ``count`` things apart, and else numbers."""
    return names if len(set(names) - {""}) == len(names) == count else [str(each) for each in range(count)]


def _same_position(movies: list[Movie], masks: Movie) -> Movie:
    """Of an image with several stage positions, take the one that has the masks' name."""
    named = [each for each in movies if len(movies) == 1 or each.pixels.name == masks.pixels.name]
    if len(named) != 1 or (
        len(movies) == 1 and masks.opening.get("series") not in (None, named[0].pixels.name)
    ):
        raise InvalidInput(
            f"{movies[0].name} and {masks.name} do not have the same stage positions. Give "
            f"{spelled('intensity')} an image with the masks' positions, or save each position by itself."
        )
    return named[0]


def _open_like(image: ImageSource, masks: Movie) -> Movie:
    """Read the axes from the metadata, or else in the way that gives the masks' frames and shape."""
    plain = "T" * (len(masks) > 1) + masks.space
    stored = "".join(axis for axis in masks.axes if axis in plain)
    with_channels = [stored[:place] + "C" + stored[place:] for place in (len(stored), 1, 2, 0)]
    stated: list[str | None] = [None] if isinstance(image, str | PathLike) else []
    for axes in [*stated, stored, masks.axes, *with_channels]:
        try:
            movies = open_movies(image, axes=axes, channel=0)
        except InvalidInput, InvalidOption:
            continue
        if (len(movie := _same_position(movies, masks)), movie.shape) == (len(masks), masks.shape):
            return movie
    shape = images_of(image, False)[0].shape  # or says why it does not open
    raise InvalidInput(
        f"{name_of(image)} has shape {shape}, and the masks have {len(masks):,} frames of shape "
        f"{masks.shape}. Give {spelled('intensity')} the image that was segmented."
    )
