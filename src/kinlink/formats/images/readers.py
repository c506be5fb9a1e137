"""The table of image formats, and the call that chooses from it."""

import re
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

from kinlink.core.errors import InvalidInput
from kinlink.core.extras import needs_extra
from kinlink.formats.images.pixels import Pixels

CELLPOSE_MASKS = re.compile(r"_cp_masks\.\w+$", re.IGNORECASE)


@dataclass(frozen=True)
class ImageFormat:
    """A module of this package whose ``open_images(path)`` returns the ``Pixels`` of each image in a file."""

    module: str
    endings: tuple[str, ...]
    extra: str | None = None
    """The extra that installs what the module imports."""
    signs: tuple[str, ...] = ()
    """Files by which a folder in this format is known, whatever its name."""


IMAGE_FORMATS = {
    "TIFF": ImageFormat("tiff", (".tif", ".tiff", ".btf", ".tf8", ".lsm", ".stk", ".companion.ome")),
    "OME-Zarr": ImageFormat("ome_zarr", (), "zarr", ("zarr.json", ".zgroup", ".zarray")),
    "ND2": ImageFormat("nikon", (".nd2",), "nd2"),
    "CZI": ImageFormat("zeiss", (".czi",), "czi"),
    "LIF": ImageFormat("leica", (".lif",), "lif"),
    "PNG, JPEG": ImageFormat("pictures", (".png", ".jpg", ".jpeg", ".bmp")),
    "video": ImageFormat("video", (".avi", ".mp4", ".mov", ".m4v"), "video"),
    "NumPy": ImageFormat("arrays", (".npy", ".npz")),
}
UNREAD_ENDINGS = (".gif", ".mkv", ".ims", ".oib", ".oif", ".oir", ".vsi", ".dv", ".zvi", ".sif")


def image_format_of(path: Path) -> str | None:
    """Return the name of the format that a file's ending or a folder's content stands for, if any."""
    is_folder, name = path.is_dir(), path.name.lower()
    for kind, each in IMAGE_FORMATS.items():
        if any((path / sign).is_file() for sign in each.signs) if is_folder else name.endswith(each.endings):
            return kind
    return None


def open_file(path: Path) -> list[Pixels]:
    """Return the images of a file without reading them: one for each stage position, scene or well."""
    if not path.exists():
        raise InvalidInput(f"{path} does not exist. Check the path.")
    if path.is_file() and path.stat().st_size == 0:
        raise InvalidInput(f"{path} is empty. Export it again.")
    if (kind := image_format_of(path)) is None:
        raise InvalidInput(
            f"{path} is not an image that kinlink reads ({', '.join(IMAGE_FORMATS)}). Convert it to "
            "OME-TIFF, for instance with Fiji."
        )
    with needs_extra(IMAGE_FORMATS[kind].extra or "all"):
        module = import_module(f"kinlink.formats.images.{IMAGE_FORMATS[kind].module}")
    is_labels = CELLPOSE_MASKS.search(path.name) is not None
    return [
        replace(
            _upright(each),
            files=tuple(dict.fromkeys((*each.files, path))),
            is_labels=each.is_labels or is_labels,
        )
        for each in module.open_images(path.absolute())
    ]


def _upright(pixels: Pixels) -> Pixels:
    """A confocal microscope can scan upright planes, of x and z."""
    if "Y" in pixels.axes or not {"Z", "X"} <= set(pixels.axes):
        return pixels
    return replace(
        pixels,
        axes=pixels.axes.replace("Z", "Y"),
        voxel={axis.replace("Z", "Y"): size for axis, size in pixels.voxel.items() if axis != "Y"},
        notes=(*pixels.notes, "the planes are upright (xz), so y stands for depth"),
    )
