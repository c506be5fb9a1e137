"""Applies a user's corrections to tracks, and keeps them."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from kinlink.api.track import track
from kinlink.core.errors import InvalidInput, KinlinkWarning
from kinlink.core.points import Points
from kinlink.core.tables import wrap
from kinlink.core.tracks import Tracks
from kinlink.formats.corrections import Correction, Names
from kinlink.formats.files import FilePath
from kinlink.formats.safe_write import replacing
from kinlink.formats.tables.text import write_table
from kinlink.matching.series import Series
from kinlink.tracking.auto.explain.result import AutoTracks
from kinlink.tracking.auto.method import Auto

_MISFITS_NAMED = 20
_AUTOS_COLUMNS = ("end_reason", "rejected_spot", "mask_error")


def correct(tracks: Tracks, *files: FilePath) -> Tracks:
    """Return the tracks with the corrections in ``files``, which the report or napari saved.

    Tracks made by ``Auto`` are solved again around the corrections; in others, only the named links change.
    A correction that no longer fits the objects, or that a later one contradicts, is left out with a warning.
    """
    if not isinstance(tracks, Tracks) or isinstance(tracks, Series):
        raise InvalidInput("Only tracks of cells or particles can be corrected. Give those of kinlink.track.")
    names, paths = Names(tracks.points), [Path(each).expanduser() for each in files]
    read = [names.read(path) for path in paths]
    lines = [line for each in read for line in each.corrections]
    left_out = [misfit for each in read for misfit in each.misfits]
    objections = [_beyond_limits(tracks, each) for _, each in lines]
    left_out += [(which, why) for (which, _), why in zip(lines, objections, strict=True) if why]
    lines = [line for line, why in zip(lines, objections, strict=True) if not why]
    kept = set(_consistent(tracks, [correction for _, correction in lines]))
    left_out += [(which, "a later one contradicts it") for which, each in lines if each not in kept]
    for which, why in left_out[:_MISFITS_NAMED]:
        warnings.warn(f"{which} is left out: {why}.", KinlinkWarning, stacklevel=2)
    if (more := len(left_out) - _MISFITS_NAMED) > 0:
        message = f"{more:,} more corrections are left out. Check that they are of this movie."
        warnings.warn(message, KinlinkWarning, stacklevel=2)
    return with_corrections(tracks, [correction for _, correction in lines])


def save_corrections(tracks: Tracks, path: FilePath) -> None:
    """Write every correction that was made to ``tracks``, as a table that :func:`correct` reads."""
    with replacing(Path(path).expanduser(), tracks.points.sources) as draft:
        write_table(Names(tracks.points).table(corrections_of(tracks)), draft)


def corrections_of(tracks: Tracks) -> list[Correction]:
    """Return the corrections that the settings of a result record."""
    return as_corrections(*(tracks.settings.get(name, ()) for name in ("forced", "forbidden", "dropped")))


def as_corrections(force: Iterable[Any], forbid: Iterable[Any], drop: Iterable[int]) -> list[Correction]:
    return [
        *(Correction("unlink", tuple(map(int, link))) for link in forbid),
        *(Correction("link", tuple(map(int, link))) for link in force),
        *(Correction("drop", (int(row),)) for row in drop),
    ]


def with_corrections(tracks: Tracks, corrections: Sequence[Correction]) -> Tracks:
    """Return new tracks with ``corrections`` added to those made so far. Where two clash, the later holds."""
    earlier = corrections_of(tracks)
    kept = _consistent(tracks, [*earlier, *corrections])
    if not is_by_auto(tracks):
        return _edited(tracks, kept)
    if isinstance(tracks, AutoTracks) and (old := set(earlier)) <= set(kept):
        force, forbid, drop = _settings([each for each in kept if each not in old]).values()
        return tracks.solve_again(force=force, forbid=forbid, drop=drop)
    return tracked_again(tracks, **_settings(kept))


def is_by_auto(tracks: Tracks) -> bool:
    return tracks.settings.get("method") == Auto.name


def tracked_again(tracks: Tracks, **changes: Any) -> AutoTracks:
    """Run ``Auto`` on the points of its saved result, with the saved options."""
    options = {each.name: tracks.settings[each.name] for each in fields(Auto) if each.name in tracks.settings}
    solved = track(_without_explanations(tracks), Auto(**options | changes))
    assert isinstance(solved, AutoTracks)
    return solved


def _without_explanations(tracks: Tracks) -> Points:
    """A saved table holds what ``Auto`` said of the old links, which would pass for columns of the input."""
    if isinstance(tracks, AutoTracks) or tracks.points.source_table is None:
        return tracks.points
    table = wrap(tracks.points.source_table).drop(*_AUTOS_COLUMNS, strict=False)
    return replace(tracks.points, source_table=table.to_native())


def _settings(corrections: Sequence[Correction]) -> dict[str, list[Any]]:
    return {
        "forced": [rows for action, rows in corrections if action == "link"],
        "forbidden": [rows for action, rows in corrections if action == "unlink"],
        "dropped": [rows[0] for action, rows in corrections if action == "drop"],
    }


def _beyond_limits(tracks: Tracks, correction: Correction) -> str | None:
    """Say which of ``Auto``'s options a link breaks, since those are hard limits."""
    if correction.action != "link" or not is_by_auto(tracks):
        return None
    points, (earlier, later) = tracks.points, correction.rows
    step = (points.positions[later] - points.positions[earlier]) * np.array(points.spacing or 1)
    sizes = {
        "max_distance": np.linalg.norm(step),
        "max_gap": points.frames[later] - points.frames[earlier] - 1,
    }
    for name, size in sizes.items():
        if (limit := tracks.settings.get(name)) is not None and size > limit:
            return f"the tracks were made with {name} {limit:g}, and this link needs {size:.3g}"
    return None


def _consistent(tracks: Tracks, corrections: Sequence[Correction]) -> list[Correction]:
    """Leave out repeats, and each correction that a later one contradicts."""
    most_successors = 1 if tracks.settings.get("divisions") is False else 2
    kept: list[Correction] = []
    decided: set[tuple[int, ...]] = set()
    parents: dict[int, int] = {}
    n_successors: dict[int, int] = {}
    for action, given in reversed(corrections):
        rows = tuple(sorted(given, key=tracks.points.frames.__getitem__))
        earlier, later = rows[0], rows[-1]
        if rows in decided or (action == "drop" and (earlier in parents or earlier in n_successors)):
            continue
        if action == "link":
            is_full = n_successors.get(earlier, 0) == most_successors
            if is_full or later in parents or {(earlier,), (later,)} & decided:
                continue
            parents[later], n_successors[earlier] = earlier, n_successors.get(earlier, 0) + 1
        decided.add(rows)
        kept.append(Correction(action, rows))
    return kept[::-1]


def _edited(tracks: Tracks, corrections: Sequence[Correction]) -> Tracks:
    """Make the corrections, and remove only the links that are in their way."""
    settings, n = _settings(corrections), len(tracks.points)
    forced, forbidden = (
        np.array(settings[name], np.int64).reshape(-1, 2) for name in ("forced", "forbidden")
    )
    earlier, later = tracks.edges.T
    kept = ~np.isin(earlier * n + later, forbidden[:, 0] * n + forbidden[:, 1])
    kept &= ~np.isin(tracks.edges, settings["dropped"]).any(axis=1) & ~np.isin(later, forced[:, 1])
    # A second successor is a division, unless nothing in this movie divides.
    n_forced = np.bincount(forced[:, 0], minlength=n)
    n_successors = n_forced + np.bincount(earlier[kept], minlength=n)
    kept &= ~((n_forced > 0) & (n_successors > (2 if len(tracks.divisions) else 1)))[earlier]
    edges = np.concatenate((tracks.edges[kept], forced))
    confidence = (
        None if tracks.confidence is None else np.append(tracks.confidence[kept], np.ones(len(forced)))
    )
    return Tracks(tracks.points, edges, confidence, tracks.settings | settings)
