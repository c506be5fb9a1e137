"""Finds the position and time columns from a header alone, by the names that people and their tools use."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from kinlink.core.errors import InvalidInput, InvalidOption, MissingColumn
from kinlink.core.points import PIXELS
from kinlink.formats.limits import MOST_COLUMNS
from kinlink.formats.reading import NONE, Reading, spelled

# Patterns are matched against `key_of` a name. Each list is in order of rank.
_POSITIONS = (
    "{axis}",  # also trackpy, ThunderSTORM and ImageJ
    "(spot)?(position|pos){axis}|{axis}(position|pos)",  # TrackMate, Imaris, Mastodon, Elyra
    "(cent(er|re|roid)|coord(inate)?){axis}|{axis}(cent(er|re|roid)|coord(inate)?)",
    ".*locationcenter{axis}",  # CellProfiler
    ".*areashapecenter{axis}",
    "{axis}m",  # ImageJ's centre of mass
)
# Names that end in the number of the axis.
_IN_ARRAY_ORDER = ("centroid", "centroidweighted", "weightedcentroid")  # scikit-image
_FROM_X = ("centeroftheobject", "objectcenter", "regioncenter")  # ilastik
_NAPARI = "axis"  # whose first is time, unless another column is
_NUMBERED = "(n|no|nr|num|number|id|idx|index)?"
_FRAMES = (
    "frame",
    f"(metadata)?frames?{_NUMBERED}",
    "spotframe|firstframe",  # Mastodon, Elyra
    f"(metadata)?(timepoint{_NUMBERED}|t(ime)?(idx|index|step))|metadatat(ime)?",
)
_CLOCKS = ("t", "time", "positiont|timestamp|elapsed(time)?|seconds")
_IMAGES = (f"slice{_NUMBERED}", "imagenumber")  # which count time only if nothing else does
DEPTHS = f"z?(slice|plane){_NUMBERED}|z(idx|index)"
"""Names of columns that count the planes of a stack."""

_UNITS = {
    "nm": "nm|nanomet(er|re)s?",
    "um": "[uμ?\ufffd]m|microns?|micromet(er|re)s?",  # a µ that an export lost is still one
    "mm": "mm|millimet(er|re)s?",
    "cm": "cm",
    "m": "m|met(er|re)s?",
    PIXELS: "px|pix|pixels?|voxels?|slices?|planes?",
    "us": "[uμ]s|microseconds?",
    "ms": "ms|msec|milliseconds?",
    "s": "s|secs?|seconds?",
    "min": "mins?|minutes?",
    "h": "h|hrs?|hours?",
    "day": "days?",
}
TIME_UNITS = ("us", "ms", "s", "min", "h", "day")
_LONGEST_NAME = 200
_SUFFIX = re.compile(r"(.+?)(?:\s*[(\[](.*)[)\]]|[\s_/,]+(?:in )?([^\s_/]+))")


@dataclass(frozen=True)
class Roles:
    """Which columns hold what."""

    positions: tuple[str, ...]
    """In (z,) y, x order."""
    time: str | None
    counted: bool
    """Whether ``time`` is known to hold frame numbers."""
    clock: str | None
    """A column of clock readings beside the frame numbers."""


def find_columns(
    names: Sequence[str], reading: Reading, varies: Callable[[str], bool] = lambda _: True
) -> Roles:
    """Return the roles of the columns. Options come first, then the best rank; a tie is refused.

    A time column that never ``varies`` gives way to one that does.

    >>> find_columns(["Time", "XM", "YM", "X", "Y", "Frame"], Reading())
    Roles(positions=('Y', 'X'), time='Frame', counted=True, clock='Time')
    """
    times = matching(names, "|".join((*_FRAMES, *_CLOCKS, "imagenumber")))
    if len(times) > 1 and not reading.single_frame and (varying := list(filter(varies, times))):
        names = [name for name in names if name not in times or name in (*varying, reading.time_column)]
    asked = reading.z_column, reading.y_column, reading.x_column, reading.time_column
    return _find(tuple(names), *asked, reading.single_frame)


def names_positions(names: Sequence[str], reading: Reading) -> bool:
    """Return whether these could be the header of a table of points."""
    if reading.x_column is not None:
        return str(reading.x_column).casefold() in (name.casefold() for name in names)
    return _position_patterns(names, timed=False) is not None


def column_named(names: Sequence[str], wanted: str, option: str) -> str:
    """Return the column that an option names, in any letter case if that leaves no doubt."""
    if wanted in names:
        return wanted
    alike = [name for name in names if str(name).strip().casefold() == str(wanted).strip().casefold()]
    if len(alike) != 1:
        raise MissingColumn(
            f"{spelled(option)} is {wanted!r}, which is no column. Choose from: {listed(names)}."
        )
    return alike[0]


def matching(names: Sequence[str], pattern: str) -> list[str]:
    return list(_matching(tuple(names), pattern))


def key_of(name: str) -> str:
    """Return a name without its unit, case, accents and punctuation.

    >>> key_of("Position X [µm]"), key_of("Slice n°"), key_of("x_px")
    ('positionx', 'slicen', 'x')
    """
    return _parse(name)[0]


def unit_in(name: str) -> str | None:
    return _parse(name)[1]


def unit_named(text: str) -> str | None:
    """Return the usual short spelling of a unit of length or time, or ``None`` if ``text`` is not one."""
    word = text.strip("()[] ").casefold()
    return next((unit for unit, pattern in _UNITS.items() if re.fullmatch(pattern, word)), None)


def in_brackets(name: str) -> str | None:
    """Return what stands where a name's unit would, whether or not it is one."""
    parts = _SUFFIX.fullmatch(str(name)[:_LONGEST_NAME].strip())
    return parts[2] if parts else None


def listed(names: Sequence[object], most: int = 12) -> str:
    shown = ", ".join(repr(str(name)[:40]) for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


@lru_cache(maxsize=256)
def _matching(names: tuple[str, ...], pattern: str) -> tuple[str, ...]:
    return tuple(name for name in names if re.fullmatch(pattern, key_of(name)))


@lru_cache(maxsize=MOST_COLUMNS)
def _parse(name: str) -> tuple[str, str | None]:
    text, unit = unicodedata.normalize("NFKD", str(name)[:_LONGEST_NAME]).casefold().strip(), None
    if parts := _SUFFIX.fullmatch(text):
        unit = unit_named(parts[2] or parts[3] or "")
        if unit or parts[2]:
            text = parts[1]
    return re.sub(r"[\W_]", "", text), unit


@lru_cache(maxsize=64)
def _find(
    names: tuple[str, ...], z: str | None, y: str | None, x: str | None, time: str | None, single_frame: bool
) -> Roles:
    first_axis = (*matching(names, f"{_NAPARI}0"), None)[0]
    others_tell = matching(names, "|".join(_FRAMES + _CLOCKS)) if time is None else time != first_axis
    timed = not (single_frame or others_tell)
    positions = _find_positions(names, _position_patterns(names, timed) or {}, z, y, x)
    others = [name for name in names if name not in positions]
    if time is None:
        time = _best(others, (*_FRAMES, *_CLOCKS, *_IMAGES, f"{_NAPARI}0"), "time")
    else:
        time = None if time == NONE else column_named(names, time, "time_column")
    if len({*positions, time}) <= len(positions):
        raise InvalidOption(
            f"One column has two roles among {listed([*positions, time])}. Name one for each."
        )
    if time is None:
        return Roles(positions, None, False, None)
    counted = time == first_axis or bool(matching([time], "|".join(_FRAMES + _IMAGES)))
    clocks = [name for pattern in _CLOCKS for name in matching(others, pattern) if name != time]
    clocks.sort(key=lambda name: key_of(name) == "t" and not unit_in(name))  # a bare t is often a count
    return Roles(positions, time, counted, clocks[0] if clocks and (counted or key_of(time) == "t") else None)


def _find_positions(
    names: Sequence[str], family: dict[str, str], z: str | None, y: str | None, x: str | None
) -> tuple[str, ...]:
    def choose(axis: str, wanted: str | None) -> str | None:
        if wanted is not None:
            return column_named(names, wanted, f"{axis}_column")
        own = [family[axis]] if axis in family else []
        return _best(names, own + [pattern.format(axis=axis) for pattern in _POSITIONS], axis)

    x, y = choose("x", x), choose("y", y)
    if x is None and matching(names, "spotsourceid"):
        raise MissingColumn(
            "This is TrackMate's table of edges, which has no spots. Give its table of spots."
        )
    if x is None or y is None:
        axis = "x" if x is None else "y"
        raise MissingColumn(
            f"There is no {axis} column among {listed(names)}. Name it with {spelled(f'{axis}_column')}, "
            f"or, if there is no header, name all columns with {spelled('column_names')}."
        )
    z = None if z == NONE else choose("z", _sibling(names, x, y) if z is None else z)
    return (y, x) if z is None else (z, y, x)


def _position_patterns(names: Sequence[str], timed: bool) -> dict[str, str] | None:
    """Return the pattern of each axis in the best family of names that has both x and y."""
    families = [{axis: pattern.format(axis=axis) for axis in "zyx"} for pattern in _POSITIONS]
    orders = [(stem, axes) for stem in _IN_ARRAY_ORDER for axes in ("zyx", "yx")]
    orders += [(stem, "xyz") for stem in _FROM_X]
    orders += [(_NAPARI, axes) for axes in ("tzyx", "tyx" if timed else "zyx", "yx")]
    families[-1:-1] = [
        {axis: f"{stem}{number}" for number, axis in enumerate(axes)}
        for stem, axes in orders
        if matching(names, f"{stem}0") and not matching(names, f"{stem}{len(axes)}")
    ]
    return next(
        (each for each in families if matching(names, each["x"]) and matching(names, each["y"])), None
    )


def _sibling(names: Sequence[str], x: str, y: str) -> str | None:
    """Return the column that is to z what ``x`` and ``y`` are to their axes, unless the names are plain."""
    letters = {("x", "y"): "z", ("X", "Y"): "Z"}
    z = "".join(letters.get(pair, pair[0]) for pair in zip(str(x), str(y), strict=False))
    return z if z in names and len(z) > 1 and z not in (x, y) else None


def _best(names: Sequence[str], patterns: Sequence[str], role: str) -> str | None:
    for pattern in patterns:
        found = matching(names, pattern)
        found = [name for name in found if not unit_in(name)] or found
        if len(found) > 1:
            raise InvalidInput(
                f"Each of {listed(found)} could be {role}. Choose with {spelled(f'{role}_column')}."
            )
        if found:
            return found[0]
    return None
