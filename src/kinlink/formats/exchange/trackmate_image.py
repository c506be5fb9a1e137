"""What TrackMate's XML says of the image: its name and size, and the radius and outline of each object."""

import math
import re
import warnings
from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element

import numpy as np
import polars as pl

from kinlink.core.arrays import Floats
from kinlink.core.errors import InvalidInput, KinlinkWarning
from kinlink.core.parallel import parallel_map
from kinlink.core.points import PIXELS, Points
from kinlink.core.tables import wrap
from kinlink.formats.exchange.outlines import trace_outlines
from kinlink.formats.exchange.plain import clock_of
from kinlink.formats.images.masks import with_masks
from kinlink.formats.images.origins import came_from_masks

_PLAIN_RADIUS = 2.0  # pixels, for points of no known size
_WIDEST_BLANK = 1 << 15  # pixels of the image that Fiji makes up if it finds none
_DECIMALS_OF_A_PIXEL = 4


def length_name(points: Points) -> str:
    """Return the unit of length as ImageJ spells it."""
    return {None: "pixel", PIXELS: "pixel", "um": "micron"}.get(points.unit) or str(points.unit)


def image_element(points: Points, path: Path) -> Element:
    """Name the image that the points were found in, or else one beside the file. Fiji can do without it."""
    origin, clock = points.origin, clock_of(points)
    voxel = origin.voxel if origin else ()
    reach = np.ceil(points.positions.max(axis=0, initial=0) + 1).clip(max=_WIDEST_BLANK)
    n_frames, *shape = origin.shape if origin else (points.image_indices().max(initial=0) + 1, *reach)
    counts = dict(zip(("nslices", "height", "width"), [1, *shape][-3:], strict=True)) | {"nframes": n_frames}
    spacing = np.multiply(points.spacing or (1.0,) * len(points.axes), voxel or 1)
    sizes = dict(zip(("voxeldepth", "pixelheight", "pixelwidth"), [1, *spacing][-3:], strict=True))
    sizes["timeinterval"] = clock.interval if clock else 1
    name, folder = path.name.split(".")[0] + ".tif", ""
    if origin and origin.paths:
        name = PureWindowsPath(origin.paths[0]).name  # which splits the paths of every system
        folder = origin.paths[0].removesuffix(name)
    place = {"filename": name, "folder": folder}
    return Element(
        "ImageData",
        {key: re.sub(r"[\x00-\x1f\ud800-\udfff]", "?", text) for key, text in place.items()}
        | {key: str(int(n)) for key, n in counts.items()}
        | {key: str(float(size)) for key, size in sizes.items()},
    )


def radii(points: Points) -> Floats:
    """Return the physical radius of a disc or ball as large as each mask, or of each detected spot."""
    ndim, names = len(points.axes), wrap(points.table).columns
    spacing = points.spacing or (1.0,) * ndim
    sizes = np.full(len(points), np.nan)
    if came_from_masks(points) and "area" in names:
        unit_ball = math.pi if ndim == 2 else 4 / 3 * math.pi
        sizes = (points.column("area") * math.prod(spacing) / unit_ball) ** (1 / ndim)
    elif points.origin and "size" in names:  # a Gaussian's deviation, as TrackMate's detector relates them
        sizes = points.column("size") * math.sqrt(ndim) * spacing[-1]
    return np.where(sizes > 0, sizes, _PLAIN_RADIUS * spacing[-1])


def outlines(points: Points) -> pl.Series | None:
    """Return x and y of each corner of each object, measured from its spot. TrackMate has none in 3D."""
    if not came_from_masks(points) or len(points.axes) == 3 or len(points) == 0:
        return None
    try:
        paint = with_masks(points).painter(np.arange(len(points)) + 1)
    except InvalidInput as error:
        warnings.warn(f"The XML has no outlines. {error}", KinlinkWarning, stacklevel=2)
        return None

    def trace(frame: int) -> pl.DataFrame:
        labels, corners = trace_outlines(paint(frame))
        offsets = (corners - points.positions[labels - 1]).round(_DECIMALS_OF_A_PIXEL) * (points.spacing or 1)
        values = {"row": np.repeat(labels - 1, 2), "xy": offsets[:, ::-1].astype(np.float32).ravel()}
        return pl.DataFrame(values).group_by("row").agg("xy")

    traced = pl.concat(parallel_map(trace, np.unique(points.frames).tolist(), "Tracing outlines"))
    rows = pl.DataFrame({"row": np.arange(len(points))})
    return rows.join(traced, "row", "left", maintain_order="left")["xy"].fill_null([])
