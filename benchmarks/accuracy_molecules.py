"""How near the diffusion fits come to the truth, and how often their intervals hold it.

python -m benchmarks.accuracy_molecules [coverage] [saspt] [linking] [--movies N]
"""

import argparse
import warnings

import numpy as np

import kinlink as kl
from benchmarks.speed_molecules import COEFFICIENTS, INTERVAL, with_saspt

FRACTIONS = np.array([0.3, 0.3, 0.4])
ONE_POPULATION = {
    "1,000 tracks of 5 points": {"n_molecules": 1000},
    "the same, blurred, blinking and leaving the focus": {
        "n_molecules": 1000,
        "exposure": INTERVAL,
        "missed": 0.1,
        "focal_depth": 0.7,
    },
    "the same, with errors as large as the steps": {
        "n_molecules": 1000,
        "localisation_error": 0.1,
        "error_spread": 0.5,
    },
    "40 tracks of 5 points": {"n_molecules": 40},
    "3 tracks of 30 points": {"n_molecules": 3, "lifetime": 30},
    "5 tracks of 500 points, in 3D": {"n_molecules": 5, "lifetime": 500, "ndim": 3},
}
THREE_POPULATIONS = {
    "plain": {},
    "blurred": {"exposure": INTERVAL},
    "focal depth of 0.7 µm": {"focal_depth": 0.7},
    "both, with blinking and uneven errors": {
        "exposure": INTERVAL,
        "focal_depth": 0.7,
        "missed": 0.1,
        "error_spread": 0.4,
    },
}


def movies(n_movies, **scene):
    scene = {"coefficients": COEFFICIENTS, "fractions": FRACTIONS} | scene
    return (kl.simulation.molecules(**scene, seed=seed) for seed in range(n_movies))


def holds(intervals, truth):
    intervals = np.array(intervals, float)
    return (intervals[..., 0] <= truth) & (truth <= np.nan_to_num(intervals[..., 1], nan=np.inf))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def percents(shares):
    return ", ".join(f"{share:.1%}" for share in np.atleast_1d(shares))


def coverage(n_movies):
    row("one population", "coefficient", "exponent", "each track", "false alarms")
    for name, scene in ONE_POPULATION.items():
        found = []
        for tracks in movies(4 * n_movies, coefficients=[0.6], fractions=[1], **scene):
            fit = kl.diffusion(tracks, frame_interval=INTERVAL, exposure=scene.get("exposure"))
            each = kl.measure_tracks(tracks, frame_interval=INTERVAL).drop_nulls("diffusion")
            by_track = holds(each["diffusion_low", "diffusion_high"], 0.6).mean()
            found.append(
                [holds(fit.interval, 0.6), holds(fit.exponent_interval, 1), by_track, bool(fit.doubts)]
            )
        row(name, *map(percents, np.mean(found, axis=0)))
    row("three populations", "three found", "coefficients", "shares", "false alarms")
    for name, scene in THREE_POPULATIONS.items():
        fits = [kl.diffusion_populations(each, frame_interval=INTERVAL) for each in movies(n_movies, **scene)]
        right = [fit for fit in fits if len(fit.coefficients) == len(COEFFICIENTS)]
        row(
            name,
            percents(len(right) / n_movies),
            percents(holds([fit.intervals for fit in right], COEFFICIENTS).mean(axis=0)),
            percents(holds([fit.fraction_intervals for fit in right], FRACTIONS).mean(axis=0)),
            percents(np.mean([bool(fit.doubts) for fit in fits])),
        )


def errors(answers):
    """Return the root mean square errors, and the worst among the shares and the faster coefficients."""
    right = [answer for answer in answers if len(answer[0]) == len(COEFFICIENTS)]
    if not right:
        return "0", "", "", ""
    coefficients, fractions = np.swapaxes(right, 0, 1)
    relative, off = coefficients / COEFFICIENTS - 1, fractions - FRACTIONS
    worst = f"{abs(relative[:, 1:]).max():.1%}, {abs(off).max():.3f}"
    return len(right), percents(np.mean(relative**2, axis=0) ** 0.5), f"{np.mean(off**2) ** 0.5:.3f}", worst


def ours(tracks):
    fit = kl.diffusion_populations(tracks, frame_interval=INTERVAL)
    return fit.coefficients, fit.fractions


def saspt(n_movies):
    """saspt is told the focal depth and where the populations part. kinlink is told neither."""
    row("true tracks", "fit", "three found", "coefficients", "shares", "worst")
    for name, scene in THREE_POPULATIONS.items():
        truths = list(movies(n_movies, **scene))
        row(name, "kinlink", *errors(map(ours, truths)))
        row("", "saspt", *errors(with_saspt(each, scene.get("focal_depth", np.inf)) for each in truths))


def linking(n_movies):
    row("untracked points", "points a frame", "wrong links", "three found", "coefficients", "shares", "worst")
    for name, scene in THREE_POPULATIONS.items():
        for n_frames in (5000, 1000):
            truths = list(movies(n_movies, n_molecules=4000, n_frames=n_frames, **scene))
            found = [kl.track(each.table["frame", "y", "x"]) for each in truths]
            wrong = np.mean([1 - kl.score(*pair).precision for pair in zip(found, truths, strict=True)])
            row(name, round(len(truths[0].points) / n_frames), percents(wrong), *errors(map(ours, found)))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (coverage, saspt, linking)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--movies", type=int, default=10)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", kl.KinlinkWarning)
    for name in arguments.parts:
        parts[name](arguments.movies)
