"""How points move: speed and straightness, mean squared displacement and drift.

Lengths are physical. ``frame_interval`` is the time from one frame to the next; without it, time is that of
the input's own clock or time column. Tables are of the input's kind, or polars.
"""

import numpy as np

from kinlink.analysis.fits.intervals import slope_interval, variance_terms
from kinlink.analysis.lags import LagSums
from kinlink.analysis.movies import Movies, table_of_tracks
from kinlink.analysis.paths import Drift, Paths
from kinlink.core.arrays import Floats
from kinlink.core.method import whole_number
from kinlink.core.tables import Columns, Table, new_table
from kinlink.core.tracks import Tracks
from kinlink.formats.tables.own_frames import own_frames

MAX_LAG = 100
FIT_LAGS = 4
"""Later points of the curve rest on fewer independent steps, and add more noise than they take away."""


def measure_tracks(
    tracks: Tracks,
    *,
    frame_interval: float | None = None,
    remove_drift: bool = False,
    fit_lags: int = FIT_LAGS,
) -> Table:
    """Return one row a track: its length, speed, straightness and diffusion coefficient with its interval.

    A step across a gap counts as straight. Cells are empty where a track is too short for the measure.

    >>> import kinlink as kl
    >>> tracks = kl.track([[[0, 0]], [[0, 3]], [[4, 3]]], kl.Assignment())
    >>> measure_tracks(tracks, frame_interval=0.5)["path_length", "displacement", "speed"].row(0)
    (7.0, 5.0, 7.0)
    """
    whole_number(2).check("fit_lags", fit_lags)
    paths = Paths.of(tracks, frame_interval, remove_drift)
    firsts, lasts, frames = paths.firsts, paths.lasts, own_frames(tracks.points)
    steps = _lengths(np.diff(paths.positions, axis=0, prepend=paths.positions[:1]))
    steps[firsts] = 0
    path_length = np.add.reduceat(steps, firsts)
    displacement = _lengths(paths.positions[lasts] - paths.positions[firsts])
    duration = (paths.frames[lasts] - paths.frames[firsts]) * paths.interval
    sums = LagSums.of(paths, fit_lags)
    slopes, offsets = sums.lines()
    # One track's own offset is too noisy to say how noisy its slope is.
    terms = variance_terms(np.diff(paths.starts), fit_lags, paths.n_dimensions)
    low, high = slope_interval(slopes, float(np.nan_to_num(sums.pooled().lines()[1][0])), terms)
    columns = {
        "track_id": np.arange(len(paths)),
        "lineage_id": tracks.lineage_ids[paths.heads],
        "first_spot": paths.heads,
        "first_frame": frames[paths.heads],
        "last_frame": frames[paths.tails],
        "n_points": np.diff(paths.starts),
        "duration": duration,
        "path_length": path_length,
        "displacement": displacement,
        "speed": np.ma.divide(path_length, duration),
        "straightness": np.ma.divide(np.minimum(displacement, path_length), path_length),
        "diffusion": np.ma.masked_invalid(_coefficients(slopes, paths)),
        "diffusion_low": np.ma.masked_invalid(_coefficients(low, paths)),
        "diffusion_high": np.ma.masked_invalid(_coefficients(high, paths)),
        "msd_offset": np.ma.masked_invalid(offsets),
    }
    return table_of_tracks(tracks, paths.heads, columns)


def msd(
    tracks: Tracks,
    *,
    max_lag: int = MAX_LAG,
    per_track: bool = False,
    frame_interval: float | None = None,
    remove_drift: bool = False,
) -> Table:
    """Return the mean squared displacement at each ``lag`` in frames, over all tracks or for each.

    Every pair of detections within a track counts once. A lag that has no pair has no row.

    >>> import kinlink as kl
    >>> msd(kl.track([[[0, 0]], [[0, 2]], [[0, 4]]], kl.Assignment()))["msd"].to_list()
    [4.0, 16.0]
    """
    whole_number(1).check("max_lag", max_lag)
    paths = Paths.of(tracks, frame_interval, remove_drift)
    sums = LagSums.of(paths, max_lag)
    if not per_track:
        return new_table(curve_columns(sums.pooled(), paths), like=tracks.points.source_table)
    return Movies.of(tracks).table(
        paths.heads[sums.tracks], {"track_id": sums.tracks, **curve_columns(sums, paths)}
    )


def measure_drift(tracks: Tracks) -> Table:
    """Return each frame's shift since the first: the running sum of the mean step of its ``n_links``."""
    drift = Drift.of(tracks)
    shifts = dict(zip(tracks.points.axes, drift.shifts.T, strict=True))
    columns = {"frame": own_frames(tracks.points)[drift.rows], **shifts, "n_links": drift.n_links}
    return Movies.of(tracks).table(drift.rows, columns)


def curve_columns(sums: LagSums, paths: Paths) -> Columns:
    return {"lag": sums.lags, "time": sums.lags * paths.interval, "msd": sums.means, "n_pairs": sums.n_pairs}


def _coefficients(slopes: Floats, paths: Paths) -> Floats:
    return slopes / (2 * paths.n_dimensions * paths.interval)


def _lengths(vectors: Floats) -> Floats:
    lengths: Floats = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return lengths
