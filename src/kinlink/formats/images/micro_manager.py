"""What Micro-Manager records beside its pixels: the time of each plane, the voxel size and the positions."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import tifffile

from kinlink.formats.images.pixels import PLANNED_NOTE, in_micrometres, in_seconds, usual_interval

_TAG = "MicroManagerMetadata"
_FRAMES_TO_TIME = 25
_MOST_PLANES_TO_TIME = 5000
_ON_TIME = 0.02  # the share by which the real interval may miss the planned one, if the camera kept up


def calibration(file: tifffile.TiffFile, voxel: Mapping[str, float | None]) -> dict[str, Any]:
    """Return the fields of ``Pixels`` that an acquisition's own record fills; none for any other file."""
    if not file.is_micromanager:
        return _left_by_imagej(file.imagej_metadata or {})
    plane = file.pages.first.tags.valueof(_TAG)
    summary = _summary(file) or plane.get("Summary") or plane
    side = in_micrometres(plane.get("PixelSizeUm") or summary.get("PixelSize_um"), "um")
    step = in_micrometres(abs(float(summary.get("z-step_um") or 0)), "um")
    stated = {axis: size for axis, size in (("Z", step), ("Y", side), ("X", side)) if size}
    found: dict[str, Any] = {"voxel": {**voxel, **stated}}
    pages = islice(file.pages, _MOST_PLANES_TO_TIME)
    if interval := _interval(summary, (page.aspage().tags.valueof(_TAG, {}) for page in pages)):
        found |= {"interval": interval, "interval_note": None}
    return found | ({"channels": tuple(summary["ChNames"])} if summary.get("ChNames") else {})


def _left_by_imagej(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """ImageJ keeps the plan of an acquisition as text when it saves the images again."""
    stated = re.search(r'"Interval_ms"\s*:\s*"?(\d+\.?\d*)', str(metadata.get("Info", "")))
    planned = stated and not metadata.get("finterval") and in_seconds(float(stated[1]), "ms")
    return {"interval": planned, "interval_note": PLANNED_NOTE} if planned else {}


def interval_beside(path: Path) -> float | None:
    """Return the frame interval of an acquisition that was saved as one file a plane."""
    with suppress(OSError, ValueError, KeyError, TypeError):  # another program's file of the same name
        record = json.loads(path.with_name("metadata.txt").read_text("latin-1"))
        planes = (record[key] for key in record if key.startswith(("FrameKey", "Metadata")))
        return _interval(record["Summary"], planes)
    return None


def position_names(file: tifffile.TiffFile) -> list[str]:
    if (index := Path(file.filehandle.path).with_name("NDTiff.index")).is_file():
        places = (entry[0].get("position") for entry in tifffile.tifffile.read_ndtiff_index(index))
        return [name for name in dict.fromkeys(places) if isinstance(name, str)]
    summary = _summary(file)
    positions = summary.get("StagePositions") or summary.get("InitialPositionList") or ()
    return [str(each["Label"]) for each in positions if "Label" in each]


def _summary(file: tifffile.TiffFile) -> dict[str, Any]:
    return dict((file.micromanager_metadata or {}).get("Summary") or {})


def _interval(summary: Mapping[str, Any], planes: Iterable[Mapping[str, Any]]) -> float | None:
    """The planned interval is 0 for as fast as possible, and too short if the camera fell behind."""
    starts: dict[int, float] = {}
    for frame, seconds in _times(planes):
        starts.setdefault(frame, seconds)
        if len(starts) == _FRAMES_TO_TIME:
            break
    planned, real = in_seconds(summary.get("Interval_ms"), "ms"), usual_interval(starts)
    return planned if real is None or (planned and abs(real / planned - 1) < _ON_TIME) else real


def _times(planes: Iterable[Mapping[str, Any]]) -> Iterator[tuple[int, float]]:
    for plane in planes:
        frame = plane.get("Axes", {}).get("time", plane.get("FrameIndex", plane.get("Frame")))
        if frame is not None and (elapsed := plane.get("ElapsedTime-ms")) is not None:
            yield int(frame), float(elapsed) / 1000
