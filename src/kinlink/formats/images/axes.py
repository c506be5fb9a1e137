"""Settles which axis of an image is time, depth or channel, and asks where the answer is open."""

import warnings

from kinlink.core.errors import InvalidInput, InvalidOption, KinlinkWarning
from kinlink.formats.images.pixels import UNKNOWN, Pixels
from kinlink.formats.reading import spelled

_MOST_COLOURS = 4
_MOST_OBLONG = 2  # the ratio of a usual picture's sides
_NARROW = 2  # a last axis this many times shorter than the two before may be time or depth
_VERY_NARROW = 4  # which is doubted even if the axes are stated


def are_axes(value: object) -> bool:
    letters = value.upper() if isinstance(value, str) else ""
    return {"Y", "X"} <= set(letters) <= set("TCZYX") and len(set(letters)) == len(letters)


def settle_axes(pixels: Pixels, name: str, given: str | None, timed: bool | None) -> tuple[str, list[str]]:
    """Return a letter for each axis, ``UNKNOWN`` for those of length 1 that have no part, and notes.

    ``timed`` is whether the job needs several frames or just one, which can leave only one way to read them.
    """
    shape, notes = pixels.shape, []
    if given is not None:
        axes = _spread(given.upper(), shape, name)
    else:
        axes = _complete(pixels, name, timed)
        if guessed := [new for old, new in zip(pixels.axes, axes, strict=True) if old != new and new in "TZ"]:
            assumed = f"{' and '.join(guessed)} {'are' if guessed[1:] else 'is'} assumed"
            notes.append(
                f"the image does not name its axes, so {assumed}; give {spelled('axes')} if that is wrong"
            )
    if (
        (last := _narrow_shape(shape, axes))
        and max(last[:2]) <= _MOST_OBLONG * min(last[:2])
        and _VERY_NARROW * last[2] <= min(last[:2])
    ):
        doubt = f"{name} is only {last[2]} pixels wide. Is its last axis time or depth?"
        warnings.warn(
            f"{doubt} If so, give {spelled('axes')} that end in T or Z.", KinlinkWarning, stacklevel=2
        )
    return axes, notes


def _spread(given: str, shape: tuple[int, ...], name: str) -> str:
    """The user may leave out the axes of length 1."""
    if len(given) == len(shape):
        return given
    if len(given) != sum(length > 1 for length in shape):
        raise InvalidOption(
            f"{spelled('axes')} is {given}, but {name} has shape {shape}. Give one letter an axis."
        )
    letters = iter(given)
    return "".join(next(letters) if length > 1 else UNKNOWN for length in shape)


def _complete(pixels: Pixels, name: str, timed: bool | None) -> str:
    shape = pixels.shape
    axes = [
        letter if n > 1 or letter in "YX" else UNKNOWN for letter, n in zip(pixels.axes, shape, strict=True)
    ]
    unnamed = [place for place, letter in enumerate(axes) if letter == UNKNOWN and shape[place] > 1]
    ask = f"{name} has shape {shape} and does not say what its axes are. Give {spelled('axes')}, such as "
    if "X" not in axes:
        if len(unnamed) < 2:
            raise InvalidInput(
                f"{name} has shape {shape}, which is no image. Give at least rows and columns."
            )
        if len(unnamed) > 2 and shape[unnamed[-1]] <= _MOST_COLOURS:
            raise InvalidInput(ask + "TZYX"[-len(unnamed) + 1 :] + "C if the last is colour.")
        axes[unnamed.pop()], axes[unnamed.pop()] = "X", "Y"
    if pixels.numbers is not None and 0 in unnamed and timed is not False and "T" not in axes:
        axes[unnamed.pop(0)] = "T"
    elif unnamed and (last := _narrow_shape(shape, "".join(axes))):
        raise InvalidInput(
            ask + f"YXT or YXZ if the last is time or depth, or TYX if it is {last[2]} pixels wide."
        )
    if len(unnamed) == 1:
        if timed and "T" not in axes:
            axes[unnamed.pop()] = "T"
        elif (timed is False or "T" in axes) and "Z" not in axes and shape[unnamed[0]] > _MOST_COLOURS:
            axes[unnamed.pop()] = "Z"
    named = [letter for letter in axes if letter != UNKNOWN]
    if unnamed or not are_axes("".join(named)):
        examples = {3: "TYX for a movie or ZYX for a stack", 4: "TZYX or TCYX"}
        raise InvalidInput(ask + examples.get(len(named) + len(unnamed), "TZCYX") + ".")
    return "".join(axes)


def _narrow_shape(shape: tuple[int, ...], axes: str) -> tuple[int, ...] | None:
    """Return the last three lengths if the two before x look more like a picture than y and x do."""
    last = shape[-3:]
    return last if len(last) == 3 and axes.endswith("YX") and _NARROW * last[2] <= min(last[:2]) else None
