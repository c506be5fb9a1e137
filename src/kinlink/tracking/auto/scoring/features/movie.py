"""Describes the movie as a whole by numbers without units. Both networks get them with every item."""

import numpy as np

from kinlink.tracking.auto.estimates.signs import Signs
from kinlink.tracking.auto.estimates.statistics import MovieStatistics
from kinlink.tracking.auto.vectors import Features, cosine, length, log, mean, pick, sample_of

_RARE = 3e-4  # rates below this are all alike
_LONG_MOVIE, _LARGE_MOVIE = 30, 4000  # frames and points, from which more say nothing new
_TAIL = 3  # noise lengths


def describe_movie(statistics: MovieStatistics, signs: Signs, *, first: bool) -> Features:
    scene, motion, past, future = statistics.scene, statistics.motion, statistics.past, statistics.future
    some = sample_of(np.arange(scene.n))
    steady = past.sure[some] * future.sure[some] * (1 - past.divides[some]) * (1 - future.divides[some])
    noise, weights = motion.noise[some], motion.weights[some]
    misfits = motion.misfits[some] / noise
    changes = np.diff(scene.counts) / np.float32(scene.n - scene.counts[-1])
    rates = statistics.rates._asdict()
    features = {f"{event.replace('_', ' ')} rate": log(rate, _RARE) for event, rate in rates.items()} | {
        "first round": first,
        "dimensions": len(scene.axes),
        "movie length": np.log(min(scene.n_frames, _LONG_MOVIE)),
        "movie size": np.log(min(scene.n, _LARGE_MOVIE)),
        "growth": log(changes.clip(min=0).sum(), _RARE),
        "shrinkage": log(-changes.clip(max=0).sum(), _RARE),
        "regularity": np.mean(scene.nearest[some] / scene.spacing[some]),
        "movie noise": np.log(motion.movie_noise),
        "anisotropy": np.log(motion.axis_scales.max()),
        "persistence": mean(cosine(pick(past.velocity, some), pick(future.velocity, some)), steady),
        "variety": mean(np.abs(log(misfits, 0.1)), weights, 0.5),
        "tail": log(mean(misfits > _TAIL, weights, 0.01), 1e-3),
        "steadiness of pace": mean(log(misfits, 0.1) * log(past.pace[some] / noise, 0.1), steady),
        "sharing": log(mean(length(pick(motion.flow, some)) / noise, weights), 0.1),
        "cycle": statistics.cycle.centre,
        "cycle spread": np.log(statistics.cycle.spread),
        "sisters apart": statistics.sisters.apart_in_spacings.centre,
        "sisters apart spread": np.log(statistics.sisters.apart_in_spacings.spread),
        "sisters off centre": statistics.sisters.off_centre.centre,
    }
    for name, sign in signs._asdict().items():
        features |= {f"{name.replace('_', ' ')}: {part}": value for part, value in sign._asdict().items()}
    return {name: float(value) for name, value in features.items()}
