"""The Cell Tracking Challenge's folder: a label image a frame, and a list of tracks with their parents."""

import math
import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import tifffile
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints, as_floats, group_by
from kinlink.core.errors import InvalidInput, InvalidOption, OutputRefused
from kinlink.core.method import Rule
from kinlink.core.numbers import is_finite
from kinlink.core.parallel import parallel_map
from kinlink.core.points import Points
from kinlink.core.tracks import Tracks
from kinlink.formats.exchange.plain import (
    as_recorded,
    plain_points,
    record_of,
    refuse_branches,
    refuse_several_movies,
    results_table,
)
from kinlink.formats.exchange.runs import edges_of_runs, links_between_runs
from kinlink.formats.files import FORMATS
from kinlink.formats.images.label_runs import Runs
from kinlink.formats.images.markers import paint
from kinlink.formats.images.masks import MaskPoints
from kinlink.formats.images.movie import open_movie
from kinlink.formats.limits import parsing
from kinlink.formats.reading import refuse_table_options
from kinlink.formats.tables import parquet

MAX_FRAMES = 100_000
MAX_PIXELS = 1 << 31
MAX_PIXELS_IN_ALL = 1 << 38
MAX_LISTING_BYTES = 64 << 20

_LATEST_START = 1000  # a movie that starts later than this is not counted from the first of its images
_RADIUS = Rule("a number of pixels from 0 to 50", lambda value: is_finite(value) and 0 <= value <= 50)
_TIFF: Any = {
    "photometric": "minisblack",
    "compression": "zlib",
    "compressionargs": {"level": 1},
    "maxworkers": 1,
}
_EXACT = "kinlink.parquet"
"""What masks cannot hold: exact positions, other columns and settings. It holds while they are unedited."""


def save(tracks: Tracks, path: Path, *, shape: Sequence[int] | None = None, radius: float = 0) -> None:
    """Write the masks in which the points were measured, or else paint markers of ``radius`` pixels.

    Painted images have ``shape``, or are just large enough.
    """
    refuse_branches("The Cell Tracking Challenge's format", [("merge", tracks.merges)])
    refuse_several_movies("The Cell Tracking Challenge's format", tracks.points)
    _RADIUS.check("radius", radius)
    if path.suffix == ".txt":
        raise OutputRefused("The Cell Tracking Challenge's results are a folder. Give a name such as 01_RES.")
    if len(tracks.points) == 0:
        raise OutputRefused(
            "The Cell Tracking Challenge's format cannot hold a movie without points. Use GEFF."
        )
    points, labels, table = tracks.points, _labels(tracks), results_table(tracks)
    if isinstance(points, MaskPoints) and shape is None and radius == 0:
        frames, n_frames, mask_of = points.frames, points.n_frames, points.painter(labels)
    else:
        frames = _frames(points)
        n_frames, mask_of = int(frames.max()) + 1, _painter(points, frames, labels, shape, radius)
    digits = max(3, len(str(n_frames)))

    def write(frame: int) -> None:
        tifffile.imwrite(path / f"mask{frame:0{digits}}.tif", mask_of(frame), **_TIFF)

    path.mkdir()
    parallel_map(write, range(n_frames), "Writing masks")
    _listing(labels, frames, tracks.edges).write_csv(
        path / "res_track.txt", separator=" ", include_header=False
    )
    links = {"<parent>": tracks.parents}
    if tracks.confidence is not None:
        links["<confidence>"] = np.ma.filled(tracks.per_row(tracks.confidence), np.nan)
    record = record_of(tracks, table) | {"checksum": _checksum(path / "res_track.txt")}
    parquet.write_table(table.hstack(pl.DataFrame(links)), path / _EXACT, record)


def _frames(points: Points) -> Ints:
    first = int(points.frames.min())
    frames = points.frames if 0 <= first <= _LATEST_START else points.frames - first
    if frames.max() >= MAX_FRAMES:
        raise OutputRefused(
            f"The movie needs {frames.max() + 1:,} masks; the limit is {MAX_FRAMES:,}. Use GEFF."
        )
    return frames


def _labels(tracks: Tracks) -> Ints:
    """A label must be in every frame from its first to its last, so a gap starts a new one."""
    earlier, later = tracks.edges.T
    frames = tracks.points.frames
    unbroken = (frames[later] - frames[earlier] == 1) & (tracks.n_successors[earlier] == 1)
    return Tracks(tracks.points, tracks.edges[unbroken]).track_ids + 1


def _painter(
    points: Points, frames: Ints, labels: Ints, shape: Sequence[int] | None, radius: float
) -> Callable[[int], NDArray[Any]]:
    positions, size = _canvas(points, shape, radius)
    order, starts = group_by(frames, int(frames.max()) + 1)
    if math.prod(size) > min(MAX_PIXELS, MAX_PIXELS_IN_ALL / (len(starts) - 1)):
        raise OutputRefused(
            f"Masks of shape {size} are past the limit of {MAX_PIXELS:,} pixels each or "
            f"{MAX_PIXELS_IN_ALL:,} in all. Give positions in pixels."
        )
    dtype = np.uint16 if labels.max() < 1 << 16 else np.uint32

    def mask_of(frame: int) -> NDArray[Any]:
        mask, rows = np.zeros(size, dtype), order[starts[frame] : starts[frame + 1]]
        paint(mask, positions[rows], labels[rows], radius)
        return mask

    return mask_of


def _canvas(points: Points, shape: Sequence[int] | None, radius: float) -> tuple[Floats, tuple[int, ...]]:
    """Return the positions within the images, and their shape. An axis with negative positions is moved."""
    low, high = np.rint(points.positions.min(axis=0)), np.rint(points.positions.max(axis=0))
    if shape is None:
        positions = points.positions - np.minimum(low, 0)
        size = tuple(int(each) + int(radius) + 2 for each in high - np.minimum(low, 0))
    elif len(shape) == len(low) and (low >= 0).all() and (high < shape).all():
        positions, size = points.positions, tuple(map(int, shape))
    else:
        raise InvalidOption(
            f"shape is {tuple(shape)}, and the points reach from {low.tolist()} to {high.tolist()}. "
            f"Give the image's size in {', '.join(points.axes)}, and positions in its pixels."
        )
    return positions, size


def _listing(labels: Ints, frames: Ints, edges: Ints) -> pl.DataFrame:
    parents = np.zeros(labels.max() + 1, np.int64)
    mothers, children = links_between_runs(labels, edges).T
    parents[children] = mothers
    spans = pl.DataFrame({"label": labels, "frame": frames}).group_by("label")
    listing = spans.agg(first=pl.min("frame"), last=pl.max("frame")).sort("label")
    return listing.with_columns(parent=parents[1:])


def _masks(listing: Path) -> list[tuple[int, Path]]:
    names = (re.fullmatch(r"(?:mask|man_track)(\d+)\.tiff?", file.name) for file in listing.parent.iterdir())
    return sorted((int(name[1]), listing.with_name(name[0])) for name in names if name)


def _checksum(listing: Path) -> int:
    checksum = zlib.crc32(listing.read_bytes())
    for _, file in _masks(listing):
        checksum = zlib.crc32(file.read_bytes(), checksum)
    return checksum


def read_points(path: Path, **reading: Any) -> Points:
    refuse_table_options(reading, path)
    return load(path).points


def load(path: Path) -> Tracks:
    """Read a result or a truth, from its folder or from its list of tracks."""
    with parsing(path, "Cell Tracking Challenge data"):
        places = (path, *(path / sign for sign in FORMATS["ctc"].signs))
        if (listing := next((place for place in places if place.is_file()), None)) is None:
            raise KeyError("res_track.txt")
        if listing.stat().st_size > MAX_LISTING_BYTES:
            raise ValueError(f"{listing.name} is past the limit of {MAX_LISTING_BYTES:,} bytes")
        if (exact := listing.with_name(_EXACT)).is_file():
            record = parquet.read_metadata(exact)
            if record["checksum"] == _checksum(listing):
                return _as_saved(exact, record)
        return _from_masks(listing)


def _as_saved(path: Path, record: dict[str, Any]) -> Tracks:
    table = parquet.read_table(path)
    parents = table["<parent>"].to_numpy()
    children = np.flatnonzero(parents >= 0)
    own = table.drop("<parent>", "<confidence>", strict=False)
    return Tracks(
        as_recorded(plain_points(own, sources=(path.parent,)), record),
        np.column_stack((parents[children], children)),
        as_floats(table["<confidence>"].to_numpy()[children]) if "<confidence>" in table.columns else None,
        record["settings"],
    )


def _from_masks(listing: Path) -> Tracks:
    lines = [line.split() for line in listing.read_text("utf-8-sig").splitlines() if line.strip()]
    if not lines or any(len(line) != 4 for line in lines):
        raise ValueError("a line is not a label, its first and last frame and its parent")
    if not (masks := _masks(listing)):
        raise KeyError("mask000.tif")
    listed = np.array(lines, np.int64)
    table = pl.concat(parallel_map(lambda mask: _measure(*mask), masks, "Reading masks"))
    points, labels = plain_points(table, sources=(listing.parent,)), table["label"].to_numpy()
    names, counts = np.unique(labels, return_counts=True)
    expected = dict(zip(listed[:, 0].tolist(), (listed[:, 2] - listed[:, 1] + 1).tolist(), strict=True))
    if odd := expected.items() ^ dict(zip(names.tolist(), counts.tolist(), strict=True)).items():
        raise InvalidInput(
            f"Label {min(odd)[0]} is not in the masks of just those frames that {listing} gives it. "
            "Check that no mask is missing."
        )
    if [frame for frame, _ in masks] == list(range(len(list(listing.parent.glob("*.tif*"))))) and len(
        masks
    ) > 1:
        # Whatever is tracked from these points is then saved with their outlines.
        movie = open_movie(listing.parent, axes="T" + "".join(points.axes).upper(), labels=True)
        points = MaskPoints(**{each.name: getattr(points, each.name) for each in fields(points)}, masks=movie)
    return Tracks(points, edges_of_runs(labels, points.frames, listed[listed[:, 3] > 0][:, [3, 0]]))


def _measure(frame: int, path: Path) -> pl.DataFrame:
    with tifffile.TiffFile(path) as file:
        if math.prod(shape := file.series[0].shape) > MAX_PIXELS or len(shape) not in (2, 3):
            raise ValueError(
                f"{path.name} has shape {shape}, not 2 or 3 axes and at most {MAX_PIXELS:,} pixels"
            )
        mask: NDArray[Any] = file.asarray()
    labels, positions, sizes = Runs.of(mask).measure()
    axes = dict(zip("zyx"[-mask.ndim :], positions.T, strict=True))
    return pl.DataFrame({"frame": np.full(len(labels), frame)} | axes | {"label": labels, "area": sizes})
