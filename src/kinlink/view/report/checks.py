"""The charts that tell whether to trust the tracks of a movie. They use every detection."""

from collections.abc import Iterator

import numpy as np

from kinlink.analysis.lags import LagSums
from kinlink.analysis.lineages import Pedigree
from kinlink.analysis.paths import Drift, Paths
from kinlink.core.arrays import Floats, Ints
from kinlink.core.tracks import Tracks
from kinlink.view.report.charts import histogram, lines, with_unit
from kinlink.view.report.scene import Content, Scene

_LAGS_SHOWN = 20


def movie_checks(tracks: Tracks, scene: Scene, steps: Floats, family: Pedigree) -> Iterator[Content]:
    drift = Drift.of(tracks)
    if len(drift.frames) > 1:
        yield linked_share(tracks, drift)
    if len(steps) == 0:
        return
    yield step_lengths(steps, scene)
    yield drift_chart(drift.frames, drift.shifts, scene.unit, "The running sum of each frame's mean step.")
    sums = LagSums.of(Paths.of(tracks), _LAGS_SHOWN).pooled()
    if len(sums.lags) > 1:
        caption = "Straight for diffusion; curving up for flow or drift."
        yield lines("Mean squared displacement", "lag (frames)", {"": (sums.lags, sums.means)}, caption)
    yield _cycle_times(family) if family.complete.any() else _track_lengths(tracks)


def linked_share(tracks: Tracks, drift: Drift) -> Content:
    sizes = np.bincount(drift.of_row)
    back = 100 * np.bincount(drift.of_row, tracks.n_predecessors > 0)[1:] / sizes[1:]
    onward = 100 * np.bincount(drift.of_row, tracks.n_successors > 0)[:-1] / sizes[:-1]
    series = {"back": (drift.frames[1:], back), "onward": (drift.frames[:-1], onward)}
    worst = drift.frames[1 + back.argmin()]
    caption = f"Fewest link back in frame {worst}: {back.min():.0f}%."
    return lines(
        "Linked share (%)", "frame", series, caption if back.min() < 100 else "All link back.", top=100
    )


def step_lengths(steps: Floats, scene: Scene) -> Content:
    caption = f"Median {np.median(steps):.3g}"
    if scene.separation:
        caption += f"; neighbours are {scene.separation:.3g} apart"
    return histogram("Step lengths", with_unit("length", scene.unit), steps, f"{caption}.")


def drift_chart(frames: Ints, shifts: Floats, unit: str, caption: str) -> Content:
    series = {axis: (frames, shift) for axis, shift in zip("xyz", shifts.T[::-1], strict=False)}
    return lines(with_unit("Drift", unit), "frame", series, caption)


def _cycle_times(family: Pedigree) -> Content:
    frames = np.rint(family.lifetimes[family.complete] / family.interval)
    caption = f"Median {np.median(frames):g} of {len(frames):,} seen from birth to division."
    return histogram("Cycle times", "frames", frames, caption, step=1)


def _track_lengths(tracks: Tracks) -> Content:
    lengths = np.bincount(tracks.track_ids)
    caption = f"Median {np.median(lengths):g}; {np.count_nonzero(lengths == 1):,} have one detection."
    return histogram("Track lengths", "detections", lengths, caption, step=1)
