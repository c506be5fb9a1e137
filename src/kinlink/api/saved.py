"""Saved results, loaded so that they can be reviewed and solved again."""

from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from kinlink.api.corrections import as_corrections, is_by_auto, tracked_again, with_corrections
from kinlink.api.inputs import with_nuclei
from kinlink.core.arrays import Ints
from kinlink.core.errors import InvalidInput, InvalidOption
from kinlink.core.matches import Matches
from kinlink.core.method import whole_number
from kinlink.core.tracks import Tracks
from kinlink.formats import files
from kinlink.formats.reading import spelled
from kinlink.formats.tables.link_columns import read_tracks
from kinlink.formats.tables.saved_matches import read_matches
from kinlink.tracking.auto.corrections import Corrections, Links, Rows
from kinlink.tracking.auto.explain.result import AutoTracks

_MOST_TRACKED_AGAIN = 2_000_000  # detections; a larger result may have been streamed, and not fit in memory


class SavedTracks(Tracks):
    """Tracks as a file holds them. Rows are those of the file."""

    @classmethod
    def of(cls, tracks: Tracks) -> Self:
        if isinstance(tracks, cls):
            return tracks
        return cls(with_nuclei(tracks.points), tracks.edges, tracks.confidence, tracks.settings)

    @cached_property
    def retracked(self) -> AutoTracks | None:
        """``Auto``'s result, found again, since no file holds the links that it turned down."""
        return tracked_again(self) if is_by_auto(self) else None

    def doubtful_links(self, n: int = 20) -> Ints:
        """Return the ``n`` links most worth checking, as (n, 2) rows, and none that is already corrected."""
        whole_number(0).check("n", n)
        return least_certain_links(self, n) if self.retracked is None else self.retracked.doubtful_links(n)

    def solve_again(
        self, *, force: Links = (), forbid: Links = (), drop: Rows = ()
    ) -> AutoTracks | SavedTracks:
        """Return the tracks with these pairs of rows linked or not linked, and these false objects dropped.

        ``Auto``'s result is solved again with its saved options. In any other, only the named links change.
        """
        if self.retracked is not None:
            return self.retracked.solve_again(force=force, forbid=forbid, drop=drop)
        Corrections.of(force, forbid, drop).check(len(self.points))
        corrections = as_corrections(force, forbid, drop)
        for _, rows in corrections:
            if len(set(self.points.frames[list(rows)])) < len(rows):
                raise InvalidOption(f"The link {rows} joins two objects of one frame. Leave it out.")
        return SavedTracks.of(with_corrections(self, corrections))


def load(path: files.FilePath, format: str | None = None) -> SavedTracks:
    """Read tracks that kinlink or another tool saved, in the format that the ending or ``format`` names."""
    return SavedTracks.of(files.load(path, format))


def load_result(path: Path, **options: Any) -> SavedTracks | Matches:
    """Return what :func:`read_tracks` finds with ``options``, or the matches if it is a table of those."""
    try:
        return SavedTracks.of(read_tracks(path, **options))
    except InvalidInput:
        if (matches := read_matches(path)) is None:
            raise
    if options:
        raise InvalidOption(f"{spelled(next(iter(options)))} is for tracks, not for matches. Leave it out.")
    return matches


def explained(tracks: Tracks) -> AutoTracks | None:
    """Return ``Auto``'s account of tracks that it made, to show them, if that can be had at a fair cost."""
    if isinstance(tracks, AutoTracks):
        return tracks
    return SavedTracks.of(tracks).retracked if len(tracks.points) <= _MOST_TRACKED_AGAIN else None


def as_tracked(tracks: Tracks) -> Tracks:
    """Return a saved result of ``Auto`` as it was before saving, unless its links have been edited since."""
    if isinstance(tracks, AutoTracks) or not is_by_auto(tracks):
        return tracks
    again = explained(saved := SavedTracks.of(tracks))
    return again if again is not None and np.array_equal(again.parents, saved.parents) else saved


def least_certain_links(tracks: Tracks, n: int) -> Ints:
    """Return the least certain links of any method, or the longest if it does not say how certain it is."""
    steps = np.diff(tracks.points.physical[tracks.edges], axis=1)[:, 0]
    doubts = np.linalg.norm(steps, axis=1) if tracks.confidence is None else 1 - tracks.confidence
    doubts[np.isin(tracks.edges[:, 1], [later for _, later in tracks.settings.get("forced", ())])] = np.nan
    order = np.argsort(-doubts, kind="stable")[:n]
    return tracks.edges[order[~np.isnan(doubts[order])]]
