"""The public call that matches two frames."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from kinlink.api.inputs import points_of
from kinlink.core.errors import InvalidInput, InvalidOption, KinlinkWarning
from kinlink.core.keywords import Input, InputKeywords
from kinlink.core.matches import Matches
from kinlink.core.parallel import Progress, running
from kinlink.core.points import Points, Spacing
from kinlink.formats.images.movie import ImageSource
from kinlink.formats.images.sources import is_image
from kinlink.formats.sources import Source
from kinlink.matching.field.method import Field
from kinlink.matching.frames import CHANNEL, Frame, check_alike, join_channels, read_channels
from kinlink.matching.matcher import Matcher
from kinlink.matching.methods import DEFAULT_MATCHER, matcher_named
from kinlink.mechanics.cell_mask import CellMask


def match(
    before: Input,
    after: Input | None = None,
    method: Matcher | None = None,
    *,
    spacing: Spacing | None = None,
    mask: ImageSource | None = None,
    mask_spacing: Spacing | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
    **reading: Unpack[InputKeywords],
) -> Matches | Any:
    """Measure how the beads moved between two frames, by default with :class:`Field`.

    Each frame is a path, a data frame, an image or an (n, 2|3) array in (z,) y, x order; or a dict of those,
    one for each fluorescence channel. From images, the displacement is fitted to the pixels. If ``after`` is
    a movie, the result is a list with the :class:`Matches` of each of its frames. Without ``after``, the
    first page of ``before`` is the reference for the rest. ``mask`` and ``mask_spacing`` are as for
    :func:`deformation`, and the other arguments are those of :func:`track`.

    >>> import kinlink as kl
    >>> gel = kl.simulation.gels.dipole(1000)
    >>> kl.score_matches(kl.match(gel.before, gel.after, kl.Fvrm()), gel.pairs).recovery > 0.98
    True
    """
    with running(workers, progress):
        found = list(
            match_frames(
                before, after, method, spacing=spacing, mask=mask, mask_spacing=mask_spacing, **reading
            )
        )
    return found[0] if found[0].frame is None else found


def match_frames(
    before: Input,
    after: Input | None = None,
    method: Matcher | None = None,
    *,
    spacing: Spacing | None = None,
    mask: ImageSource | None = None,
    mask_spacing: Spacing | None = None,
    check: Callable[[Points], object] = lambda reference: None,
    **keywords: Unpack[InputKeywords],
) -> Iterator[Matches]:
    """Yield what :func:`match` returns a frame at a time, so that memory need not hold a whole movie.

    ``check`` may refuse the reference, or an image's outline, before anything is matched.
    """
    method = _checked(method)
    if after is not None and isinstance(before, Mapping) != isinstance(after, Mapping):
        raise InvalidInput("Only one frame is a dict of channels. Give both in the same way.")
    if isinstance(before, Mapping):
        method = replace(method, channel_column=CHANNEL)
    reading = {name: value for name, value in keywords.items() if value is not None}
    sources = [each for frame in (before, after) if frame is not None for each in _named(frame).values()]
    alike = after is None or _named(before).keys() == _named(after).keys()
    if sources and alike and all(_is_picture(each, reading) for each in sources):
        found = _match_images(before, after, method, spacing, (mask, mask_spacing), reading, check)
    elif after is None:
        raise InvalidInput("Only one frame is given. Give two, or one image file that holds both.")
    else:
        both = [_read_frame(source, spacing=spacing, **reading) for source in (before, after)]
        check_alike(both)
        check(both[0])
        found = iter([_match_beads(both[0], both[1], _masked(method, both[0], mask, mask_spacing))])
    for matches in found:
        if matches.doubt:
            where = "" if matches.frame is None else f"Frame {matches.frame}: "
            warnings.warn(where + matches.doubt, KinlinkWarning, stacklevel=3)
        yield matches


def _checked(method: Matcher | None) -> Matcher:
    method = matcher_named(DEFAULT_MATCHER)() if method is None else method
    if not isinstance(method, Matcher):
        raise InvalidOption(
            f"method is {method!r}. Give a matcher with its brackets, such as kinlink.Fvrm()."
        )
    if method.reference_frame is not None:
        raise InvalidOption("reference_frame is for a series. Of two frames, give the reference first.")
    return method


def _named(frame: Source | None) -> dict[str | None, Any]:
    return {str(name): each for name, each in frame.items()} if isinstance(frame, Mapping) else {None: frame}


def _is_picture(source: Source, reading: Mapping[str, Any]) -> bool:
    """Small arrays and ``.npy`` files are tables, unless they are given axes."""
    is_npy = isinstance(source, str | PathLike) and Path(source).suffix.lower() == ".npy"
    is_array = is_npy or isinstance(source, np.ndarray)
    return not reading.get("labels") and (is_image(source) or (is_array and "axes" in reading))


def _masked(method: Matcher, beads: Points, mask: ImageSource | None, spacing: Spacing | None) -> Matcher:
    """The published methods make no use of a mask."""
    if mask is None or not isinstance(method, Field):
        return method
    return replace(method, mask=CellMask.of(mask, beads, spacing))


def _match_beads(before: Points, after: Points, method: Matcher) -> Matches:
    method.check_hints(before.axes, 2)
    earlier, later = (Frame.of(each, read_channels(each, method.channel_column)) for each in (before, after))
    return method.compare(earlier, later, method.told_drift(len(before.axes), 0, 1))


def _match_images(
    before: Source,
    after: Source | None,
    method: Matcher,
    spacing: Spacing | None,
    mask: tuple[ImageSource | None, Spacing | None],
    options: Mapping[str, Any],
    check: Callable[[Points], object],
) -> Iterator[Matches]:
    from kinlink.api.bead_images import Channels, Comparison
    from kinlink.matching.image_matches import match_images

    channels = {
        name: Comparison.of(source, None if after is None else _named(after)[name], spacing, options, check)
        for name, source in _named(before).items()
    }
    first = next(iter(channels.values()))
    if len({len(each.places) for each in channels.values()}) > 1:
        raise InvalidInput("The channels differ in their number of frames. Give each the same frames.")
    reference = Channels({name: each.reference for name, each in channels.items()})
    ndim, interval = len(reference.outline.axes), first.movie.pixels.interval
    method.check_hints(reference.outline.axes, 2)
    if ndim == 3:  # in a plane, the pixels under the cell are the signal
        method = _masked(method, reference.outline, *mask)
    for place, *images in zip(first.places, *channels.values(), strict=True):
        frame = Channels(dict(zip(channels, images, strict=True)))
        check_alike([each.outline for side in (reference, frame) for each in side.named.values()])
        if isinstance(method, Field) and method.use_pixels and reference.shares_pixels_with(frame):
            matches = match_images(reference, frame, method, method.told_drift(ndim, 0, 1))
        else:
            matches = _match_beads(_with_beads(reference.beads), _with_beads(frame.beads), method)
        if len(first.places) > 1:
            matches.frame = int(first.movie.frames[place])
            matches.time = interval and matches.frame * interval
        if first.movie.length("C") > 1 and not first.movie.pixels.is_photo and "channel" not in options:
            matches.notes += (f"the beads are taken to be in channel {first.movie.channel}, counting from 0",)
        yield matches


def _with_beads(points: Points) -> Points:
    if not len(points):
        raise InvalidInput(f"{_name(points)} has no beads. Check the input.")
    return points


def _name(points: Points) -> str:
    return str(points.sources[-1]) if points.sources else "A frame"


def _read_frame(source: Source, **reading: Any) -> Points:
    """Return the beads of one frame. The channels of a dict are joined in turn, and named in a column."""
    if isinstance(source, Mapping) and source:
        return join_channels({str(name): _read_frame(each, **reading) for name, each in source.items()})
    if isinstance(source, np.ndarray) and source.shape[1:] in ((2,), (3,)) and reading.keys() <= {"spacing"}:
        source = [source]  # a list of frames is read without making a table
    points = _with_beads(points_of(source, **reading | {"single_frame": True}))
    if np.ptp(points.frames):
        raise InvalidInput(
            f"{_name(points)} holds {len(np.unique(points.frames))} time points. Give one on each side, or "
            "follow the series with kinlink.track(points, kinlink.Field()) or kinlink track --method field."
        )
    return points
