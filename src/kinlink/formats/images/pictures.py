"""The pixels of a PNG, JPEG or BMP file, read by Pillow. Their resolution is a printer's, and is ignored."""

from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageMode

from kinlink.core.errors import InvalidInput
from kinlink.core.extras import needs_extra
from kinlink.formats.images.pixels import Image, Index, Pixels, on_demand
from kinlink.formats.limits import parsing


def open_images(path: Path) -> list[Pixels]:
    with parsing(path, "an image"), PIL.Image.open(path) as picture:
        if picture.format == "PNG" and getattr(picture, "is_animated", False):
            raise InvalidInput(f"{path} is an animated PNG. Save it as a TIFF, or as one PNG a frame.")
        mode = _mode(picture)
        shape: tuple[int, ...] = picture.height, picture.width
        dtype = np.dtype(np.uint16 if _is_deep_colour(picture) else PIL.ImageMode.getmode(mode).typestr)
        is_lossy = picture.format in ("JPEG", "MPO")
    shape += (3,) * (is_photo := mode == "RGB")
    axes, part = "YXC"[: len(shape)], on_demand(_read, path)
    return [Pixels(shape, dtype, axes, part, len(shape), is_photo=is_photo, is_lossy=is_lossy)]


def _mode(picture: PIL.Image.Image) -> str:
    """The numbers behind a palette of colours are the data: labels, or brightness under a look-up table."""
    if picture.mode == "P":
        palette = np.reshape(picture.getpalette() or [], (-1, 3))
        return "L" if (palette == palette[:, :1]).all() else "P"
    bands = picture.getbands()
    return "RGB" if len(bands) > 2 else "L" if len(bands) == 2 else picture.mode


def _is_deep_colour(picture: PIL.Image.Image) -> bool:
    """Pillow would keep only the upper 8 bits of these."""
    return picture.mode in ("RGB", "RGBA") and any(
        ";16B" in str(tile[3]) for tile in getattr(picture, "tile", ())
    )


def _read(path: Path, index: Index) -> Image:
    with parsing(path, "an image"), PIL.Image.open(path) as picture:
        if _is_deep_colour(picture):
            with needs_extra("tiff-codecs"):
                import imagecodecs
            deep = imagecodecs.png_decode(path.read_bytes())
            return np.asarray(deep[..., [0, 1, 2] if deep.shape[-1] > 2 else [0, 0, 0]][index])
        mode = _mode(picture)
        return np.array(picture if mode == picture.mode else picture.convert(mode))[index]
