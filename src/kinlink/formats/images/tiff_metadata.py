"""What a TIFF file says of its voxel size, frame interval and channels."""

from functools import lru_cache
from pathlib import PureWindowsPath
from typing import Any
from xml.etree import ElementTree

import tifffile

from kinlink.formats.images import micro_manager
from kinlink.formats.images.pixels import in_micrometres, in_seconds, playback_note, usual_interval

_COARSEST_PIXEL = 50.0  # micrometres: a plain TIFF that claims more gives a printer's resolution


def calibration(file: tifffile.TiffFile, series: int) -> dict[str, Any]:
    """Return the fields of ``Pixels`` that the metadata fills."""
    if file.lsm_metadata is not None:
        found = _lsm(file.lsm_metadata)
    elif file.ome_metadata is not None:
        found = _ome(file.ome_metadata, series)
    elif file.imagej_metadata is not None:
        found = _imagej(file.imagej_metadata, file.pages.first)
    else:
        found = _plain(file.pages.first)
    found |= micro_manager.calibration(file, found["voxel"])
    return found | {"voxel": {axis: size for axis, size in found["voxel"].items() if size}}


def companion_name(file: tifffile.TiffFile) -> str | None:
    """Return the name of the file that holds the metadata of this one's OME set, if another does."""
    if "BinaryOnly" not in (xml := file.ome_metadata or ""):
        return None
    pointer = ElementTree.fromstring(xml).find("{*}BinaryOnly")
    return None if pointer is None else PureWindowsPath(pointer.attrib["MetadataFile"]).name


def _lsm(metadata: dict[str, Any]) -> dict[str, Any]:
    """The interval is the pause that was asked for, so the time stamps come first."""
    stamps = dict(enumerate(metadata.get("TimeStamps", ())[: metadata["DimensionTime"]]))
    return {
        "voxel": {axis: in_micrometres(metadata[f"VoxelSize{axis}"], "m") for axis in "ZYX"},
        "interval": usual_interval(stamps) or in_seconds(metadata.get("TimeIntervall"), "s"),
        "channels": tuple(metadata.get("ChannelColors", {}).get("ColorNames", ())),
    }


@lru_cache(maxsize=1)  # a plate's metadata is long, and is asked for once a well
def _ome_images(xml: str) -> list[ElementTree.Element]:
    images = ElementTree.fromstring(xml).findall("{*}Image/{*}Pixels")
    return [image for image in images if image.find("{*}TiffData") is not None]


def _ome(xml: str, series: int) -> dict[str, Any]:
    if series >= len(images := _ome_images(xml)):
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
        interval = usual_interval(starts)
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
        return {"voxel": voxel, "interval": 1 / rate, "interval_note": playback_note(rate)}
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
