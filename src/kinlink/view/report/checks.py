"""The charts that tell whether to trust the tracks of a movie. They use every detection."""

from collections.abc import Iterator

import numpy as np

from kinlink.analysis.lags import LagSums
from kinlink.analysis.lineages import Pedigree
from kinlink.analysis.paths import Drift, Paths
from kinlink.core.arrays import Bools, Floats, Ints
from kinlink.core.tracks import Tracks
from kinlink.formats.tables.own_frames import is_thinned
from kinlink.view.report.charts import histogram, lines, percent
from kinlink.view.report.scene import NO_UNIT, Content, Scene

_LAGS_SHOWN = 20


def movie_checks(tracks: Tracks, scene: Scene, steps: Floats, family: Pedigree) -> Iterator[Content]:
    if scene.has_earlier.any():
        yield _linked_share(tracks, scene)
    if len(steps) == 0:
        return
    yield _step_lengths(steps, scene)
    yield _drift(Drift.of(tracks), scene)
    step = tracks.points.frame_step if is_thinned(tracks.points) else 1
    sums = LagSums.of(Paths.of(tracks), _LAGS_SHOWN).pooled()
    if len(sums.lags) > 1:
        caption = "A straight line is diffusion; one that curves up is directed motion."
        labels = "time apart (frames)", scene.unit + "²" * (scene.unit != NO_UNIT)
        yield lines("Mean squared displacement", labels, {"": (sums.lags * step, sums.means)}, caption)
    yield _cycle_times(family, step) if family.complete.any() else _track_lengths(tracks)


def _linked_share(tracks: Tracks, scene: Scene) -> Content:
    def shares(linked: Bools, could: Bools) -> tuple[Ints, Floats]:
        sizes = np.bincount(scene.frame_places, could)
        counts = np.bincount(scene.frame_places, linked)
        return scene.frame_numbers[sizes > 0], 100 * counts[sizes > 0] / sizes[sizes > 0]

    frames, back = shares(tracks.n_predecessors > 0, scene.has_earlier)
    series = {"to earlier": (frames, back), "to later": shares(tracks.n_successors > 0, scene.has_later)}
    caption = (
        f"Frame {frames[back.argmin()]} has the fewest linked to an earlier one: {percent(back.min() / 100)}."
    )
    caption = caption if back.min() < 100 else "Every detection is linked to an earlier one."
    return lines("Linked detections", ("frame", "%"), series, caption, top=100)


def _step_lengths(steps: Floats, scene: Scene) -> Content:
    caption = f"Median {scene.length(np.median(steps))}"
    if scene.separation:
        caption += f"; nearest neighbours are {scene.length(scene.separation)} apart"
    return histogram("Step lengths", f"length ({scene.unit})", steps, f"{caption}.")


def _drift(drift: Drift, scene: Scene) -> Content:
    movies = scene.movies[drift.rows]
    shown = movies == movies[np.linalg.norm(drift.shifts, axis=1).argmax()]
    frames, shifts = scene.frames[drift.rows[shown]], drift.shifts[shown]
    series = {axis: (frames, shift) for axis, shift in zip("xyz", shifts.T[::-1], strict=False)}
    caption = "How far all objects have moved together" + (
        "." if shown.all() else ", in the movie that drifts most."
    )
    return lines("Drift", ("frame", scene.unit), series, caption)


def _cycle_times(family: Pedigree, step: float) -> Content:
    frames = np.rint(family.lifetimes[family.complete] / family.interval) * step
    caption = f"Median {np.median(frames):g} frames, of {len(frames):,} cells seen from birth to division."
    return histogram("Cell cycle times", "frames", frames, caption, step=step)


def _track_lengths(tracks: Tracks) -> Content:
    lengths = np.bincount(tracks.track_ids)
    caption = (
        f"Median {np.median(lengths):g} detections; {np.count_nonzero(lengths == 1):,} tracks have only one."
    )
    return histogram("Track lengths", "detections", lengths, caption, step=1)
