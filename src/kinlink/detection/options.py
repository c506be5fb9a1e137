"""The options that say how to read an image and what to find in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import product
from typing import Any, Self

import numpy as np

from kinlink.core.errors import InvalidOption
from kinlink.core.method import POSITIVE, SWITCH, Options, Rule, option, whole_number
from kinlink.core.numbers import is_positive
from kinlink.formats.images.axes import are_axes
from kinlink.formats.reading import spelled


def _are_sizes(value: object) -> bool:
    sizes = np.ravel(np.asarray(value, object)).tolist()
    return 1 <= len(sizes) <= 3 and all(map(is_positive, sizes))


_FOR_SPOTS = ("size", "threshold", "dark")
_PLACE = whole_number(0)
_AXES = Rule("Y, X and any of T, C and Z, in the image's order", are_axes, str)
_CHOICE = Rule(
    "a number from 0 or a name", lambda value: isinstance(value, str) or _PLACE.accepts(value), str
)
_IMAGES = Rule(
    "an image of the masks' shape, or several paths",
    lambda value: not isinstance(value, bool | int | float),
    str,
    many=True,
)
_SIZES = Rule("a number of voxels above 0, or one for each axis", _are_sizes, many=True)


@dataclass(frozen=True, kw_only=True)
class Detection(Options):
    """The keywords of :func:`kinlink.detect`. What is left out comes from the metadata and the pixels."""

    labels: bool | None = option(
        None, SWITCH.or_none(), "The image is a segmentation, with one number for each object."
    )
    intensity: Any = option(
        None, _IMAGES.or_none(), "With labels or nuclei: the images in which to measure each object."
    )
    axes: str | None = option(None, _AXES.or_none(), "What the image's axes are, such as TYX, ZYX or TZCYX.")
    channel: int | str | None = option(None, _CHOICE.or_none(), "The channel, by number from 0 or by name.")
    series: int | str | None = option(
        None, _CHOICE.or_none(), "Only this position, scene or well, by number from 0 or by name."
    )
    frame_interval: float | None = option(None, POSITIVE.or_none(), "The seconds from one frame to the next.")
    nuclei: bool | None = option(
        None, SWITCH.or_none(), "Whether the image shows fluorescent nuclei, to be segmented, and not spots."
    )
    size: float | Sequence[float] | None = option(
        None,
        _SIZES.or_none(),
        "A spot's standard deviation in voxels, about a fifth of its diameter: (Z) Y X.",
    )
    threshold: float | None = option(
        None, POSITIVE.or_none(), "The least quality of a spot: its filtered height over the noise."
    )
    dark: bool | None = option(None, SWITCH.or_none(), "Whether spots are darker than their background.")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, kind in product(_FOR_SPOTS, ("labels", "nuclei")):
            if getattr(self, kind) and getattr(self, name) is not None:
                raise InvalidOption(
                    f"{spelled(name)} is for spots, and not for {kind}. Leave out one of them."
                )
        if self.labels and self.nuclei:
            raise InvalidOption(
                f"{spelled('nuclei')} is for an image that is not segmented yet. Leave it out, or "
                f"{spelled('labels')}."
            )

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        known = [each.name for each in fields(cls)]
        if unknown := [name for name in keywords if name not in known]:
            raise InvalidOption(
                f"{spelled(unknown[0])} is not an option for images. Use: {', '.join(known)}."
            )
        return cls(**keywords)

    @property
    def wants_labels(self) -> bool | None:
        """``None`` leaves it to the names of the files, which say so for Cellpose's masks."""
        return self.labels if self.wants_nuclei is None else bool(self.labels)

    @property
    def wants_nuclei(self) -> bool | None:
        """``None`` leaves it to the pixels."""
        return False if any(getattr(self, name) is not None for name in _FOR_SPOTS) else self.nuclei
