"""The Cell Tracking Challenge's folder: a label image for each frame, and a list of tracks with their parents."""

import json
import math
import re
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import tifffile
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints, as_floats, group_by
from kinlink.core.errors import InvalidInput, InvalidOption, OutputRefused
from kinlink.core.method import Rule, is_finite
from kinlink.core.parallel import parallel_map
from kinlink.core.points import Points
from kinlink.core.tracks import Tracks
from kinlink.formats.exchange import plain_points, plain_table, reading_as, record_of, refuse_branches
from kinlink.formats.files import FORMATS
from kinlink.formats.markers import centres, paint
from kinlink.formats.runs import edges_of_runs, links_between_runs

MAX_FRAMES = 100_000
MAX_PIXELS = 1 << 31

_LATEST_START = 1000  # a movie that starts later than this is not counted from the first of its images
_RADIUS = Rule("a number of pixels from 0 to 50", lambda value: is_finite(value) and 0 <= value <= 50)
_EXACT = "kinlink.parquet"
"""What masks cannot hold: exact positions, other columns and settings. It counts while the masks are unedited."""


def save(tracks: Tracks, path: Path, *, shape: Sequence[int] | None = None, radius: float = 0) -> None:
    """Paint a marker of ``radius`` pixels for each point, in images of ``shape`` or just large enough."""
    refuse_branches("The Cell Tracking Challenge's format", [("merge", tracks.merges)])
    _RADIUS.check("radius", radius)
    if path.suffix == ".txt":
        raise OutputRefused("The Cell Tracking Challenge's results are a folder. Give a name such as 01_RES.")
    if len(tracks.points) == 0:
        raise OutputRefused(
            "The Cell Tracking Challenge's format cannot hold a movie without points. Use GEFF."
        )
    frames, labels = _frames(tracks.points), _labels(tracks)
    positions, size = _canvas(tracks.points, shape, radius)
    order, starts = group_by(frames, int(frames.max()) + 1)
    digits = max(3, len(str(len(starts) - 1)))
    dtype = np.uint16 if labels.max() < 1 << 16 else np.uint32

    def write(frame: int) -> None:
        mask, rows = np.zeros(size, dtype), order[starts[frame] : starts[frame + 1]]
        paint(mask, positions[rows], labels[rows], radius)
        packing: Any = {"compression": "zlib", "compressionargs": {"level": 1}, "maxworkers": 1}
        tifffile.imwrite(path / f"mask{frame:0{digits}}.tif", mask, photometric="minisblack", **packing)

    path.mkdir()
    parallel_map(write, range(len(starts) - 1), "Writing masks")
    _listing(labels, frames, tracks.edges).write_csv(
        path / "res_track.txt", separator=" ", include_header=False
    )
    links = {"<parent>": tracks.parents}
    if tracks.confidence is not None:
        links["<confidence>"] = np.ma.filled(tracks.per_row(tracks.confidence), np.nan)
    record = record_of(tracks) | {"checksum": _checksum(path / "res_track.txt")}
    table = plain_table(tracks.points).hstack(pl.DataFrame(links))
    table.write_parquet(path / _EXACT, metadata={"kinlink": json.dumps(record)})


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
    if math.prod(size) > MAX_PIXELS:
        raise OutputRefused(
            f"A mask would be over the limit of {MAX_PIXELS:,} pixels. Give positions in pixels."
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
    return load(path).points


def load(path: Path) -> Tracks:
    """Read a result or a truth, from its folder or from its list of tracks."""
    with reading_as("Cell Tracking Challenge data", path, zlib.error):
        places = (path, *(path / sign for sign in FORMATS["ctc"].signs))
        if (listing := next((place for place in places if place.is_file()), None)) is None:
            raise KeyError("res_track.txt")
        if (exact := listing.with_name(_EXACT)).is_file():
            record = json.loads(pl.read_parquet_metadata(exact)["kinlink"])
            if record["checksum"] == _checksum(listing):
                return _as_saved(exact, record)
        return _from_masks(listing)


def _as_saved(path: Path, record: dict[str, Any]) -> Tracks:
    table = pl.read_parquet(path, glob=False)
    parents = table["<parent>"].to_numpy()
    children = np.flatnonzero(parents >= 0)
    own = table.drop("<parent>", "<confidence>", strict=False)
    return Tracks(
        plain_points(own, unit=record["unit"], sources=(path.parent,)).with_spacing(record["spacing"]),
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
    return Tracks(points, edges_of_runs(labels, points.frames, listed[listed[:, 3] > 0][:, [3, 0]]))


def _measure(frame: int, path: Path) -> pl.DataFrame:
    with tifffile.TiffFile(path) as file:
        if math.prod(shape := file.series[0].shape) > MAX_PIXELS or len(shape) not in (2, 3):
            raise ValueError(
                f"{path.name} has shape {shape}, not 2 or 3 axes and at most {MAX_PIXELS:,} pixels"
            )
        mask: NDArray[Any] = file.asarray()
    labels, positions, sizes = centres(mask)
    axes = dict(zip("zyx"[-mask.ndim :], positions.T, strict=True))
    return pl.DataFrame({"frame": np.full(len(labels), frame)} | axes | {"label": labels, "area": sizes})
