"""What a TIFF file says of its voxel size, frame interval and channels."""

from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from kinlink.formats.images.pixels import in_micrometres, in_seconds

_COARSEST_PIXEL = 50.0  # micrometres: a plain TIFF that claims more gives a printer's resolution


def calibration(file: tifffile.TiffFile, series: int) -> dict[str, Any]:
    """Return the fields of ``Pixels`` that the metadata fills."""
    if file.ome_metadata is not None:
        found = _ome(file.ome_metadata, series)
    elif file.imagej_metadata is not None:
        found = _imagej(file.imagej_metadata, file.pages.first)
    else:
        found = _plain(file.pages.first)
    return found | {"voxel": {axis: size for axis, size in found["voxel"].items() if size}}


def _ome(xml: str, series: int) -> dict[str, Any]:
    images = ElementTree.fromstring(xml).findall("{*}Image/{*}Pixels")
    if series >= len(images):  # the metadata is in a companion file
        return {"voxel": {}}
    image = images[series]

    def stated(element: ElementTree.Element, name: str, unit: str) -> tuple[float, str]:
        return float(element.get(name, 0)), element.get(f"{name}Unit", unit)

    interval = in_seconds(*stated(image, "TimeIncrement", "s"))
    if interval is None:
        starts = {
            int(plane.get("TheT", 0)): in_seconds(*stated(plane, "DeltaT", "s")) or 0.0
            for plane in image.iterfind("{*}Plane[@TheZ='0'][@TheC='0'][@DeltaT]")
        }
        frames = sorted(starts)
        steps = np.diff([starts[frame] for frame in frames]) / np.diff(frames)
        interval = in_seconds(float(np.median(steps)), "s") if len(steps) else None
    return {
        "voxel": {axis: in_micrometres(*stated(image, f"PhysicalSize{axis}", "um")) for axis in "ZYX"},
        "interval": interval,
        "channels": tuple(channel.get("Name", "") for channel in image.iterfind("{*}Channel")),
    }


def _imagej(metadata: dict[str, Any], page: tifffile.TiffPage) -> dict[str, Any]:
    """ImageJ leaves out a z step of 1, and the units of y and z where they are that of x."""
    sizes = _pixel_size(page) | {"Z": abs(metadata.get("spacing", 1.0))}
    voxel = {}
    for axis, size in sizes.items():
        unit = str(metadata.get(f"{axis.lower()}unit", metadata.get("unit")))
        voxel[axis] = in_micrometres(size, unit.lower().replace("\\u00b5", "u"))
    interval = in_seconds(metadata.get("finterval"), metadata.get("tunit", "s"))
    if interval is None and (rate := in_seconds(metadata.get("fps"), "s")):
        note = f"the frame interval is from the playback rate of {rate:g} a second; check it"
        return {"voxel": voxel, "interval": 1 / rate, "interval_note": note}
    return {"voxel": voxel, "interval": interval}


def _plain(page: tifffile.TiffPage) -> dict[str, Any]:
    unit = tifffile.RESUNIT(page.resolutionunit).name
    voxel = {
        axis: in_micrometres(size, unit.replace("CENTIMETER", "cm"))
        for axis, size in _pixel_size(page).items()
    }
    return {"voxel": voxel if all(size and size < _COARSEST_PIXEL for size in voxel.values()) else {}}


def _pixel_size(page: tifffile.TiffPage) -> dict[str, float]:
    ratios = {axis: page.tags.valueof(f"{axis}Resolution", (0, 0)) for axis in "YX"}
    return {axis: length / pixels for axis, (pixels, length) in ratios.items() if pixels}
