"""The public call that matches two frames."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from kinlink.api.inputs import points_of
from kinlink.core.errors import InvalidInput, InvalidOption, KinlinkWarning
from kinlink.core.matches import Matches
from kinlink.core.parallel import Progress, running
from kinlink.core.points import Points, Spacing
from kinlink.core.tables import new_table
from kinlink.formats.reading import spelled
from kinlink.formats.sources import Source
from kinlink.matching.frames import Frame, read_channels
from kinlink.matching.matcher import Matcher
from kinlink.matching.methods import DEFAULT_MATCHER, matcher_named

_CHANNEL = "channel"


def match(
    before: Source,
    after: Source,
    method: Matcher | None = None,
    *,
    spacing: Spacing | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
    **reading: Any,
) -> Matches:
    """Pair the beads of two frames, by default with :class:`Field`.

    Each frame is a path, a data frame, an image or an (n, 2|3) array in (z,) y, x order; or a dict of those,
    one for each fluorescence channel. The other arguments are those of :func:`track`.

    >>> import kinlink as kl
    >>> gel = kl.simulation.gels.dipole(1000)
    >>> kl.score_matches(kl.match(gel.before, gel.after, kl.Fvrm()), gel.pairs).recovery > 0.98
    True
    """
    method = matcher_named(DEFAULT_MATCHER)() if method is None else method
    if not isinstance(method, Matcher):
        raise InvalidOption(
            f"method is {method!r}. Give a matcher with its brackets, such as kinlink.Fvrm()."
        )
    if method.reference_frame is not None:
        raise InvalidOption("reference_frame is for a series. Of two frames, give the reference first.")
    if isinstance(before, Mapping) != isinstance(after, Mapping):
        raise InvalidInput("Only one frame is a dict of channels. Give both in the same way.")
    if isinstance(before, Mapping):
        method = replace(method, channel_column=_CHANNEL)
    with running(workers, progress):
        both = [_read_frame(source, spacing=spacing, **reading) for source in (before, after)]
        _check_alike(both)
        method.check_hints(both[0].axes, 2)
        earlier, later = (Frame.of(each, read_channels(each, method.channel_column)) for each in both)
        matches = method.compare(earlier, later, method.told_drift(len(both[0].axes), 0, 1))
    if matches.doubt:
        warnings.warn(matches.doubt, KinlinkWarning, stacklevel=2)
    return matches


def _read_frame(source: Source, **reading: Any) -> Points:
    """Return the beads of one frame. The channels of a dict are joined in turn, and named in a column."""
    if isinstance(source, Mapping) and source:
        return _join({str(name): _read_frame(each, **reading) for name, each in source.items()})
    if isinstance(source, np.ndarray) and source.shape[1:] in ((2,), (3,)) and reading.keys() <= {"spacing"}:
        source = [source]  # a list of frames is read without making a table
    points = points_of(source, **reading | {"single_frame": True})
    name = str(points.sources[-1]) if points.sources else "A frame"
    if not len(points):
        raise InvalidInput(f"{name} has no beads. Check the input.")
    if np.ptp(points.frames):
        raise InvalidInput(
            f"{name} holds {len(np.unique(points.frames))} time points. Give one on each side, or follow the "
            "whole series with kinlink.track(points, kinlink.Field()) or kinlink track --method field."
        )
    return points


def _join(channels: dict[str, Points]) -> Points:
    parts = list(channels.values())
    _check_alike(parts)
    spacing = parts[0].spacing if len({each.spacing for each in parts}) == 1 else None
    joined = Points.from_frames(
        [np.concatenate([each.positions if spacing else each.physical for each in parts])]
    )
    columns = dict(zip(joined.axes, joined.positions.T, strict=True))
    columns[_CHANNEL] = np.repeat(list(channels), [len(each) for each in parts])
    return replace(
        joined,
        source_table=new_table(columns, parts[0].source_table),
        time_column=None,
        spacing=spacing,
        unit=parts[0].unit,
        sources=tuple(path for each in parts for path in each.sources),
        notes=tuple(note for each in parts for note in each.notes),
    )


def _check_alike(frames: list[Points]) -> None:
    if len({each.axes for each in frames}) > 1:
        raise InvalidInput("One input is 2D and another is 3D. Give all of them the same axes.")
    scaled = [each.spacing for each in frames if each.spacing]
    if scaled and any(not each.spacing and not each.unit for each in frames):
        raise InvalidInput(
            f"One input has a voxel size of {' x '.join(f'{size:g}' for size in scaled[0])}, and another "
            f"states none. Give {spelled('spacing')} for all of them."
        )
    if len(units := sorted({each.unit for each in frames if each.unit})) > 1:
        raise InvalidInput(f"The inputs are in {' and in '.join(units)}. Convert them to one unit.")
