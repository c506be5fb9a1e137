"""The Cell Tracking Challenge's folder: a label image a frame, and a list of tracks with their parents."""

import math
import re
import zlib
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import tifffile
from numpy.typing import NDArray

from kinlink.core.arrays import Ints, as_floats
from kinlink.core.errors import InvalidInput, OutputRefused
from kinlink.core.parallel import parallel_map
from kinlink.core.points import Origin, Points, Spacing
from kinlink.core.tables import wrap
from kinlink.core.tracks import Tracks
from kinlink.formats.exchange.ctc_markers import MOST_PIXELS, canvas_for
from kinlink.formats.exchange.plain import (
    as_saved,
    plain_points,
    plain_record,
    refuse_branches,
    refuse_several_movies,
    results_table,
)
from kinlink.formats.exchange.runs import edges_of_runs, links_between_runs
from kinlink.formats.files import FORMATS, FilePath
from kinlink.formats.images.label_runs import Runs
from kinlink.formats.images.masks import MaskPoints, with_masks
from kinlink.formats.images.movie import open_movie
from kinlink.formats.images.origins import came_from_masks
from kinlink.formats.images.sources import paths_of
from kinlink.formats.limits import parsing
from kinlink.formats.reading import refuse_table_options, spelled
from kinlink.formats.tables import parquet

MOST_LISTING_BYTES = 64 << 20

_TIFF: Any = {
    "photometric": "minisblack",
    "compression": "zlib",
    "compressionargs": {"level": 1},
    "maxworkers": 1,
}
_EXACT = "kinlink.parquet"
"""What masks cannot hold: exact positions, other columns and settings. It holds while they are unedited."""


def save(
    tracks: Tracks,
    path: Path,
    *,
    masks: FilePath | None = None,
    shape: Sequence[int] | None = None,
    radius: float | None = None,
    pixel_size: Spacing | None = None,
) -> None:
    """Write the masks in which the points were measured, or else paint markers of ``radius`` pixels.

    ``masks`` says where they are, if the result does not know. Painted images have ``shape``, or are just
    large enough, and their pixels are ``pixel_size`` units of position wide.
    """
    refuse_branches("The Cell Tracking Challenge's format", [("merge", tracks.merges)])
    refuse_several_movies("The Cell Tracking Challenge's format", tracks.points)
    if path.suffix == ".txt":
        raise OutputRefused("The Cell Tracking Challenge's results are a folder. Give a name such as 01_RES.")
    points, labels, table = tracks.points, _labels(tracks), results_table(tracks)
    if not labels.any():
        raise OutputRefused(
            "The Cell Tracking Challenge's format cannot hold a movie without points. Use GEFF."
        )
    if canvas := canvas_for(points, masks=masks, shape=shape, radius=radius, pixel_size=pixel_size):
        frames, n_frames, mask_of = canvas.frames, canvas.n_frames, canvas.painter(labels)
    else:
        own = _with_own_masks(points, masks)
        frames, n_frames, mask_of = own.frames, own.n_frames, own.painter(labels)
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
    record = plain_record(tracks, table) | {"checksum": _checksum(path / "res_track.txt")}
    parquet.write_table(table.hstack(pl.DataFrame(links)), path / _EXACT, record)


def _with_own_masks(points: Points, masks: FilePath | None) -> MaskPoints:
    if masks is not None:
        if "label" not in wrap(points.table).columns:
            raise OutputRefused("The table has no column label to tell which object of the masks is which.")
        known = points.origin if points.origin and came_from_masks(points) else None
        origin = known or Origin((), (), {"labels": True, "timed": True}, {})
        values = {each.name: getattr(points, each.name) for each in fields(Points)}
        points = replace(
            Points(**values),
            frames=points.image_indices(),
            numbering=(),
            origin=replace(origin, paths=paths_of(masks)),
        )
    try:
        return with_masks(points)
    except InvalidInput as error:
        raise OutputRefused(
            f"{error} Or say where they are with {spelled('masks')}, or paint markers in their place with "
            f"{spelled('radius')}."
        ) from error


def _labels(tracks: Tracks) -> Ints:
    """A label must be in every frame from its first to its last, so a gap starts a new one.

    Objects that a correction dropped as false have 0.
    """
    earlier, later = tracks.edges.T
    frames = tracks.points.image_indices()
    unbroken = (frames[later] - frames[earlier] == 1) & (tracks.n_successors[earlier] == 1)
    labels = Tracks(tracks.points, tracks.edges[unbroken]).track_ids + 1
    labels[np.asarray(tracks.settings.get("dropped", ()), np.int64)] = 0
    return labels


def _listing(labels: Ints, frames: Ints, edges: Ints) -> pl.DataFrame:
    parents = np.zeros(labels.max() + 1, np.int64)
    mothers, children = links_between_runs(labels, edges).T
    parents[children] = mothers
    spans = pl.DataFrame({"label": labels, "frame": frames}).group_by("label")
    listing = spans.agg(first=pl.min("frame"), last=pl.max("frame")).sort("label")
    return listing.with_columns(parent=parents[listing["label"]]).filter(pl.col("label") > 0)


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
        if listing.stat().st_size > MOST_LISTING_BYTES:
            raise ValueError(f"{listing.name} is past the limit of {MOST_LISTING_BYTES:,} bytes")
        if (exact := listing.with_name(_EXACT)).is_file():
            record = parquet.read_metadata(exact)
            if record["checksum"] == _checksum(listing):
                return _exact_tracks(exact, record)
        return _from_masks(listing)


def _exact_tracks(path: Path, record: dict[str, Any]) -> Tracks:
    table = parquet.read_table(path)
    parents = table["<parent>"].to_numpy()
    children = np.flatnonzero(parents >= 0)
    own = table.drop("<parent>", "<confidence>", strict=False)
    return Tracks(
        as_saved(plain_points(own, sources=(path.parent,)), record),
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
        points = replace(points, origin=Origin(movie.paths, (len(movie), *movie.shape), movie.opening, {}))
        points = MaskPoints(**{each.name: getattr(points, each.name) for each in fields(points)}, masks=movie)
    return Tracks(points, edges_of_runs(labels, points.frames, listed[listed[:, 3] > 0][:, [3, 0]]))


def _measure(frame: int, path: Path) -> pl.DataFrame:
    with tifffile.TiffFile(path) as file:
        if math.prod(shape := file.series[0].shape) > MOST_PIXELS or len(shape) not in (2, 3):
            raise ValueError(
                f"{path.name} has shape {shape}, not 2 or 3 axes and at most {MOST_PIXELS:,} pixels"
            )
        mask: NDArray[Any] = file.asarray()
    labels, positions, sizes = Runs.of(mask).measure()
    axes = dict(zip("zyx"[-mask.ndim :], positions.T, strict=True))
    return pl.DataFrame({"frame": np.full(len(labels), frame)} | axes | {"label": labels, "area": sizes})
