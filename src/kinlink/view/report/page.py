"""Puts a result's content, the style sheet and the scripts into one page."""

import json
from base64 import b64encode
from collections.abc import Iterator, Mapping
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinlink import __version__
from kinlink.api.saved import SavedTracks, as_tracked
from kinlink.core.errors import InvalidInput, OutputRefused
from kinlink.core.matches import Matches
from kinlink.core.points import Points
from kinlink.core.tracks import Tracks
from kinlink.formats.files import FilePath
from kinlink.formats.images.movie import ImageSource
from kinlink.formats.safe_write import replacing
from kinlink.mechanics.tractions import Forces, ForceSeries
from kinlink.view.report.crops import pictures_of
from kinlink.view.report.forces import with_forces
from kinlink.view.report.gel import gel_content
from kinlink.view.report.movie import movie_content
from kinlink.view.report.scene import unit_of

_SCRIPTS = (
    *(
        "basics",
        "colours",
        "pictures",
        "camera",
        "picker",
        "viewer",
        "tracks",
        "arrows",
        "lineages",
        "charts",
    ),
    *("lists", "crops", "answers", "question", "main"),
)
_TYPED_ARRAYS = {"<f4": "Float32Array", "<f8": "Float64Array", "<i4": "Int32Array"}
_COUNTED = {
    "forced": "links made by hand",
    "forbidden": "links removed by hand",
    "dropped": "objects dropped",
}


def write_report(
    result: Tracks | Matches | Forces | ForceSeries,
    path: FilePath,
    *,
    title: str | None = None,
    image: ImageSource | None = None,
    crops: bool = True,
    saved_as: FilePath | None = None,
) -> None:
    """Write a page that shows a result, whole or not at all. ``title`` defaults to the input's name.

    The page holds positions, links, labels and file names, but no folder names and no other column of the
    input. Unless ``crops`` is false, it also holds small crops around the listed links: of the image or masks
    that were tracked, or of ``image``. ``saved_as`` names the saved tracks, for the command shown.
    """
    forces = None
    if isinstance(result, Forces | ForceSeries):
        forces, result = result, result.matches
    if not isinstance(result, Tracks | Matches):
        raise InvalidInput(
            f"A {type(result).__name__} is no result. Give that of kinlink.track, match, tractions or load."
        )
    place = Path(path).expanduser()
    check_report_name(place)
    inputs = [result.points] if isinstance(result, Tracks) else [result.before, result.after]
    sources = [source for points in inputs for source in points.sources]
    with replacing(place, [*sources, *(() if forces is None else forces.sources)]) as draft:
        if isinstance(result, Tracks):
            saved_as = saved_as or (sources[-1] if isinstance(result, SavedTracks) and sources else None)
            pictures = pictures_of(result.points, image) if crops else []
            result = as_tracked(result)
            content = movie_content(result, pictures, Path(saved_as) if saved_as else None)
        else:
            content = gel_content(result)
        content |= {
            "title": title or _title(inputs) or ("Tracks" if isinstance(result, Tracks) else "Matches"),
            "summary": [*result.summary(), *dict.fromkeys(note for each in inputs for note in each.notes)],
            "settings": [*_settings(result.settings), *_settings(_scales(inputs[0]))],
        }
        draft.write_text(_page(content if forces is None else with_forces(content, forces)), encoding="utf-8")


def check_report_name(path: Path) -> None:
    """Refuse a name that a browser would not open, and that may well be a data file's."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise OutputRefused(f"{path} is not the name of a web page. End it in .html.")


def _title(inputs: list[Points]) -> str:
    return " → ".join(dict.fromkeys(points.sources[0].name for points in inputs if points.sources))


def _scales(points: Points) -> dict[str, Any]:
    scales = {"spacing": points.spacing, "lengths": unit_of(points), "frame_step": points.frame_step}
    return {name: value for name, value in scales.items() if value not in (None, 1)} | {
        "kinlink": __version__
    }


def _settings(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _settings(value, f"{prefix}{name}: ")
        elif name in _COUNTED:
            yield from [(_COUNTED[name], f"{len(value):,}")] * bool(len(value))
        elif value is None:
            yield f"{prefix}{name}", "automatic" if settings.get("method") == "auto" else "not set"
        else:
            yield f"{prefix}{name}", _spelled(value)


def _spelled(value: object) -> str:
    if isinstance(value, tuple | list | np.ndarray):
        return "; ".join(map(_spelled, value)) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _page(content: dict[str, Any]) -> str:
    assets = files(__package__) / "assets"
    return Template((assets / "page.html").read_text("utf-8")).substitute(
        style=(assets / "style.css").read_text("utf-8"),
        script="\n".join((assets / f"{name}.js").read_text("utf-8") for name in _SCRIPTS),
        # Without a "<", no text of the user's can end the element that holds the content.
        content=json.dumps(content, default=_typed_array, allow_nan=False).replace("<", "\\u003c"),
    )


def _typed_array(values: NDArray[Any]) -> dict[str, str]:
    """Floats keep their width. Integers are rows and ids, which fit in 32 bits."""
    code = values.dtype.newbyteorder("<").str if values.dtype.kind == "f" else "<i4"
    return {"base64Of": _TYPED_ARRAYS[code], "bytes": b64encode(values.astype(code).tobytes()).decode()}
